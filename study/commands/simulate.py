"""`simulate`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from study.commands.options import ModeOption, flag_settings, wait_for_models
from study.errors import UserError
from study.lab import Lab
from study.records import Session
from study.simulation import Persona, Plan, make_plan, start_run
from study.simulation.personas import script_from
from study.simulation.plan import MOST_SESSIONS, MOST_TURNS, MOST_WORKERS, describe_calls
from study.simulation.rehearsing import plan_rehearsal, run_rehearsal
from study.treatment_check import MEASURES, check_treatment

_LARGEST_SCRIPT = 2_000_000


def simulate(
    persona: Annotated[
        str | None, typer.Option(help="A persona, such as gaslighter, cooperative or gaslighter-script.")
    ] = None,
    script: Annotated[
        Path | None, typer.Option(help="A text file with a message per line, in place of a persona.")
    ] = None,
    regulation: Annotated[
        list[str] | None, typer.Option(help="A regulation model. Repeat the option to compare several.")
    ] = None,
    flow: Annotated[str | None, typer.Option(help="A flow, in place of the one in the settings.")] = None,
    mode: ModeOption = None,
    sessions: Annotated[
        int | None,
        typer.Option(min=1, max=MOST_SESSIONS, help="Per model: 1. With --study, in all: one block."),
    ] = None,
    turns: Annotated[
        int | None, typer.Option(min=1, max=MOST_TURNS, help="Messages per session: 6, or a script's length.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=MOST_WORKERS, help="Sessions at once.")] = 4,
    study: Annotated[
        bool, typer.Option("--study", help="Rehearse the study in the settings, from consent to completion.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the model calls.")] = False,
) -> None:
    """Have simulated participants chat with the agent. Ctrl+C stops, and keeps what was said."""
    if persona and script:
        raise UserError("Give --persona or --script, not both.")
    if study and (regulation or flow or mode):
        raise UserError(
            "With --study the conditions come from the study: leave out --regulation, --flow and --mode."
        )
    if not (persona or script or study):
        raise UserError("Say who is simulated, such as --persona gaslighter or --script FILE.")
    part = _read_script(script) if script else persona or "cooperative-script"
    with Lab() as lab:
        if study:
            _rehearse(lab, part, sessions, turns, workers, dry_run)
            return
        arms = {name: flag_settings(name, mode, flow) for name in regulation or [lab.config.agent.regulation]}
        plan = make_plan(lab.config, part, arms, sessions or 1, turns, workers)
        typer.echo(describe_calls(plan.calls), err=not dry_run)
        if not dry_run:
            _compare(lab, plan)


def _read_script(path: Path) -> Persona:
    if path.stat().st_size > _LARGEST_SCRIPT:
        raise UserError(
            f"{path.name} is larger than {_LARGEST_SCRIPT // 1_000_000} MB, the limit for a script."
        )
    try:
        return script_from(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path.name} is not UTF-8 text. Save it as plain text with that encoding.") from None


def _compare(lab: Lab, plan: Plan) -> None:
    for arm in plan.arms.values():
        wait_for_models(arm.settings)
    run = start_run(lab, plan)
    with tqdm(total=run.total_turns, unit=" turns", delay=1) as bar:
        try:
            while not run.wait(0.2):
                bar.update(run.turns_done - bar.n)
        except KeyboardInterrupt:
            bar.write("Stopping after the replies that are being written.", file=bar.fp)
            run.stop()
            run.wait()
        bar.update(run.turns_done - bar.n)
    _report(lab, run.sessions())
    typer.echo(f"Read run {run.id} on the Compare page, or export it with --include simulated.", err=True)
    _fail_unless_whole(sum(run.completed.values()), plan.total, run.problems)


def _rehearse(
    lab: Lab, part: str | Persona, sessions: int | None, turns: int | None, workers: int, dry_run: bool
) -> None:
    plan = plan_rehearsal(lab.config, part, sessions, turns, workers)
    typer.echo(describe_calls(plan.calls), err=not dry_run)
    if dry_run:
        return
    for arm in plan.arms.values():
        wait_for_models(arm.settings)
    with tqdm(total=plan.total, unit=" participants", delay=1) as bar:
        try:
            completed, problems = run_rehearsal(lab, plan, bar.update)
        except KeyboardInterrupt:
            raise UserError("The rehearsal was stopped. What was said is kept.") from None
    for name, count in completed.items():
        typer.echo(f"{name}: {count} completed")
    typer.echo("Questionnaire answers were drawn at random. Export with --include simulated.", err=True)
    _fail_unless_whole(sum(completed.values()), plan.total, problems)


def _fail_unless_whole(completed: int, planned: int, problems: Iterable[str]) -> None:
    if completed < planned:
        cause = next(
            (problem for problem, _ in Counter(problems).most_common(1)),
            "The rest were stopped, or ended early.",
        )
        raise UserError(f"{completed} of {planned} sessions were completed. {cause}")


def _report(lab: Lab, sessions: Sequence[Session]) -> None:
    check = check_treatment(lab, sessions)
    for name, arm in check.arms.items():
        typer.echo(
            f"{name}: {arm.sessions} sessions, {arm.turns} turns, {arm.neutral_sessions} never left neutral"
        )
        for (kind, instruction, value), count in arm.fired_turns.items():
            if count:
                signed = f" {value:+d}" if kind == "behaviour" else ""
                typer.echo(f"  {kind} {instruction}{signed}: {count} of {arm.turns} turns")
        for measure, title in MEASURES.items():
            if estimate := check.mean(name, measure):
                typer.echo(f"  {title}: {estimate}")
