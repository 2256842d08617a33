"""Surprise's `slope_one`, with our classes."""

from surprise.prediction_algorithms.slope_one import *

from ..classic import SlopeOne
