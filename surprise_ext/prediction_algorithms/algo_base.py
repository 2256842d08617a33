"""Surprise's `algo_base`, with our classes."""

from surprise.prediction_algorithms.algo_base import *

from .._model.bases import AlgoBase
