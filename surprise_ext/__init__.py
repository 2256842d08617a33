"""Fast, exact k-NN for Surprise, with similarity measures for sparse data."""

from . import datasets, evaluation, similarities
from .auto import KNNAuto
from .datasets import load_ratings
from .knns import KNNBaseline, KNNBasic, KNNWithMeans, KNNWithZScore

__version__ = "0.1.0"

__all__ = [
    "KNNAuto",
    "KNNBaseline",
    "KNNBasic",
    "KNNWithMeans",
    "KNNWithZScore",
    "datasets",
    "evaluation",
    "load_ratings",
    "similarities",
]
