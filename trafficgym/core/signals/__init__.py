"""Signal timing and detectors. Neither reads a vehicle, so another simulator can feed them."""
