"""Surprise's `knns`, with our classes."""

from surprise.prediction_algorithms.knns import *

from .._model.bases import AlgoBase, SymmetricAlgo
from ..knns import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore
