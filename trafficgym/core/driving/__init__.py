"""How vehicles move: car following, looking ahead and lane changes."""
