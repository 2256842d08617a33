"""Surprise's `matrix_factorization`, with our classes."""

from surprise.prediction_algorithms.matrix_factorization import *

from ..classic import NMF, SVD, SVDpp
