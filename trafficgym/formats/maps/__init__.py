"""Imports OpenStreetMap and OpenDRIVE maps."""
