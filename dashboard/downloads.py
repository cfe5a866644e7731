"""Buttons that download sessions."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from study import Lab
from study.export.csvfile import BOM
from study.export.document import document
from study.export.turn_table import columns_of, turn_table
from study.files import safe_name
from study.records import Session
from study.store import queries
from study.treatment import freeze


def download_buttons(lab: Lab, sessions: Sequence[Session], name: str, key: str) -> None:
    """The files are made on the click, so they are current and have no address until then."""

    def content(kind: str) -> bytes:
        with lab.database.read() as connection:
            current = [queries.load_session(connection, session.id) for session in sessions]
            if kind == "json":
                return "".join(document(connection, current)).encode()
            columns = columns_of(connection, current, freeze(lab.config.agent).settings)
            return (BOM + "".join(turn_table(connection, current, columns))).encode()

    for kind, mime in (("csv", "text/csv"), ("json", "application/json")):
        st.download_button(
            kind.upper(),
            partial(content, kind),
            f"{safe_name(name)}.{kind}",
            mime,
            key=f"{key}-{kind}",
            icon=":material/download:",
            on_click="ignore",
            disabled=not sessions,
        )
