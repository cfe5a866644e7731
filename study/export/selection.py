"""Which sessions an export holds."""

from dataclasses import dataclass

import sqlalchemy as sa

from study.records import REAL_KINDS, Session
from study.store import queries


@dataclass(frozen=True)
class Selection:
    kinds: tuple[str, ...] = REAL_KINDS
    participant: str | None = None
    study: str | None = None

    def sessions(self, connection: sa.Connection) -> list[Session]:
        return queries.list_sessions(connection, self.kinds, participant=self.participant, study=self.study)
