"""A model that runs on this computer."""
