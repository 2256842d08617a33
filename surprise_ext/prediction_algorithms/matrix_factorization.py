"""Surprise's `matrix_factorization`, under our name."""

from surprise.prediction_algorithms.matrix_factorization import *
