"""Surprise's `builtin_datasets`, under our name."""

from surprise.builtin_datasets import *
