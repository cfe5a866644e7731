"""Configuration, sessions, studies, storage, export, analysis, simulation and the command line."""

from study.analysis.measures import dynamics
from study.errors import UserError
from study.lab import Lab

__all__ = ["Lab", "UserError", "dynamics"]
