"""Chat beside live charts."""

from dashboard.lab_view import show_lab
from dashboard.shell import researcher_page

researcher_page("Lab", show_lab)
