"""Who may see the researchers' pages."""

import json
from contextlib import suppress
from urllib.parse import urlsplit

import streamlit as st
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dashboard.text import plain
from study import UserError
from study.config import data_folder
from study.live import signin
from study.live.control import has_held_study
from study.treatment import digest

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_FORWARDING = (
    "x-forwarded",
    "forwarded",
    "x-real-ip",
    "x-original",
    "via",
    "cf-",
    "true-client-ip",
    "tailscale-",
)
_ROUTE = "researcher-cookie"


def cookie_name() -> str:
    """Browsers share cookies between ports, so each data folder has its own."""
    return f"researcher-{digest(str(data_folder()))[:8]}"


def _token() -> str:
    return str(st.session_state.get("researcher_token") or st.context.cookies.get(cookie_name(), ""))


def _is_local() -> bool:
    forwarded = any(name.lower().startswith(_FORWARDING) for name in st.context.headers)
    host = None
    with suppress(ValueError):
        host = urlsplit("//" + st.context.headers.get("Host", "")).hostname
    return st.get_option("server.address") in _LOOPBACK and host in _LOOPBACK and not forwarded


def _why_a_password_is_needed() -> str | None:
    from dashboard.shell import shared_lab  # The shell imports this module.

    if not _is_local():
        return "the server can be reached from other computers"
    return "this data folder has held a study" if has_held_study(shared_lab()) else None


def require_researcher() -> None:
    """Stop the script unless a researcher is looking. A fragment that ticks must call this itself."""
    if not signin.researcher_password():
        if reason := _why_a_password_is_needed():
            st.error(
                f"These pages need a password: {reason}. Set `RESEARCHER_PASSWORD` in `.env` and restart."
            )
            st.stop()
    elif not signin.is_signed_in(_token()):
        # A fragment must not leave the rest of the page showing.
        if st.session_state.pop("researcher_admitted", False):
            st.rerun()
        _ask_for_password()
        st.stop()
    else:
        st.session_state["researcher_admitted"] = True
        if st.session_state.pop("cookie_due", False):
            # Only a route can set a cookie that scripts cannot read. It is what survives a reload.
            request = json.dumps({"method": "POST", "body": _token(), "keepalive": True})
            st.html(f"<script>fetch('{_ROUTE}', {request})</script>", unsafe_allow_javascript=True)


def _ask_for_password() -> None:
    def attempt() -> None:
        typed, st.session_state["password"] = st.session_state["password"], ""
        try:
            token = signin.sign_in(typed, st.context.ip_address or "")
        except UserError as error:
            st.session_state["sign_in_problem"] = str(error)
        else:
            st.session_state.update(researcher_token=token, cookie_due=True)

    with st.container(horizontal_alignment="center"), st.form("sign-in", width=420):
        st.title("Researchers only")
        st.text_input("Password", type="password", key="password", autocomplete="current-password")
        st.form_submit_button("Sign in", key="sign_in", type="primary", on_click=attempt)
        if problem := st.session_state.pop("sign_in_problem", None):
            st.error(plain(problem))
        st.caption("Here to take part in a study? Please use the link that you were given.")


def offer_sign_out() -> None:
    if signin.researcher_password():
        st.button(
            "Sign out", icon=":material/logout:", type="tertiary", on_click=signin.sign_out, args=(_token(),)
        )


async def _set_cookie(request: Request) -> Response:
    if request.headers.get("content-length") != str(signin.TOKEN_LENGTH):
        return Response(status_code=403)
    token = (await request.body()).decode("ascii", "replace")
    if not signin.is_signed_in(token):
        return Response(status_code=403)
    response = Response(status_code=204)
    secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response.set_cookie(cookie_name(), token, max_age=signin.LIFETIME_SECONDS, httponly=True, secure=secure)
    return response


# The prefix is the server's base path, if it has one.
ROUTES = [Route(f"/{{prefix:path}}{_ROUTE}", _set_cookie, methods=["POST"])]
