"""Right of way: requests, claims, gap acceptance, room beyond the junction, and gridlock."""
