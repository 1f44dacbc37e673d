"""The parts of `trafficgym.cityflow`."""
