"""Which processes are alive. Each holds a lock in the shared data folder, which the system frees at death."""

import secrets
from pathlib import Path

from filelock import FileLock, Timeout


class Presence:
    def __init__(self, data_folder: Path) -> None:
        self.id = secrets.token_hex(8)
        self._folder = data_folder / "workers"
        self._lock = self._lock_of(self.id)

    def announce(self) -> None:
        """Call before taking work under this id."""
        if not self._lock.is_locked:
            self._lock.acquire()

    def is_alive(self, process: str) -> bool:
        lock = self._lock_of(process)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return True
        self._release(lock)
        return False

    def withdraw(self) -> None:
        self._release(self._lock)

    def _lock_of(self, process: str) -> FileLock:
        return FileLock(self._folder / f"{process}.lock", thread_local=False)

    @staticmethod
    def _release(lock: FileLock) -> None:
        lock.release(force=True)
        Path(lock.lock_file).unlink(missing_ok=True)
