"""Writes any scenario as SUMO files. SUMO need not be installed."""
