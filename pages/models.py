"""Regulation models and flows: read, try and add them."""

from dashboard.models import show_models
from dashboard.shell import researcher_page

researcher_page("Models", show_models)
