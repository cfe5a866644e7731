"""The Compare page."""

from dashboard.compare.view import show_compare

__all__ = ["show_compare"]
