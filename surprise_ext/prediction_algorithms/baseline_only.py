"""Surprise's `baseline_only`, under our name."""

from surprise.prediction_algorithms.baseline_only import *
