"""Writing files safely."""

import hashlib
import re
import secrets
from pathlib import Path

_PLAIN = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,63}", re.IGNORECASE | re.ASCII)


def safe_name(typed: str) -> str:
    """A file name for an ID that a person typed. Plain IDs stay as they are; others stay distinct."""
    if _PLAIN.fullmatch(typed):
        return typed
    readable = re.sub(r"[^A-Za-z0-9]+", "-", typed).strip("-")[:40]
    return f"{readable}_{hashlib.sha256(typed.encode()).hexdigest()[:10]}"


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, whatever happens meanwhile."""
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
