"""Live studies: frozen protocols, participants, their platform IDs and their answers."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _participant() -> sa.Column[str]:
    owner = sa.ForeignKey("participants.pseudonym", ondelete="CASCADE")
    return sa.Column("participant", sa.Text(), owner, primary_key=True)


def upgrade() -> None:
    op.create_table(
        "studies",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("amendment", sa.Integer()),
        sa.Column("opened_at", sa.DateTime()),
    )
    op.create_table(
        "protocols",
        sa.Column("hash", sa.Text(), primary_key=True),
        sa.Column("design", sa.JSON(), nullable=False),
        sa.Column("treatments", sa.JSON(), nullable=False),
    )
    op.create_table(
        "amendments",
        sa.Column("study", sa.Text(), sa.ForeignKey("studies.name"), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("protocol_hash", sa.Text(), sa.ForeignKey("protocols.hash"), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("changes", sa.JSON(), nullable=False),
    )
    op.create_table(
        "participants",
        sa.Column("pseudonym", sa.Text(), primary_key=True),
        sa.Column("secret", sa.Text(), nullable=False, unique=True),
        sa.Column("study", sa.Text(), sa.ForeignKey("studies.name"), nullable=False, index=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("protocol_hash", sa.Text(), sa.ForeignKey("protocols.hash"), nullable=False),
        sa.Column("amendment", sa.Integer()),
        sa.Column("condition", sa.Text(), nullable=False),
        sa.Column("sequence", sa.Text()),
        sa.Column("slot", sa.Integer()),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("page", sa.Integer(), nullable=False),
        sa.Column("outcome", sa.Text()),
        sa.Column("session_id", sa.Text(), sa.ForeignKey("sessions.id", ondelete="SET NULL"), index=True),
        sa.Column("consented_at", sa.DateTime()),
        sa.Column("admitted_at", sa.DateTime()),
        sa.Column("active_at", sa.DateTime(), nullable=False),
        sa.Column("finished_at", sa.DateTime()),
        sa.UniqueConstraint("sequence", "slot"),
    )
    op.create_table(
        "identities",
        _participant(),
        sa.Column("study", sa.Text(), nullable=False),
        sa.Column("platform_id", sa.Text(), nullable=False),
        sa.Column("folded_id", sa.Text(), nullable=False),
        sa.UniqueConstraint("folded_id", "study"),
    )
    op.create_table(
        "answers",
        _participant(),
        sa.Column("stage", sa.Text(), primary_key=True),
        sa.Column("questionnaire", sa.Text(), primary_key=True),
        sa.Column("item", sa.Text(), primary_key=True),
        sa.Column("turn", sa.Integer(), primary_key=True),
        sa.Column("value", sa.Float()),
        sa.Column("text", sa.Text()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
    )
    op.create_table(
        "tallies",
        sa.Column("study", sa.Text(), sa.ForeignKey("studies.name"), primary_key=True),
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("total", sa.BigInteger(), nullable=False),
    )
