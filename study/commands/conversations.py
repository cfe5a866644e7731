"""`chat` and `appraise`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from study.appraising import Appraiser
from study.commands.options import ModeOption, RegulationOption, flag_settings, wait_for_models
from study.config import load_config
from study.errors import UserError
from study.export.csvfile import csv_lines, csv_rows
from study.export.turn_columns import turn_columns, turn_row
from study.lab import Lab, Refused
from study.reading import read_table
from study.records import RETRYABLE, Session, Turn, now
from study.treatment import freeze


def chat(
    participant: Annotated[str, typer.Option(help="The participant's ID.")],
    regulation: RegulationOption = None,
    mode: ModeOption = None,
    flow: Annotated[str | None, typer.Option(help="A flow, in place of the one in the settings.")] = None,
) -> None:
    """One session in the terminal: a message per line of standard input, replies streamed."""
    with Lab() as lab:
        treatment = freeze(lab.config.agent_with(flag_settings(regulation, mode, flow)))
        wait_for_models(treatment.settings)
        session = lab.begin(participant, treatment)
        typer.echo(
            f"Session {session.id} with {treatment.settings.model.name}. One message a line.", err=True
        )
        failures = 0
        if opening := lab.opening(session.id):
            typer.echo(opening.text)
            failures += _report(opening.data["status"], opening.data["problem"])
        for text in filter(str.strip, (line.rstrip("\r\n") for line in sys.stdin)):
            try:
                turn = _stream(lab, lab.send(session.id, text))
            except Refused as refusal:
                typer.echo(f"Not sent. {refusal}", err=True)
                failures += 1
                continue
            failures += _report(turn.status, turn.problem)
            while turn.status in RETRYABLE and sys.stdin.isatty() and typer.confirm("Try again?", err=True):
                lab.retry(session.id)
                turn = _stream(lab, turn)
                failures += _report(turn.status, turn.problem) - 1
            if turn.record and turn.record.fallback:
                typer.echo(f"The local detector answered. {turn.record.fallback}", err=True)
            if lab.session(session.id).ended_at:
                typer.echo("The conversation has ended.", err=True)
                break
    if failures:
        raise typer.Exit(1)


def _stream(lab: Lab, turn: Turn) -> Turn:
    printed = ""

    def show(text: str) -> None:
        nonlocal printed
        if not printed.startswith(text := text.strip()):
            # A retry inside the call starts the reply over.
            typer.echo(text.removeprefix(printed) if text.startswith(printed) else f"\n{text}", nl=False)
            printed = text

    for so_far in lab.follow(turn.session_id, turn.number):
        show(so_far)
    turn = lab.wait(turn.session_id, turn.number)
    show(turn.reply)
    typer.echo()
    return turn


def _report(status: str, problem: str | None) -> bool:
    if status != "ok":
        typer.echo(f"{RETRYABLE.get(status, '')} {problem or ''}".strip(), err=True)
    return status != "ok"


def appraise(
    file: Annotated[
        Path, typer.Argument(help="A CSV file with a text column; context and participant are optional.")
    ],
    regulation: RegulationOption = None,
    mode: ModeOption = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Leave text that a spreadsheet would run as it is.")
    ] = False,
) -> None:
    """Score a CSV file of messages without generating replies. Nothing is stored."""
    agent = load_config().agent_with(flag_settings(regulation, mode))
    # A file of messages goes to a hosted model only on request.
    treatment = freeze(agent.model_copy(update={"detection_mode": agent.detection_mode or "uai"}))
    table = read_table(file, ["text"])
    grouped = "participant" in table.columns
    if grouped and len(unnamed := table.index[table["participant"].str.strip() == ""]):
        raise UserError(
            f"{file.name}, row {unnamed[0]}: the participant is empty. Fill it in, or remove that column."
        )
    names = [column.name for column in turn_columns([treatment.settings])]
    conversations: dict[str, tuple[Session, Appraiser]] = {}
    lines, fallbacks = csv_lines([names]), 0
    for count, row in enumerate(tqdm(table.to_dict("records"), unit=" messages", delay=1), start=1):
        participant = row["participant"].strip() if grouped else ""
        if not grouped or participant not in conversations:
            session = Session(
                f"c{count}", participant, "imported", agent.regulation, treatment.hash, now(), now()
            )
            conversations[participant] = (session, Appraiser(treatment.settings))
        session, appraiser = conversations[participant]
        record = appraiser.hear(row["text"], row.get("context", ""))
        fallbacks += record.fallback is not None
        turn = Turn(
            session.id,
            appraiser.state.turn,
            row["text"],
            now(),
            treatment.hash,
            status="ok",
            raw_record=record.model_dump(),
        )
        # The file says nothing of when a message was written.
        lines += csv_rows(names, [turn_row(session, turn) | {"timestamp": None}], raw)
        typer.echo(lines.encode(), nl=False)
        lines = ""
    typer.echo(lines.encode(), nl=False)
    if fallbacks:
        typer.echo(
            f"The local detector answered for {fallbacks} messages: see the fallback column.", err=True
        )
