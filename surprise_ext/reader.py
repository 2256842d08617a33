"""Surprise's `reader`, under our name."""

from surprise.reader import *
