"""Leaving a session out of the analyses. It is flagged, and nothing is deleted."""

from study.errors import UserError
from study.lab import Lab
from study.store import queries

LONGEST_REASON = 500


def exclude(lab: Lab, session_id: str, reason: str) -> None:
    if not 0 < len(reason.strip()) <= LONGEST_REASON:
        raise UserError(f"Give the reason for the exclusion, in up to {LONGEST_REASON} characters.")
    _flag(lab, session_id, reason.strip())


def include_again(lab: Lab, session_id: str) -> None:
    _flag(lab, session_id, None)


def _flag(lab: Lab, session_id: str, reason: str | None) -> None:
    with lab.database.write() as connection:
        session = queries.load_session(connection, session_id, lock=True)
        if session.excluded_reason == reason:
            return
        queries.update_session(connection, session_id, excluded_reason=reason)
        queries.add_event(connection, session, "excluded" if reason else "included_again", reason or "")
    lab.logs.refresh(session_id)
