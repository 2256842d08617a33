"""Surprise's algorithms without neighbours, with the same numbers and many times quicker."""

from ._averages import BaselineOnly, CoClustering, SlopeOne
from ._factors import NMF, SVD, SVDpp

__all__ = ["NMF", "SVD", "BaselineOnly", "CoClustering", "SVDpp", "SlopeOne"]

for _name in __all__:  # a saved model names its public class
    globals()[_name].__module__ = __name__
