"""Surprise's `optimize_baselines`, under our name."""

from surprise.prediction_algorithms.optimize_baselines import *
