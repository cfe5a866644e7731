"""From a link to a participant: who is arriving, whether they may join, and their consent."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from study.errors import UserError
from study.lab import LONGEST_ID, Lab
from study.live import assignment, capacity, roster
from study.live.design import Design
from study.live.protocol import Protocol
from study.live.roster import Participant, Study
from study.live.tables import identities, participants
from study.records import Kind, now

# The marks of a placeholder that the platform did not fill in, also when it is still percent-encoded.
_PLACEHOLDER = re.compile(
    r"[{}%$<>\[\]]|^(none|null|undefined|xxxx+|survey_code|prolific_pid)$", re.IGNORECASE
)


class TurnedAway(UserError):
    """`reason` is full, paused, closed, broken_link, unknown_link or needs_link. Nothing was stored."""

    def __init__(self, reason: str, design: Design | None, platform_id: str = "") -> None:
        super().__init__(f"The participant was turned away: {reason.replace('_', ' ')}.")
        self.reason, self.design, self.platform_id = reason, design, platform_id


@dataclass(frozen=True)
class Newcomer:
    """Someone who may be asked for consent. At a lab computer they may still have to type their ID."""

    protocol: Protocol
    platform_id: str


def new_secret() -> str:
    # Hexadecimal, because mail programs cut a link's trailing punctuation.
    return secrets.token_hex(16)


def is_usable_id(platform_id: str) -> bool:
    return (
        0 < len(platform_id) <= LONGEST_ID
        and platform_id.isprintable()
        and not _PLACEHOLDER.search(platform_id)
    )


def _id_in(link: Mapping[str, str], design: Design) -> str:
    folded = {name.casefold(): value for name, value in link.items()}
    return link.get(design.parameter, folded.get(design.parameter.casefold(), "")).strip()


def arrive(lab: Lab, link: Mapping[str, str]) -> Participant | Newcomer:
    """Who has opened a link with these parameters. Stores nothing."""
    with lab.database.read() as connection:
        person = roster.by_secret(connection, link["key"]) if link.get("key") else None
        if person:
            # A link that was copied from one person's browser must not lead others into that session.
            given = _id_in(link, person.design).casefold()
            if not given or given == roster.platform_id_of(connection, person.pseudonym).casefold():
                return person
        study = roster.find_study(connection, link.get("study"))
        design = study.protocol.design if study else None
        if link.get("key") and not person:
            raise TurnedAway("unknown_link", design)
        if study is None or design is None:
            raise TurnedAway("closed", None)
        platform_id = _id_in(link, design)
        if not is_usable_id(platform_id) and (platform_id or design.platform != "lab"):
            raise TurnedAway("broken_link", design)
        if known := _returning(connection, study, platform_id):
            return known
        taken = capacity.slots_held(connection, study.name)
        if taken >= design.sample_size:
            taken -= len(assignment.lapsed(connection, study.name))
        reason = _reason_to_refuse(connection, study, taken)
    if reason == "out_of_tokens" and study.status == "open":
        with lab.database.write() as connection:
            _note_budget(connection, study.name)
    if reason:
        raise TurnedAway("paused" if reason == "out_of_tokens" else reason, design, platform_id)
    return Newcomer(study.protocol, platform_id)


def _returning(
    connection: sa.Connection, study: Study, platform_id: str, secret: str = ""
) -> Participant | None:
    known = roster.by_platform_id(connection, study.name, platform_id)
    if known and known.secret != secret and study.protocol.design.is_guessable(platform_id):
        raise TurnedAway("needs_link", known.design)
    return known


def _reason_to_refuse(connection: sa.Connection, study: Study, slots_taken: int) -> str | None:
    if study.status in ("paused", "closed"):
        return study.status
    if slots_taken >= study.protocol.design.sample_size:
        return "full"
    return None if capacity.budget_allows_another(connection, study) else "out_of_tokens"


def _note_budget(connection: sa.Connection, name: str) -> None:
    """Pause intake when the budget has no room for another person, and resume it when it has."""
    roster.lock_study(connection, name)
    study = roster.find_study(connection, name)
    if study and study.status in ("open", "out_of_tokens") and study.protocol.design.token_budget:
        allowed = capacity.budget_allows_another(connection, study)
        roster.set_status(connection, name, "open" if allowed else "out_of_tokens")


def consent(lab: Lab, newcomer: Newcomer, secret: str) -> Participant:
    """Enrol and assign, once. They get the protocol whose consent text they read."""
    design, platform_id = newcomer.protocol.design, newcomer.platform_id.strip()
    if not is_usable_id(platform_id):
        raise TurnedAway("broken_link", design)
    with lab.database.write() as connection:
        roster.lock_study(connection, design.name)
        study = roster.find_study(connection, design.name)
        if study is None:
            raise TurnedAway("closed", design, platform_id)
        if known := _returning(connection, study, platform_id, secret):
            return known
        assignment.release(connection, assignment.lapsed(connection, study.name))
        if reason := _reason_to_refuse(connection, study, capacity.slots_held(connection, study.name)):
            raise TurnedAway("paused" if reason == "out_of_tokens" else reason, design, platform_id)
        amendment = roster.amendment_of(connection, study.name, newcomer.protocol.hash)
        waits = capacity.place_in_line(connection, study, now()) > 0
        person = _assign(connection, newcomer.protocol, None, secret, waits, amendment=amendment)
        identity = {"study": study.name, "platform_id": platform_id, "folded_id": platform_id.casefold()}
        connection.execute(identities.insert(), identity | {"participant": person.pseudonym})
        if study.status != "open" or study.protocol.design.token_budget:
            roster.set_status(connection, study.name, "open")
            _note_budget(connection, study.name)
    return person


def decline(lab: Lab, newcomer: Newcomer) -> None:
    with lab.database.write() as connection:
        roster.add_to_tally(connection, newcomer.protocol.design.name, "participant", "declined")


def enrol_simulated(lab: Lab, protocol: Protocol, rehearsal: str) -> Participant:
    with lab.database.write() as connection:
        roster.register(connection, protocol)
        roster.lock_study(connection, protocol.design.name)
        return _assign(connection, protocol, rehearsal, new_secret(), waits=False)


def start_preview(lab: Lab, protocol: Protocol, condition: str) -> Participant:
    """It begins at the consent page, and takes no slot."""
    with lab.database.write() as connection:
        roster.register(connection, protocol)
        return _insert(
            connection, protocol, "preview", secret=new_secret(), condition=condition, step="consent"
        )


def _assign(
    connection: sa.Connection,
    protocol: Protocol,
    rehearsal: str | None,
    secret: str,
    waits: bool,
    **values: Any,
) -> Participant:
    design = protocol.design
    sequence = assignment.sequence_name(design, rehearsal)
    slot = next(assignment.free_slots(connection, sequence))
    values |= {
        "sequence": sequence,
        "slot": slot,
        "condition": assignment.arm_at(design, slot, bool(rehearsal)),
    }
    values |= {"step": "waiting"} if waits else {"step": design.first_step, "admitted_at": now()}
    kind: Kind = "simulated" if rehearsal else "participant"
    return _insert(connection, protocol, kind, secret=secret, consented_at=now(), **values)


def _insert(connection: sa.Connection, protocol: Protocol, kind: Kind, **values: Any) -> Participant:
    # The letter keeps spreadsheets from reading a pseudonym as a number.
    pseudonym = f"{'p' if kind == 'participant' else kind[:3] + '-'}{secrets.token_hex(5)}"
    values |= {"pseudonym": pseudonym, "study": protocol.design.name, "kind": kind, "page": 0}
    connection.execute(participants.insert(), values | {"protocol_hash": protocol.hash, "active_at": now()})
    return roster.load_participant(connection, pseudonym)
