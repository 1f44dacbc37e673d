"""Makes networks and demand from a sketch or a seed."""
