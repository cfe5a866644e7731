"""Compare conditions and check the study."""

from dashboard.results.analyse import show_analyse
from dashboard.shell import researcher_page

researcher_page("Analyse", show_analyse)
