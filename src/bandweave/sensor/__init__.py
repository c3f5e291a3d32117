"""Sensors: pattern, active area and response curves; calibration readers; presets."""

from bandweave.sensor.model import Sensor
from bandweave.sensor.sampling import mosaic

__all__ = ["Sensor", "mosaic"]
