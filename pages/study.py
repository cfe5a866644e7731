"""Set up, preview and open a study."""

from dashboard.live.study_view import show_study
from dashboard.shell import researcher_page

researcher_page("Study", show_study)
