"""Surprise's `prediction_algorithms`, with our classes."""

from surprise.prediction_algorithms import *

from . import algo_base, baseline_only, co_clustering, knns, matrix_factorization
from . import optimize_baselines, predictions, random_pred, slope_one
from ..classic import NMF, SVD, BaselineOnly, CoClustering, SlopeOne, SVDpp
from .algo_base import AlgoBase
from .knns import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore
