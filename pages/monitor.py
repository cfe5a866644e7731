"""Watch a running study."""

from dashboard.live.monitor import show_monitor
from dashboard.shell import researcher_page

researcher_page("Monitor", show_monitor)
