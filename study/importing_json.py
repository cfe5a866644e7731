"""Our own JSON exports and logs, read back. The file is checked whole before anything is stored."""

import codecs
import json
from typing import Annotated, Any, Self

import sqlalchemy as sa
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, model_validator
from pydantic_core import from_json

from cai import AgentSettings, AgentState, Step
from cai.providers import Call
from study.config import ConfigError, parse
from study.errors import UserError
from study.export.document import FORMAT_VERSION
from study.export.turn_columns import step_row, turn_columns
from study.importing import Imported, insert_session
from study.lab import LONGEST_ID, Lab
from study.reading import MAX_MEGABYTES
from study.records import REAL_KINDS, Kind, Session, Status, Turn, TurnRecord
from study.store import queries, tables
from study.treatment import digest


def _plausible(moment: AwareDatetime) -> AwareDatetime:
    if not 1970 <= moment.year < 3000:
        raise ValueError("this is no time at which a session ran.")
    return moment


_OPENING = {"status", "problem"}
_Moment = Annotated[AwareDatetime, AfterValidator(_plausible)]
_Count = Annotated[int, Field(ge=0, lt=2**31)]


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Call(Call):
    turn: _Count
    created_at: _Moment
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    retries: _Count = 0


class _Turn(_Part):
    number: int
    text: str
    created_at: _Moment
    settings_hash: str
    reply: str
    status: Status
    problem: str | None = None
    first_text_seconds: float | None = None
    seconds: float | None = None
    record: TurnRecord | None = None
    calls: list[_Call] = []


class _Event(_Part):
    kind: str
    created_at: _Moment
    turn: _Count | None
    text: str
    data: dict[str, Any]
    acknowledged_at: _Moment | None = None


class _Session(_Part):
    id: str = Field(pattern=r"^s[0-9a-f]{16}$")
    participant: str = Field(min_length=1, max_length=LONGEST_ID)
    kind: Kind
    regulation: str
    settings_hash: str
    created_at: _Moment
    updated_at: _Moment
    study: str | None = Field(None, min_length=1, max_length=LONGEST_ID)
    condition: str | None = Field(None, min_length=1)
    amendment: _Count | None = None
    source: str | None = None
    tokens: _Count = 0
    ended_at: _Moment | None = None
    end_reason: str | None = None
    excluded_reason: str | None = None
    versions: dict[str, str] = {}
    state: AgentState
    turns: list[_Turn]
    events: list[_Event] = []
    opening_calls: list[_Call] = []
    settings: dict[str, dict[str, Any]]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [turn.number for turn in self.turns] != list(range(1, len(self.turns) + 1)):
            raise ValueError("its turns are not numbered from 1 without gaps.")
        earlier = [str(event.data.get("from")) for event in self.events if event.kind == "settings_changed"]
        had = {self.settings_hash, *earlier}
        if had != set(self.settings) or not had >= {turn.settings_hash for turn in self.turns}:
            raise ValueError("the settings that it names are not those that it holds.")
        if any(event.kind == "opening" and not event.data.keys() >= _OPENING for event in self.events):
            raise ValueError("its opening has no status.")
        if any(event.kind in ("study_status", "amendment") for event in self.events):
            raise ValueError("it has an event that belongs in a study's own log.")
        return self


def import_json(lab: Lab, content: bytes, name: str) -> Imported:
    """Real sessions become `imported`; simulated ones and previews stay what they are."""
    sessions = _read(content, name)
    added = 0
    for session in sessions:
        with lab.database.write() as connection:
            added += _store(connection, session)
        lab.logs.refresh(session.id)
    return Imported(added, len(sessions) - added)


def _read(content: bytes, name: str) -> list[_Session]:
    if len(content) > MAX_MEGABYTES * 1_000_000:
        raise UserError(f"{name} is larger than the limit of {MAX_MEGABYTES} MB. Export it in parts.")
    try:
        document = from_json(content.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
        # A number such as 1e999 parses as infinity.
        json.dumps(document, allow_nan=False)
    except ValueError as error:
        raise UserError(f"{name} is not valid JSON in UTF-8: {error}.") from None
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise UserError(f"{name} is no export of this app: it has no format_version. Other data needs CSV.")
    if version > FORMAT_VERSION:
        raise UserError(f"{name} was written by a later release. Upgrade cognitive-interface to import it.")
    try:
        sessions = parse(list[_Session], document.get("sessions"), "sessions")
        _check_settings(sessions)
    except ConfigError as error:
        raise UserError(f"{name} is damaged, and nothing was imported. {error}") from None
    return sessions


def _check_settings(sessions: list[_Session]) -> None:
    known: dict[str, tuple[AgentSettings, set[str]]] = {}
    for session in sessions:
        for key, body in session.settings.items():
            # Every session with this hash will be shown and replayed under this body.
            if digest(body) != key:
                raise ConfigError(f"Session {session.id}: its settings do not give their hash {key[:12]}.")
            if key not in known:
                settings = parse(AgentSettings, body, f"Session {session.id}, settings")
                known[key] = settings, {column.name for column in turn_columns([settings])}
        for turn in session.turns:
            if turn.record and not _fits(turn.record.step, *known[turn.settings_hash]):
                raise ConfigError(f"Session {session.id}, turn {turn.number} does not fit its settings.")


def _fits(step: Step, settings: AgentSettings, columns: set[str]) -> bool:
    model = settings.regulation_models.get(step.regulation)
    return (
        model is not None
        and step.emotions.keys() == step.emotions_before.keys() == settings.emotions.keys()
        and step.behaviours.keys() == model.behaviours.keys()
        and step.signals.keys() >= settings.signals.keys()
        and set(step.rules) <= settings.rules.keys()
        and step.flow_state in settings.chosen_flow.by_name
        and {*step.detections.values(), *step.balances.values(), *step.behaviours.values()} <= {-1, 0, 1}
        and step_row(step).keys() <= columns
    )


def _store(connection: sa.Connection, read: _Session) -> bool:
    for key, body in read.settings.items():
        queries.insert_if_new(connection, tables.settings, hash=key, body=body)
    own = read.model_dump(exclude={"state", "turns", "events", "opening_calls", "settings"})
    own |= {"kind": "imported" if read.kind in REAL_KINDS else read.kind}
    session = Session(**own, turn_count=len(read.turns), raw_state=read.state.model_dump(mode="json"))
    turns = [
        Turn(
            read.id,
            **turn.model_dump(exclude={"record", "calls", "status"}),
            # No worker here will ever answer it.
            status="unanswered" if turn.status == "pending" else turn.status,
            raw_record=turn.record.model_dump(mode="json") if turn.record else None,
        )
        for turn in read.turns
    ]
    if not insert_session(connection, session, turns):
        return False
    calls = [*read.opening_calls, *(call for turn in read.turns for call in turn.calls)]
    rows: dict[sa.Table, list[dict[str, Any]]] = {
        tables.calls: [call.model_dump() for call in calls],
        tables.events: [event.model_dump() | {"study": read.study} for event in read.events],
    }
    for table, values in rows.items():
        if values:
            connection.execute(table.insert(), [row | {"session_id": read.id} for row in values])
    return True
