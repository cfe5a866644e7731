"""The server's one Lab, and the frame around every researcher page."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files

import streamlit as st

from dashboard.access import require_researcher
from dashboard.text import plain
from study import Lab, UserError
from study.warming import loading, warm_up

# Not st.cache_resource, which any visitor can clear.
_lab: Lab | None = None
_lab_lock = threading.Lock()
_log = logging.getLogger(__name__)


def shared_lab() -> Lab:
    global _lab
    with _lab_lock:
        if _lab is None:
            _lab = Lab()
            _lab.keep_recovering()
        return _lab


def start_up() -> None:
    """Recover turns and load models without making the first page wait. Pages report what fails here."""

    def prepare() -> None:
        with suppress(UserError):
            agent = shared_lab().config.agent
            warm_up(agent)
            shared_lab().logs.catch_up()
            while loading(agent):
                time.sleep(0.5)
            # A full collection stops every page while it walks the libraries' objects, which never go.
            gc.collect()
            gc.freeze()

    threading.Thread(target=prepare, name="start-up", daemon=True).start()


def shut_down() -> None:
    global _lab
    with _lab_lock:
        if _lab is not None:
            _lab.close()
            _lab = None


@cache
def _stylesheet() -> str:
    return f"<style>{files('dashboard').joinpath('style.css').read_text(encoding='utf-8')}</style>"


def apply_style() -> None:
    st.html(_stylesheet())


def researcher_page(title: str, body: Callable[[Lab], None]) -> None:
    """Check access, draw `body`, and show a UserError as a plain message."""
    st.set_page_config(page_title=f"{title} · Cognitive Interface", page_icon="🧠", layout="wide")
    apply_style()
    try:
        require_researcher()
        body(shared_lab())
    except UserError as error:
        st.error(plain(str(error)), icon=":material/error:")
