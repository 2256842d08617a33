"""Ratings files and the demo set, as Surprise Datasets."""

from ._demo import load_demo
from ._ratings import load_ratings

__all__ = ["load_demo", "load_ratings"]
