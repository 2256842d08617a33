"""Surprise's `model_selection` on arrays, with splits by time and measures for lists."""

from .search import GridSearchCV, RandomizedSearchCV
from .split import (
    KFold,
    LeaveLastOut,
    LeaveOneOut,
    PredefinedKFold,
    RepeatedKFold,
    ShuffleSplit,
    TimeSplit,
    train_test_split,
)
from .validation import cross_validate

__all__ = [
    "GridSearchCV",
    "KFold",
    "LeaveLastOut",
    "LeaveOneOut",
    "PredefinedKFold",
    "RandomizedSearchCV",
    "RepeatedKFold",
    "ShuffleSplit",
    "TimeSplit",
    "cross_validate",
    "train_test_split",
]
