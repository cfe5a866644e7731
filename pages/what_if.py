"""Replay conversations under other settings."""

from dashboard.results.what_if import show_what_if
from dashboard.shell import researcher_page

researcher_page("What if", show_what_if)
