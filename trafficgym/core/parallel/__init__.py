"""Worker threads within one simulation."""
