"""The search for cycles, splits and offsets. docs/optimising.md describes it."""
