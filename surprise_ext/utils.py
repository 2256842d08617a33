"""Surprise's `utils`, under our name."""

from surprise.utils import *
