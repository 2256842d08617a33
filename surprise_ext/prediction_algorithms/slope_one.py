"""Surprise's `slope_one`, under our name."""

from surprise.prediction_algorithms.slope_one import *
