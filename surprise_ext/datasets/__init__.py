"""Ratings, event logs and the demo set, as Surprise Datasets."""

from ._load import load_demo, load_events, load_ratings

__all__ = ["load_demo", "load_events", "load_ratings"]
