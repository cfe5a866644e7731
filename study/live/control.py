"""Opening, amending, pausing and closing a study."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

from cai import AgentSettings
from study.checking import check_model
from study.errors import UserError
from study.lab import Lab
from study.live import roster
from study.live.example import EXAMPLE_CODE
from study.live.protocol import Protocol, changes_between, draft_protocol
from study.live.roster import Status, Study
from study.live.signin import researcher_password
from study.live.tables import amendments, studies
from study.records import now

_SOUND_PASSWORD = 12
_MARKER = "held-a-study"


@dataclass(frozen=True)
class Opened:
    study: Study
    changes: list[str]
    """What this amendment changed, if it made one."""
    warnings: list[str]


def has_held_study(lab: Lab) -> bool:
    """The marker covers a folder whose logs outlive its database."""
    if (lab.folder / _MARKER).exists():
        return True
    with lab.database.read() as connection:
        return bool(roster.opened_studies(connection))


def obstacles(protocol: Protocol) -> list[str]:
    """What must be mended before the study can open. The model is tried later."""
    design, found = protocol.design, []
    if not researcher_password():
        found.append(
            "Set RESEARCHER_PASSWORD in .env and restart: without it, participants could read the data."
        )
    done = design.exits.get("completed")
    if design.platform != "lab" and not (done and (done.code or done.url)):
        found.append("study.exits.completed needs a code or a url, or nobody can show that they took part.")
    elif design.platform == "sona" and done and "{id}" not in done.url:
        found.append("study.exits.completed.url must end in survey_code={id}, or SONA credits nobody.")
    return found


def warnings(protocol: Protocol) -> list[str]:
    design, found = protocol.design, []
    models = {str(arm.settings.model.name) for arm in protocol.treatments.values()}
    if any(name.startswith("gemini:") for name in models):
        found.append(
            "Make sure that your Gemini key is on the paid tier; we cannot tell. On the free tier, Google "
            "may have people read the messages and train on them, so it is unfit for participants' data."
        )
    if any(name.startswith("local:") for name in models):
        found.append("The local model writes one reply at a time. It suits a pilot, not a crowd.")
    if 0 < len(researcher_password()) < _SOUND_PASSWORD:
        found.append(f"RESEARCHER_PASSWORD is short. Use at least {_SOUND_PASSWORD} characters.")
    if any(way_out.code.startswith(EXAMPLE_CODE) for way_out in design.exits.values()):
        found.append("The exits still have the example's codes. Put in those of your own study.")
    if design.platform != "lab" and "failed" not in design.exits:
        found.append("There is no exit for a technical failure, so it gives the completion code.")
    done = design.exits.get("completed")
    if design.platform == "qualtrics" and done and done.url and "{id}" not in done.url:
        found.append("The completion link has no {id}, so the survey cannot tell who came back.")
    for (one, first), (other, second) in combinations(protocol.treatments.items(), 2):
        if first.hash == second.hash:
            found.append(f"The conditions {one} and {other} have the same settings.")
    return found


def open_study(
    lab: Lab, resume: bool = True, prepare: Callable[[AgentSettings], None] = lambda settings: None
) -> Opened:
    """Check and freeze the study in the settings; a changed one is amended. `prepare` loads a model.

    Without `resume`, a study that is paused or closed stays so.
    """
    protocol = draft_protocol(lab.config)
    if found := obstacles(protocol):
        raise UserError("\n".join(found))
    for settings in {arm.settings.model: arm.settings for arm in protocol.treatments.values()}.values():
        prepare(settings)
        check_model(settings)
    name = protocol.design.name
    (lab.folder / _MARKER).write_text("Researchers' pages need RESEARCHER_PASSWORD here.\n", encoding="utf-8")
    with lab.database.write() as connection:
        roster.register(connection, protocol)
        roster.lock_study(connection, name)
        before = roster.find_study(connection, name)
        changes = changes_between(before.protocol, protocol) if before else []
        if changes or not before:
            number = before.amendment + 1 if before else 0
            frozen = {"number": number, "protocol_hash": protocol.hash, "changes": changes}
            connection.execute(amendments.insert(), frozen | {"study": name, "created_at": now()})
            opened_at = before.opened_at if before else now()
            connection.execute(
                studies.update().filter_by(name=name).values(amendment=number, opened_at=opened_at)
            )
            roster.add_study_event(connection, name, "amendment", ", ".join(changes), frozen)
        if resume or not before:
            roster.set_status(connection, name, "open")
        return Opened(roster.opened_studies(connection, name)[0], changes, warnings(protocol))


def set_intake(lab: Lab, name: str, status: Status) -> None:
    """Those who have started can always finish. The frozen settings stay as they are."""
    if status == "open" and not researcher_password():
        raise UserError("Set RESEARCHER_PASSWORD before you take participants.")
    with lab.database.write() as connection:
        roster.lock_study(connection, name)
        if roster.find_study(connection, name) is None:
            raise UserError(f"The study '{name}' has not been opened.")
        roster.set_status(connection, name, status)
