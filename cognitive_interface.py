"""Streamlit entry point: start-up and navigation."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import streamlit as st

from dashboard import access, shell
from study.config import load_environment

_FOLDER = Path(__file__).parent / "pages"
_SECTIONS = {
    "Try": [("lab", "Lab", "forum"), ("compare", "Compare", "compare")],
    "Run": [("study", "Study", "assignment"), ("monitor", "Monitor", "monitor_heart")],
    "Results": [
        ("sessions", "Sessions", "folder_open"),
        ("explore", "Explore", "timeline"),
        ("analyse", "Analyse", "functions"),
        ("what_if", "What if", "alt_route"),
        ("export", "Export", "download"),
    ],
    "Set up": [
        ("settings", "Settings", "tune"),
        ("models", "Models", "account_tree"),
        ("validation", "Validation", "fact_check"),
    ],
}


def _page(name: str, title: str, icon: str) -> "st.Page":
    path = name.replace("_", "-")
    return st.Page(
        _FOLDER / f"{name}.py", title=title, icon=f":material/{icon}:", url_path=path, default=name == "lab"
    )


def main() -> None:
    # A participant's browser is told of no other page.
    if (st.context.url or "").rstrip("/").endswith("/participant"):
        # Streamlit serves its first page at the root only, so the participant's has to be the second.
        only = st.Page(_FOLDER / "participant.py", title="Study", url_path="participant")
        st.navigation([st.Page(lambda: None, title="Study", url_path="start"), only], position="hidden").run()
        return
    pages = {section: [_page(*entry) for entry in entries] for section, entries in _SECTIONS.items()}
    st.navigation(pages, position="top").run()


@asynccontextmanager
async def _lifespan(_app: st.App) -> AsyncIterator[None]:
    shell.start_up()
    yield
    shell.shut_down()


load_environment()
# A callable entry point keeps Streamlit from serving pages/ by itself.
app = st.App(main, lifespan=_lifespan, routes=access.ROUTES)
