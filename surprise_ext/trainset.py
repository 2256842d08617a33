"""Surprise's `trainset`, under our name."""

from surprise.trainset import *
