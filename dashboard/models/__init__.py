"""The Models page."""

from dashboard.models.view import show_models

__all__ = ["show_models"]
