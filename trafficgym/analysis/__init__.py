"""Traffic science on recordings: detectors, diagrams and calibration."""

from trafficgym.analysis.calibration import Calibration, calibrate
from trafficgym.analysis.detectors import Corridor, loop_detector, section_detector
from trafficgym.analysis.diagrams import equilibrium, fundamental, speed_map, time_space

__all__ = [
    "Calibration",
    "Corridor",
    "calibrate",
    "equilibrium",
    "fundamental",
    "loop_detector",
    "section_detector",
    "speed_map",
    "time_space",
]
