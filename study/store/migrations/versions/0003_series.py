"""Each session's numbers in a narrow form, for charts over many sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "series",
        sa.Column(
            "session_id", sa.Text(), sa.ForeignKey("sessions.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("family", sa.Text(), primary_key=True),
        sa.Column("as_of", sa.DateTime(), nullable=False),
        sa.Column("names", sa.Text(), nullable=False),
        sa.Column("numbers", sa.LargeBinary(), nullable=False),
    )
