"""Runs the two local models in ONNX Runtime, converting each on first use.

Every text is run by itself. Padding and shared int8 scales would make a score depend on its neighbours.
"""

import hashlib
import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]
Task = Literal["embedding", "entailment"]

MAX_TOKENS = 128
# Part of the cache key: raise it when `uai.conversion` writes something different.
_FORMAT = 2
_CONVERSION_SECONDS = 3600


class DetectorError(Exception):
    """A local model could not be loaded."""


def converted_folder(task: Task, source: str, precision: str) -> Path:
    """Where the converted model is kept, beside Hugging Face's own cache."""
    from huggingface_hub import constants

    identity: list[object] = [_FORMAT, task, source, precision]
    if Path(source).is_dir():
        files = sorted(path.resolve() for path in Path(source).iterdir())
        identity += [(path, path.stat().st_mtime_ns) for path in files]
    key = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    return Path(constants.HF_ASSETS_CACHE) / "cognitive-interface" / f"{task}-{key}"


def revision(folder: Path) -> str | None:
    manifest = folder / "manifest.json"
    return str(json.loads(manifest.read_text())["revision"]) if manifest.exists() else None


def _convert(task: Task, source: str, precision: str, folder: Path) -> None:
    from filelock import FileLock

    if Path(source).is_dir() and not any(Path(source).glob("*.json")):
        raise FileNotFoundError("that folder holds no model")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if folder.exists():
            return
        draft = Path(scratch) / "model"
        draft.mkdir()
        where = str(Path(source).resolve()) if Path(source).is_dir() else source
        result = subprocess.run(
            [sys.executable, "-m", "uai.conversion", task, where, precision, str(draft.resolve())],
            cwd=Path(__file__).parents[1],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_CONVERSION_SECONDS,
        )
        if result.returncode:
            lines = result.stderr.strip().splitlines()
            raise RuntimeError(
                lines[-1] if lines else "the conversion was killed, perhaps for lack of memory"
            )
        draft.rename(folder)


class Model:
    """One converted model with its tokenizer. Safe to call from several threads."""

    def __init__(self, task: Task, source: str, precision: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.folder = converted_folder(task, source, precision)
        if not self.folder.exists():
            _convert(task, source, precision, self.folder)
        options = onnxruntime.SessionOptions()
        # Participants are served side by side, which uses the cores better than splitting one message.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(
            str(self.folder / "model.onnx"), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def length(self, text: str) -> int:
        """How many tokens a text has, markers aside."""
        return len(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def run(self, text: str, pair: str | None = None) -> list[Vector]:
        tokens = self._tokenizer.encode(text, pair)
        given = {"ids": tokens.ids, "segments": tokens.type_ids}
        return list(
            self._session.run(None, {name: np.array([given[name]], np.int64) for name in self._inputs})
        )


_models: dict[tuple[Task, str, str], Model] = {}
_loading = threading.Lock()


def load(task: Task, source: str, precision: str) -> Model:
    """The process's one copy of a model. A failure is not remembered, so a later call tries again."""
    key = (task, source, precision)
    if key not in _models:
        with _loading:
            if key not in _models:
                try:
                    _models[key] = Model(*key)
                except Exception as error:  # ONNX Runtime and tokenizers raise bare Exceptions.
                    raise DetectorError(
                        f"The {task} model '{source}' could not be loaded: {str(error).rstrip('.')}. "
                        f"Check the setting {task}_model; the first use also needs an internet connection."
                    ) from error
    return _models[key]
