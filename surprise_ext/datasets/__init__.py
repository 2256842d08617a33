"""Ratings files and the demo set, as Surprise Datasets."""

from ._load import load_demo, load_ratings

__all__ = ["load_demo", "load_ratings"]
