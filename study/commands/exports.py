"""`export` and `verify`."""

from pathlib import Path
from typing import Annotated

import typer

from study.errors import UserError
from study.export import verification, writing
from study.export.bundle import FREE_TEXT_WARNING
from study.export.selection import Selection
from study.lab import Lab
from study.records import REAL_KINDS

_ON_REQUEST = ("simulated", "preview")


def export(
    out: Annotated[Path, typer.Option(help="The folder to write into.")],
    form: Annotated[
        writing.Format,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="Tables, lossless JSON, a bundle to share, or the platform IDs for payment.",
        ),
    ] = "csv",
    participant: Annotated[str | None, typer.Option(help="Only this participant.")] = None,
    study: Annotated[str | None, typer.Option(help="Only this study.")] = None,
    include: Annotated[
        list[str] | None, typer.Option(help="Also simulated or preview sessions. Can be repeated.")
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Leave text that a spreadsheet would run as it is.")
    ] = False,
) -> None:
    """Write the stored sessions as tidy tables, as JSON or as a replication bundle."""
    extra = [kind.strip().lower() for given in include or [] for kind in given.split(",")]
    if unknown := [kind for kind in extra if kind not in _ON_REQUEST]:
        raise UserError(f"--include takes simulated or preview, not '{unknown[0]}'.")
    selection = Selection((*REAL_KINDS, *extra), participant and participant.strip(), study)
    with Lab() as lab:
        done = writing.export(lab, out, form, selection, raw)
    if form == "payment":
        typer.echo(f"Wrote {out / 'payment.csv'}. {writing.PAYMENT_WARNING}", err=True)
        return
    typer.echo(f"Wrote {done.sessions:,} sessions with {done.turns:,} turns to {out}.", err=True)
    if not done.sessions and "simulated" not in extra:
        typer.echo("Simulated sessions are written only with --include simulated.", err=True)
    if form == "bundle":
        typer.echo(f"Warning: {FREE_TEXT_WARNING}", err=True)


def verify(folder: Annotated[Path, typer.Argument(help="A bundle or a CSV export.")]) -> None:
    """Recompute every trajectory from its recorded signals, offline, and name the first difference."""
    typer.echo(str(verification.verify(folder)))
