"""Ratings as immutable arrays, and Surprise's Dataset and Trainset as views of them."""
