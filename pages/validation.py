"""Measure the detectors on labelled files."""

from dashboard.shell import researcher_page
from dashboard.validation_view import show_validation

researcher_page("Validation", show_validation)
