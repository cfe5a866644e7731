"""Transcripts from elsewhere: scored by the local detectors, and stored as sessions of their own kind."""

import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import isfinite

import pandas as pd
import sqlalchemy as sa
from filelock import FileLock

from study.analysis import series
from study.appraising import Appraiser
from study.errors import UserError
from study.lab import LONGEST_ID, Lab
from study.records import Kind, Session, Turn, now
from study.store import queries, tables
from study.treatment import Treatment, digest, freeze, versions

MOST_MESSAGES = 100_000
LONGEST_MESSAGE = 20_000
PARTICIPANT_WORDS = ("user", "participant", "human", "client", "patient", "customer", "subject", "student")
_USUAL_NAMES = {
    "text": ("text", "message", "content", "utterance", "user_message", "user", "prompt", "input"),
    "participant": ("participant", "participant_id", "pid", "subject", "subject_id", "user_id"),
    "session": ("session", "session_id", "conversation", "conversation_id", "dialogue_id", "chat_id"),
    "reply": ("reply", "response", "assistant", "agent", "bot", "answer", "output"),
    "context": ("context",),
    "condition": ("condition", "arm", "group"),
    "speaker": ("speaker", "role", "sender", "author", "from"),
    "order": ("turn", "turn_number", "order"),
}


@dataclass(frozen=True)
class Columns:
    """Which column holds what. Only `text` is needed."""

    text: str
    participant: str | None = None
    session: str | None = None
    reply: str | None = None
    context: str | None = None
    """The agent's message before this one."""
    condition: str | None = None
    order: str | None = None
    speaker: str | None = None
    """For files with a row per utterance: rows whose speaker is not in `people` are the agent's."""
    people: tuple[str, ...] = ()


@dataclass
class Conversation:
    participant: str
    condition: str | None
    opening: str = ""
    texts: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)

    def participant_says(self, text: str) -> None:
        if text.strip():
            self.texts.append(tables.storable(text))
            self.replies.append("")

    def agent_says(self, text: str) -> None:
        last = self.replies[-1] if self.replies else self.opening
        # A file with both a reply and a context column holds each of the agent's messages twice.
        if text.strip() and text != last:
            joined = f"{last}\n\n{text}" if last else text
            if self.replies:
                self.replies[-1] = joined
            else:
                self.opening = joined


@dataclass(frozen=True)
class Imported:
    added: int
    known: int
    """Sessions that were there already."""


def guess_columns(names: Sequence[str]) -> dict[str, str | None]:
    spelt = {name.replace(" ", "_").replace("-", "_"): name for name in names}
    return {
        role: next((spelt[name] for name in usual if name in spelt), None)
        for role, usual in _USUAL_NAMES.items()
    }


def conversations(table: pd.DataFrame, columns: Columns, name: str) -> list[Conversation]:
    """`table` comes from `read_table`. Without a participant or session column it is one conversation."""
    if len(table) > MOST_MESSAGES:
        raise UserError(
            f"{name} has more than {MOST_MESSAGES:,} rows, the limit. Split it into several files."
        )
    rows = list(zip(table.index, table.to_dict("records"), strict=True))
    if order := columns.order:
        rows.sort(key=lambda row: _position(row[1][order], f"{name}, row {row[0]}, column {order}"))
    people = {word.strip().casefold() for word in columns.people}
    unnamed = f"conversation-{digest(table[columns.text].tolist())[:8]}"
    found: dict[tuple[str, str], Conversation] = {}
    for number, row in rows:
        where = f"{name}, row {number}"
        participant, session = (
            _label(row, column, where) for column in (columns.participant, columns.session)
        )
        condition = row.get(columns.condition, "").strip() or None
        one = found.setdefault(
            (participant, session), Conversation(participant or session or unnamed, condition)
        )
        if condition and one.condition not in (None, condition):
            raise UserError(
                f"{where}: the condition changes from '{one.condition}' to '{condition}' within a "
                "conversation. Choose a column that tells this participant's conversations apart."
            )
        one.condition = one.condition or condition
        if len(text := row[columns.text]) > LONGEST_MESSAGE:
            raise UserError(
                f"{where}: the message is longer than the limit of {LONGEST_MESSAGE:,} characters."
            )
        one.agent_says(row.get(columns.context, ""))
        if columns.speaker and _label(row, columns.speaker, where).casefold() not in people:
            one.agent_says(text)
        else:
            one.participant_says(text)
        one.agent_says(row.get(columns.reply, ""))
    if not (spoken := [one for one in found.values() if one.texts]):
        raise UserError(f"{name} has no participant's message in the column '{columns.text}'.")
    return spoken


