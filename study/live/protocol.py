"""A study's design together with each arm's agent, frozen under one hash."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from regulation.merging import difference
from study.config import SECTIONS, Config, ConfigError, parse
from study.live.design import Design
from study.live.example import example_study
from study.live.tables import protocols
from study.store import queries
from study.treatment import Treatment, digest, freeze

# A hash names one body for ever, whichever database it came from.
_loaded: dict[str, "Protocol"] = {}


@dataclass(frozen=True)
class Protocol:
    hash: str
    design: Design
    treatments: dict[str, Treatment]
    """By condition."""

    def body(self) -> dict[str, Any]:
        agents = {name: arm.settings.model_dump(mode="json") for name, arm in self.treatments.items()}
        return self.design.model_dump(mode="json") | {"conditions": agents}


def study_source(config: Config) -> Any:
    """The study as written. Settings without one get the example."""
    return config.source.get("study", example_study())


def read_design(config: Config) -> Design:
    return parse(Design, study_source(config), "study")


def draft_protocol(config: Config, rehearsal: bool = False) -> Protocol:
    """The study as the settings describe it now. A rehearsal's replies are not delayed."""
    design = read_design(config)
    for_all: dict[str, Any] = {}
    if design.support_message:
        for_all["safety"] = {"support_message": design.support_message}
    if rehearsal:
        for_all["min_reply_seconds"] = 0
    elif design.chat.min_reply_seconds is not None:
        for_all["min_reply_seconds"] = design.chat.min_reply_seconds
    treatments = {}
    for name, changes in design.conditions.items():
        try:
            if misplaced := [key for key in changes if key in SECTIONS]:
                raise ConfigError(f"a condition changes the agent, and cannot hold '{misplaced[0]}'.")
            treatments[name] = freeze(config.agent_with(changes, for_all))
        except ConfigError as error:
            raise ConfigError(f"study.conditions.{name}: {error}") from None
    hashes = {name: treatment.hash for name, treatment in treatments.items()}
    return Protocol(digest([design.model_dump(mode="json"), hashes]), design, treatments)


def save_protocol(connection: sa.Connection, protocol: Protocol) -> None:
    for treatment in protocol.treatments.values():
        queries.save_settings(connection, treatment)
    queries.insert_if_new(
        connection,
        protocols,
        hash=protocol.hash,
        design=protocol.design.model_dump(mode="json"),
        treatments={name: treatment.hash for name, treatment in protocol.treatments.items()},
    )


def load_protocol(connection: sa.Connection, protocol_hash: str) -> Protocol:
    if protocol_hash not in _loaded:
        row = connection.execute(sa.select(protocols).where(protocols.c.hash == protocol_hash)).one()
        treatments = {
            name: Treatment(settings_hash, queries.load_settings(connection, settings_hash))
            for name, settings_hash in row.treatments.items()
        }
        _loaded[protocol_hash] = Protocol(protocol_hash, Design.model_validate(row.design), treatments)
    return _loaded[protocol_hash]


def changes_between(old: Protocol, new: Protocol) -> list[str]:
    """The names of the settings that differ."""

    def places(patch: Mapping[str, Any], depth: int) -> Iterator[str]:
        for key, value in patch.items():
            if depth and isinstance(value, Mapping) and 0 < len(value) <= 5:
                yield from (f"{key}.{place}" for place in places(value, depth - 1))
            else:
                yield key

    if old.hash == new.hash:
        return []
    return list(places(difference(old.body(), new.body()), 3)) or ["the order or spelling of settings"]
