"""A simulated participant against several conditions."""

from dashboard.compare import show_compare
from dashboard.shell import researcher_page

researcher_page("Compare", show_compare)
