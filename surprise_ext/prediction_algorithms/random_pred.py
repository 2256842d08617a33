"""Surprise's `random_pred`, under our name."""

from surprise.prediction_algorithms.random_pred import *