def _label(row: dict[str, str], column: str | None, where: str) -> str:
    label = " ".join(row[column].split()) if column else ""
    if column and not (0 < len(label) <= LONGEST_ID and label.isprintable()):
        raise UserError(f"{where}: the column '{column}' needs 1 to {LONGEST_ID} printable characters.")
    return label


def _position(cell: str, where: str) -> float:
    try:
        if isfinite(position := float(cell)):
            return position
    except ValueError:
        pass
    raise UserError(
        f"{where}: '{cell[:40]}' is not a number. Choose no such column to keep the file's order."
    )


def local_treatment(lab: Lab, changes: dict[str, object]) -> Treatment:
    """The settings with local detection only: other people's transcripts go to no provider."""
    agent = lab.config.agent_with(changes)
    modes = {"appraisal_mode": agent.appraisal_mode, "detection_mode": agent.detection_mode}
    return freeze(agent.model_copy(update={key: "uai" for key, mode in modes.items() if mode != "anchors"}))


def import_conversations(
    lab: Lab,
    found: Sequence[Conversation],
    treatment: Treatment,
    study: str | None,
    source: str,
    progress: Callable[[int, int], None] = lambda done, total: None,
    kind: Kind = "imported",
) -> Imported:
    """Each is stored once it is scored, so importing a file again carries on where it stopped."""
    total, done, added = sum(len(one.texts) for one in found), 0, 0
    seen: Counter[str] = Counter()
    for one in found:
        # One person can hold the same conversation twice, such as a script under two conditions.
        seen[key := digest([one.participant, one.texts])] += 1
        with lab.database.read() as connection:
            if _copies(connection, one) >= seen[key]:
                done += len(one.texts)
                continue
        session_id, appraiser, turns = f"s{secrets.token_hex(8)}", Appraiser(treatment.settings), []
        for text, context, reply in zip(one.texts, [one.opening, *one.replies], one.replies, strict=False):
            record = appraiser.hear(text, context).model_dump(mode="json")
            number = appraiser.state.turn
            turns.append(
                Turn(session_id, number, text, now(), treatment.hash, reply, "ok", raw_record=record)
            )
            progress(done := done + 1, total)
        session = Session(
            *(session_id, one.participant, kind, treatment.settings.regulation, treatment.hash, now(), now()),
            study=study,
            condition=one.condition,
            source=source,
            turn_count=len(turns),
            ended_at=now(),
            end_reason="imported" if kind == "imported" else "completed",
            versions=versions(treatment.settings),
            raw_state=appraiser.state.model_dump(mode="json"),
        )
        with FileLock(lab.folder / "import.lock", timeout=60), lab.database.write() as connection:
            if _copies(connection, one) < seen[key]:
                queries.save_settings(connection, treatment)
                insert_session(connection, session, turns)
                if one.opening:
                    queries.add_event(
                        connection, session, "opening", one.opening, {"status": "ok", "problem": None}, turn=0
                    )
                added += 1
        lab.logs.refresh(session_id)
    return Imported(added, len(found) - added)


def insert_session(connection: sa.Connection, session: Session, turns: Sequence[Turn]) -> bool:
    """False if there is a session with this ID."""
    if not queries.insert_if_new(connection, tables.sessions, **queries.as_values(session)):
        return False
    if turns:
        connection.execute(tables.turns.insert(), [queries.as_values(turn) for turn in turns])
    series.save(connection, series.pack(connection, session.id))
    return True


def _copies(connection: sa.Connection, one: Conversation) -> int:
    """Compared by content, because a stored fingerprint would let a reader test guesses at the ID."""
    return sum(
        [turn.text for turn in queries.load_turns(connection, session.id, records=False)] == one.texts
        for session in queries.list_sessions(connection, participant=one.participant)
        if session.turn_count == len(one.texts)
    )
