"""Surprise's `predictions`, under our name."""

from surprise.prediction_algorithms.predictions import *
