"""Who may see the researchers' pages."""

from urllib.parse import urlsplit

import streamlit as st

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def is_researcher() -> bool:
    headers = {name.lower() for name in st.context.headers}
    forwarded = any(name.startswith(("x-forwarded", "forwarded", "x-real-ip", "via")) for name in headers)
    host = urlsplit("//" + st.context.headers.get("Host", "")).hostname
    return st.get_option("server.address") in _LOOPBACK and host in _LOOPBACK and not forwarded


def require_researcher() -> None:
    """Stop the script unless a researcher is looking. A fragment that ticks must call this itself."""
    if not is_researcher():
        st.error("These pages need RESEARCHER_PASSWORD when they are reached from another computer.")
        st.stop()
