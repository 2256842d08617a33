"""Fast, exact k-NN for Surprise, with similarity measures for sparse data."""

from .knns import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore

__all__ = ["KNNBaseline", "KNNBasic", "KNNWithMeans", "KNNWithZScore"]
