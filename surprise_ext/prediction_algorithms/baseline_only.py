"""Surprise's `baseline_only`, with our classes."""

from surprise.prediction_algorithms.baseline_only import *

from ..classic import BaselineOnly
