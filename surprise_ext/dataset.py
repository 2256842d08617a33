"""Surprise's `dataset`, with our classes."""

from surprise.dataset import *

from ._data.dataset import Dataset
