"""Where traffic comes from and goes: departures, routes and incidents."""
