"""Each session's JSON and CSV log, written in the background. They are copies of the database."""

import logging
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from study.analysis.series import pack_if_ended
from study.export.csvfile import BOM, csv_lines, csv_rows
from study.export.document import DOCUMENT_END, DOCUMENT_START, SESSION_START, session_end, turns_json
from study.export.turn_columns import turn_columns, turn_row
from study.files import safe_name, write_atomically
from study.records import Session
from study.store import queries
from study.store.database import Database

_GATHER_SECONDS = 1.0
_MOST_BOOKMARKS = 2000
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Bookmark:
    """How much of a session's logs can no longer change. It spares a long session its old turns' cost."""

    turn: int
    sizes: list[int]
    fingerprint: object


class Logs:
    def __init__(self, database: Database, data_folder: Path) -> None:
        self._database = database
        self._folder = data_folder / "sessions"
        self._files_lock = FileLock(data_folder / "logs.lock", timeout=30)
        self._bookmarks: dict[str, _Bookmark] = {}
        self._columns: dict[tuple[str, ...], list[str]] = {}
        self._due: set[str] = set()
        self._due_lock = threading.Lock()
        self._flushing = threading.Lock()
        self._timer: threading.Timer | None = None

    def paths(self, session: Session) -> tuple[Path, Path]:
        folder = self._folder / safe_name(session.participant)
        return folder / f"{safe_name(session.id)}.json", folder / f"{safe_name(session.id)}.csv"

    def refresh(self, session_id: str) -> None:
        """Have the session's logs brought up to date soon. Returns at once."""
        with self._due_lock:
            self._due.add(session_id)
            if self._timer is None:
                self._timer = threading.Timer(_GATHER_SECONDS, self.flush)
                self._timer.daemon = True
                self._timer.start()

    def flush(self) -> None:
        with self._flushing:
            with self._due_lock:
                due, self._due, self._timer = self._due, set(), None
            for session_id in due:
                self._write_quietly(session_id)

    def close(self) -> None:
        if timer := self._timer:
            timer.cancel()
        self.flush()

    def catch_up(self) -> None:
        """Rebuild every log that is missing, or older than its session because a process died."""
        with self._database.read() as connection:
            sessions = queries.list_sessions(connection)
        for session in sessions:
            times = [path.stat().st_mtime if path.exists() else 0 for path in self.paths(session)]
            if min(times) < session.updated_at.timestamp():
                self._write_quietly(session.id)

    def _write_quietly(self, session_id: str) -> None:
        try:
            self.write(session_id)
            pack_if_ended(self._database, session_id)
        except queries.UnknownSession:
            pass
        except Exception as error:  # A log never fails a turn, and the next write makes up for it.
            _log.warning("The log of session %s was not written: %s", session_id, error)

    def remove(self, session: Session) -> None:
        """Call once the session has left the database, so that no writer brings its logs back."""
        json_path, _ = self.paths(session)
        with self._files_lock:
            for path in json_path.parent.glob(f"{json_path.stem}.*"):
                path.unlink()
            with suppress(OSError):
                json_path.parent.rmdir()

    def write(self, session_id: str) -> None:
        with self._files_lock, self._database.read() as connection:
            session = queries.load_session(connection, session_id)
            hashes = tuple(queries.settings_hashes(connection, session))
            if hashes not in self._columns:
                columns = turn_columns(queries.load_settings(connection, key) for key in hashes)
                self._columns[hashes] = [column.name for column in columns]
            names, paths = self._columns[hashes], self.paths(session)
            mark = self._bookmarks.pop(session_id, None)
            if mark and mark.fingerprint == _fingerprint(session, hashes, paths):
                first = mark.turn + 1
                heads = [path.read_bytes()[:size] for path, size in zip(paths, mark.sizes, strict=True)]
            else:
                first = 1
                heads = [(DOCUMENT_START + SESSION_START).encode(), (BOM + csv_lines([names])).encode()]

            turns = queries.load_turns(connection, session_id, first)
            calls = queries.load_calls(connection, session_id, first)
            as_json = [heads[0], *(text.encode() for text in turns_json(turns, calls))]
            as_csv = [heads[1], *(csv_rows(names, [turn_row(session, turn)]).encode() for turn in turns)]
            paths[0].parent.mkdir(parents=True, exist_ok=True)
            write_atomically(
                paths[0], b"".join([*as_json, (session_end(connection, session) + DOCUMENT_END).encode()])
            )
            write_atomically(paths[1], b"".join(as_csv))

            # The last turn can be tried again, and a pending one has not ended.
            unsettled = (i for i, turn in enumerate(turns) if turn.status == "pending" or turn is turns[-1])
            settled = next(unsettled, 0)
            sizes = [sum(map(len, parts[: settled + 1])) for parts in (as_json, as_csv)]
            fingerprint = _fingerprint(session, hashes, paths)
            self._bookmarks[session_id] = _Bookmark(first - 1 + settled, sizes, fingerprint)
            if len(self._bookmarks) > _MOST_BOOKMARKS:
                del self._bookmarks[next(iter(self._bookmarks))]


def _fingerprint(session: Session, hashes: tuple[str, ...], paths: tuple[Path, Path]) -> object:
    """Differs if settled rows would now read otherwise, or if anyone else has touched the files."""
    try:
        return (
            hashes,
            session.excluded_reason,
            [(stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, paths)],
        )
    except FileNotFoundError:
        return None
