"""Surprise's `co_clustering`, with our classes."""

from surprise.prediction_algorithms.co_clustering import *

from ..classic import CoClustering
