"""Surprise's `dump`, under our name."""

from surprise.dump import *
