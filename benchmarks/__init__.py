"""Measurements and long checks. Run each as a module from the repository's root."""
