"""Readers for CityFlow's configs, roadnets and flows."""
