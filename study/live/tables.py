"""The tables of live studies. A change here needs a migration."""

import sqlalchemy as sa

from study.store.tables import Moment, Text, metadata

studies = sa.Table(
    "studies",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("status", Text, nullable=False),
    sa.Column("amendment", sa.Integer),
    sa.Column("opened_at", Moment),
)

protocols = sa.Table(
    "protocols",
    metadata,
    sa.Column("hash", Text, primary_key=True),
    sa.Column("design", sa.JSON, nullable=False),
    sa.Column("treatments", sa.JSON, nullable=False),
)

amendments = sa.Table(
    "amendments",
    metadata,
    sa.Column("study", Text, sa.ForeignKey("studies.name"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("protocol_hash", Text, sa.ForeignKey("protocols.hash"), nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("changes", sa.JSON, nullable=False),
)

participants = sa.Table(
    "participants",
    metadata,
    sa.Column("pseudonym", Text, primary_key=True),
    sa.Column("secret", Text, nullable=False, unique=True),
    sa.Column("study", Text, sa.ForeignKey("studies.name"), nullable=False, index=True),
    sa.Column("kind", Text, nullable=False),
    sa.Column("protocol_hash", Text, sa.ForeignKey("protocols.hash"), nullable=False),
    sa.Column("amendment", sa.Integer),
    sa.Column("condition", Text, nullable=False),
    sa.Column("sequence", Text),
    sa.Column("slot", sa.Integer),
    sa.Column("step", Text, nullable=False),
    sa.Column("page", sa.Integer, nullable=False),
    sa.Column("outcome", Text),
    sa.Column("session_id", Text, sa.ForeignKey("sessions.id", ondelete="SET NULL"), index=True),
    sa.Column("consented_at", Moment),
    sa.Column("admitted_at", Moment),
    sa.Column("active_at", Moment, nullable=False),
    sa.Column("finished_at", Moment),
    sa.UniqueConstraint("sequence", "slot"),
)

identities = sa.Table(
    "identities",
    metadata,
    sa.Column(
        "participant", Text, sa.ForeignKey("participants.pseudonym", ondelete="CASCADE"), primary_key=True
    ),
    sa.Column("study", Text, nullable=False),
    sa.Column("platform_id", Text, nullable=False),
    sa.Column("folded_id", Text, nullable=False),
    sa.UniqueConstraint("folded_id", "study"),
)

answers = sa.Table(
    "answers",
    metadata,
    sa.Column(
        "participant", Text, sa.ForeignKey("participants.pseudonym", ondelete="CASCADE"), primary_key=True
    ),
    sa.Column("stage", Text, primary_key=True),
    sa.Column("questionnaire", Text, primary_key=True),
    sa.Column("item", Text, primary_key=True),
    sa.Column("turn", sa.Integer, primary_key=True),
    sa.Column("value", sa.Float),
    sa.Column("text", Text),
    sa.Column("created_at", Moment, nullable=False),
)

# All that is kept of people who declined or were erased.
tallies = sa.Table(
    "tallies",
    metadata,
    sa.Column("study", Text, sa.ForeignKey("studies.name"), primary_key=True),
    sa.Column("kind", Text, primary_key=True),
    sa.Column("name", Text, primary_key=True),
    sa.Column("total", sa.BigInteger, nullable=False),
)
