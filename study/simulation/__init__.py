"""Simulated participants: personas and scripts that take the same path as a person."""

from study.simulation.personas import Persona, load_personas
from study.simulation.plan import Plan, make_plan
from study.simulation.runs import Run, latest_run, start_run, stored_runs

__all__ = ["Persona", "Plan", "Run", "latest_run", "load_personas", "make_plan", "start_run", "stored_runs"]
