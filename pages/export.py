"""Tables, JSON and replication bundles."""

from dashboard.results.export import show_export
from dashboard.shell import researcher_page

researcher_page("Export", show_export)
