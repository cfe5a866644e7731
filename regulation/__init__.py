"""Regulation: detections to behaviours to prompt extensions."""

from regulation.catalogue import shipped_models
from regulation.definition import RegulationModel
from regulation.regulator import Regulation, Regulator, regulate

__all__ = ["Regulation", "RegulationModel", "Regulator", "regulate", "shipped_models"]
