"""Edit the agent's settings."""

from dashboard.settings_view import show_settings
from dashboard.shell import researcher_page

researcher_page("Settings", show_settings)
