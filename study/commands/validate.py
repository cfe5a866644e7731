"""The `validate` command."""

from pathlib import Path
from typing import Annotated, cast, get_args

import typer
from tqdm import tqdm

from study.commands.options import wait_for_models
from study.config import load_config
from study.errors import UserError
from uai import Mode


def validate(
    folder: Annotated[
        Path, typer.Argument(help="Files named SIGNAL__SOURCE.csv, with text, label and perhaps context.")
    ],
    mode: Annotated[
        list[str] | None,
        typer.Option(metavar="uai|anchors|ai", help="Repeat it to compare. Default: uai and anchors."),
    ] = None,
    rows: Annotated[
        int | None, typer.Option(min=2, help="Score a fixed sample of this size per file.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print the figures as CSV, without the misses.")] = False,
) -> None:
    """Measure the detectors on labelled files."""
    import pandas as pd

    from study import validation

    modes = cast(list[Mode], list(dict.fromkeys(mode or ["uai", "anchors"])))
    if unknown := set(modes) - set(get_args(Mode)):
        raise UserError(f"--mode is '{unknown.pop()}', but should be uai, anchors or ai.")
    settings = load_config().agent
    sets = [validation.sample(found, rows) for found in validation.read_folder(folder, settings)]
    if "ai" in modes:
        wait_for_models(settings)
    with tqdm(total=sum(len(labelled.rows) for labelled in sets), unit=" messages", delay=1) as bar:
        results = [
            found for labelled in sets for found in validation.measure(labelled, modes, settings, bar.update)
        ]
    for result in results:
        if result.fallbacks:
            typer.echo(
                f"{result.labelled.name}: the language model failed on {result.fallbacks} rows, "
                "which the local detector scored.",
                err=True,
            )
    if csv:
        typer.echo(validation.summaries(results).to_csv(index=False, lineterminator="\n"), nl=False)
        return
    typer.echo("Agreement with the labels [95% interval]. Chance is an AUC of 0.5, or an r of 0.\n")
    typer.echo(pd.DataFrame(validation.side_by_side(results)).T.to_string())
    typer.echo("\nScores by label, and the share of each label that reaches the threshold\n")
    spread = {(result.labelled.name, result.mode): validation.at_threshold(result) for result in results}
    typer.echo(pd.DataFrame(spread).T.to_string())
    for result in results:
        typer.echo(f"\nWorst misses: {result.labelled.name}, {result.mode}")
        for row, miss in result.worst_misses().iterrows():
            typer.echo(
                f"  row {row}: label {miss['label']:g}, score {miss['score']:.2f}  {miss['text'][:100]!r}"
            )
