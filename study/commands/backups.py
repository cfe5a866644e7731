"""`backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from study import backup as backups
from study.lab import Lab


def backup(out: Annotated[Path, typer.Option(help="The file to write. It must not exist yet.")]) -> None:
    """Copy the whole database to one file. Safe while a study runs."""
    with Lab() as lab:
        counts = backups.back_up(lab.database, out)
    typer.echo(f"Wrote {out}: {counts['sessions']:,} sessions, {counts['turns']:,} turns.")


def restore(file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.")]) -> None:
    """Fill an empty database from a backup, and rebuild the session logs."""
    with Lab() as lab:
        counts = backups.restore(lab.database, file)
        lab.logs.catch_up()
    typer.echo(f"Restored {counts['sessions']:,} sessions and {counts['turns']:,} turns.")
