"""Trajectories of one session or many."""

from dashboard.results.explore import show_explore
from dashboard.shell import researcher_page

researcher_page("Explore", show_explore)
