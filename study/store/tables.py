"""The tables of sessions. A change here needs a migration."""

from datetime import UTC, datetime

import sqlalchemy as sa


def storable(text: str) -> str:
    """PostgreSQL holds no NUL, and no database a lone surrogate: both become U+FFFD."""
    return text.replace("\0", "\ufffd").encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Text(sa.TypeDecorator[str]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else storable(value)


class Moment(sa.TypeDecorator[datetime]):
    """Stored as UTC without a zone, so that SQLite and PostgreSQL agree."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


metadata = sa.MetaData()

settings = sa.Table(
    "settings",
    metadata,
    sa.Column("hash", Text, primary_key=True),
    sa.Column("body", sa.JSON, nullable=False),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("participant", Text, nullable=False, index=True),
    sa.Column("kind", Text, nullable=False),
    sa.Column("regulation", Text, nullable=False),
    sa.Column("settings_hash", Text, sa.ForeignKey("settings.hash"), nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("updated_at", Moment, nullable=False),
    sa.Column("study", Text, index=True),
    sa.Column("condition", Text),
    sa.Column("amendment", sa.Integer),
    sa.Column("source", Text),
    sa.Column("turn_count", sa.Integer, nullable=False),
    sa.Column("tokens", sa.Integer, nullable=False),
    sa.Column("opening_due", sa.Boolean, nullable=False),
    sa.Column("owner", Text, index=True),
    sa.Column("ended_at", Moment),
    sa.Column("end_reason", Text),
    sa.Column("excluded_reason", Text),
    sa.Column("versions", sa.JSON, nullable=False),
    sa.Column("raw_state", sa.JSON, nullable=False),
)

turns = sa.Table(
    "turns",
    metadata,
    sa.Column("session_id", Text, sa.ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("text", Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("settings_hash", Text, sa.ForeignKey("settings.hash"), nullable=False),
    sa.Column("reply", Text, nullable=False),
    sa.Column("status", Text, nullable=False),
    sa.Column("problem", Text),
    sa.Column("first_text_seconds", sa.Float),
    sa.Column("seconds", sa.Float),
    sa.Column("raw_record", sa.JSON(none_as_null=True)),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("kind", Text, nullable=False, index=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("session_id", Text, sa.ForeignKey("sessions.id", ondelete="CASCADE"), index=True),
    sa.Column("study", Text),
    sa.Column("turn", sa.Integer),
    sa.Column("text", Text, nullable=False),
    sa.Column("data", sa.JSON, nullable=False),
    sa.Column("acknowledged_at", Moment),
)

calls = sa.Table(
    "calls",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("session_id", Text, sa.ForeignKey("sessions.id", ondelete="CASCADE"), nullable=False),
    sa.Column("turn", sa.Integer, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("purpose", Text, nullable=False),
    sa.Column("model", Text, nullable=False),
    sa.Column("model_version", Text),
    sa.Column("outcome", Text, nullable=False),
    sa.Column("text", Text, nullable=False),
    sa.Column("problem", Text),
    sa.Column("input_tokens", sa.Integer),
    sa.Column("output_tokens", sa.Integer),
    sa.Column("tokens_estimated", sa.Boolean, nullable=False),
    sa.Column("seconds", sa.Float, nullable=False),
    sa.Column("first_text_seconds", sa.Float),
    sa.Column("retries", sa.Integer, nullable=False),
    sa.Index("ix_calls_session_turn", "session_id", "turn"),
)
