"""Download and load a local model once, in the background, and say how far that has come."""

import threading
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

from cai.providers.base import Loading
from cai.providers.faults import Fault

if TYPE_CHECKING:
    from cai.providers.local.runtime import Runtime

LOADING = "Loading the language model"


class Loader:
    def __init__(self, source: str) -> None:
        self.source = source
        self.status: Loading | None = None
        self._lock = threading.Lock()
        self._loading: Future[Runtime] | None = None

    def warm_up(self) -> None:
        self._start(again=False)

    def runtime(self, seconds: float) -> "Runtime":
        """Wait for the model. A load that failed earlier is tried again."""
        try:
            return self._start(again=True).result(seconds)
        except TimeoutError:
            doing = (self.status or Loading(LOADING)).message
            raise Fault(f"The local model is not ready yet. {doing}. Try again when that is done.") from None

    def _start(self, again: bool) -> "Future[Runtime]":
        with self._lock:
            if self._loading is None or (again and self._loading.done() and self._loading.exception()):
                self._loading = Future()
                self.status = Loading(LOADING)
                threading.Thread(target=self._run, args=[self._loading], name="model", daemon=True).start()
            return self._loading

    def _run(self, result: "Future[Runtime]") -> None:
        try:
            runtime = self._load()
        except Exception as error:
            self.status = None
            result.set_exception(
                Fault(
                    f"The local model {self.source} could not be loaded. Check its name or folder and, for a "
                    f"first download, the network and the free disk space. ({type(error).__name__}: {error})"
                )
            )
        else:
            self.status = None
            result.set_result(runtime)

    def _load(self) -> "Runtime":
        folder = Path(self.source).expanduser()
        version = folder.name
        if not folder.is_dir():
            from cai.providers.local.download import download

            folder = download(self.source, self._report_download)
            version = f"{self.source}@{folder.name[:12]}"
        self.status = Loading(LOADING)

        from cai.providers.local.runtime import Runtime

        return Runtime(folder, version, self._report_loading)

    def _report_loading(self, fraction: float) -> None:
        self.status = Loading(LOADING, fraction)

    def _report_download(self, done: float, total: float) -> None:
        sizes = f"{done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
        self.status = Loading(f"Downloading {self.source}, once only: {sizes}", done / total)
