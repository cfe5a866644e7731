"""`study` and `erase`."""

from typing import Annotated

import typer

from study.commands.options import wait_for_models
from study.errors import UserError
from study.lab import Lab
from study.live import capacity, control, erasure, monitoring, results, roster
from study.live.protocol import changes_between, draft_protocol, read_design
from study.live.roster import Status

study = typer.Typer(help="Run the study in the settings.", no_args_is_help=True)


@study.command("open")
def open_study() -> None:
    """Check and freeze the study, and take participants. Changed settings make an amendment."""
    with Lab() as lab:
        opened = control.open_study(lab, prepare=wait_for_models)
        for warning in opened.warnings:
            typer.echo(f"Warning: {warning}", err=True)
        if opened.changes:
            typer.echo(f"Amendment {opened.study.amendment} changes {', '.join(opened.changes)}.")
        typer.echo(f"The study '{opened.study.name}' is open, frozen as {opened.study.protocol.hash}.")
        typer.echo(f"Link: https://YOUR-SERVER{opened.study.protocol.design.link}")


def _running_name(lab: Lab) -> str:
    """A mistake elsewhere in the settings must not keep anyone from pausing."""
    try:
        return read_design(lab.config).name
    except UserError as error:
        with lab.database.read() as connection:
            running = [found for found in roster.opened_studies(connection) if found.status != "closed"]
        if len(running) != 1:
            raise
        typer.echo(f"Warning: {error}", err=True)
        return running[0].name


def _set_intake(status: Status) -> None:
    with Lab() as lab:
        name = _running_name(lab)
        control.set_intake(lab, name, status)
    typer.echo(f"The study '{name}' is {status}. Those who have started can still finish.")


@study.command()
def pause() -> None:
    """Take no newcomers for now."""
    _set_intake("paused")


@study.command()
def close() -> None:
    """Take no more newcomers."""
    _set_intake("closed")


@study.command()
def status() -> None:
    """Show the study's state and its numbers per arm."""
    with Lab() as lab, lab.database.read() as connection:
        draft = draft_protocol(lab.config)
        found = roster.find_study(connection, draft.design.name)
        for other in roster.opened_studies(connection):
            if other.name != draft.design.name and other.status != "closed":
                typer.echo(
                    f"Warning: the study '{other.name}' is not closed. See the Monitor page.", err=True
                )
        if found is None:
            typer.echo(f"The study '{draft.design.name}' has not been opened.")
            return
        design = found.protocol.design
        typer.echo(f"The study '{found.name}' is {roster.STATUS_WORDS[found.status]}.")
        typer.echo(f"Amendment {found.amendment}, frozen as {found.protocol.hash}.")
        flow = results.participant_flow(connection, found.name)
        for arm, counts in flow.arms.items():
            numbers = (
                f"{counts[name]} {name.replace('_', ' ')}" for name in ("assigned", *results.STANDINGS)
            )
            typer.echo(f"{arm}: {', '.join(numbers)}")
        typer.echo(f"Sample size {design.sample_size}; {flow.declined} declined, {flow.erased} erased.")
        budget = f" of {design.token_budget:,}" if design.token_budget else ""
        typer.echo(f"Tokens: {capacity.tokens(connection, found).used:,}{budget}.")
        if alerts := monitoring.open_alerts(connection):
            typer.echo(f"Crisis flags and calls for help that wait on the Monitor page: {len(alerts)}.")
        if changes := changes_between(found.protocol, draft):
            typer.echo(f"Changed since, and not in force until `study open`: {', '.join(changes)}.")


def erase(
    ids: Annotated[list[str], typer.Argument(help="Platform IDs, pseudonyms, or the Lab's participant IDs.")],
) -> None:
    """Remove participants from the database and the logs, for good."""
    with Lab() as lab:
        erased = erasure.erase_listed(lab, ids)
    typer.echo(erased.summary)
    if erased.unknown:
        raise UserError(f"Nobody has these IDs: {', '.join(erased.unknown)}.")
