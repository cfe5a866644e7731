"""List, read and download sessions."""

from dashboard.sessions_view import show_sessions
from dashboard.shell import researcher_page

researcher_page("Sessions", show_sessions)
