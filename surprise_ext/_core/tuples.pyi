from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from surprise import Prediction

from .rows import Rows

def encode(values: list[Any], code_of: dict[Any, int]) -> np.ndarray: ...
def read_raw_ratings(
    raw_ratings: Iterable[Any], users: dict[Any, int], items: dict[Any, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[Any] | None]: ...
def flatten(lists: Iterable[Iterable[tuple[Any, Any]]], n_columns: int) -> Rows: ...
def read_queries(
    testset: Iterable[Any], users: dict[Any, int], items: dict[Any, int]
) -> tuple[list[tuple[Any, Any, Any]], np.ndarray, np.ndarray]: ...
def build_predictions(
    queries: list[tuple[Any, Any, Any]],
    est: np.ndarray,
    actual_k: np.ndarray,
    rating_scale: tuple[float, float],
    has_neighbors: bool,
    predict_otherwise: Callable[[Any, Any, Any, int], Prediction],
) -> list[Prediction]: ...
def types_in(values: list[Any]) -> set[type]: ...
def look_up_ids(raw_ids: list[Any], inner_of: dict[Any, int]) -> np.ndarray: ...
