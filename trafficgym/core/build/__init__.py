"""Compiles a scenario into the flat arrays that kernels read."""
