"""Fetch a model from the Hugging Face Hub, with progress."""

import io
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, snapshot_download
from tqdm import tqdm

_FILES: dict[str, Any] = {
    "allow_patterns": ["*.json", "*.safetensors", "*.jinja", "*.model", "*.txt"],
    # Repositories often hold the same weights in other formats, in subfolders.
    "ignore_patterns": ["*/*"],
}


def download(name: str, report: Callable[[float, float], None]) -> Path:
    """The model's folder. A complete copy is used as it is, so it works offline and never changes."""
    with suppress(FileNotFoundError):
        folder = Path(snapshot_download(name, local_files_only=True, **_FILES))
        if any(folder.glob("*.safetensors")):
            return folder

    files = snapshot_download(name, dry_run=True, tqdm_class=_bar(lambda _: None), **_FILES)
    if not any(file.filename.endswith(".safetensors") for file in files):
        raise FileNotFoundError("it has no weights in safetensors format")
    total = sum(file.file_size or 0 for file in files)
    done = counted = 0.0

    def advance(in_file: float) -> None:
        nonlocal counted
        # Bytes received and bytes written have a bar each, and either may be ahead.
        counted = min(max(counted, done + in_file), total)
        report(counted, total)

    # One by one in this thread: the hub's own pool would keep a stopped app alive until it is through.
    for file in sorted(files, key=lambda file: file.file_size or 0):
        hf_hub_download(name, file.filename, revision=file.commit_hash, tqdm_class=_bar(advance))
        done += file.file_size or 0
        advance(0)
    # With the files in place, this marks the copy as the current one.
    return Path(snapshot_download(name, tqdm_class=_bar(lambda _: None), **_FILES))


def _bar(report: Callable[[float], None]) -> Any:
    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **{**options, "file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            report(self.n)

    return Bar
