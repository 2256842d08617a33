"""Surprise's `co_clustering`, under our name."""

from surprise.prediction_algorithms.co_clustering import *
