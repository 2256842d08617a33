from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from surprise import Prediction

def read_queries(
    testset: Iterable[Any], users: dict[Any, int], items: dict[Any, int]
) -> tuple[list[tuple[Any, Any, Any]], np.ndarray, np.ndarray]: ...
def build_predictions(
    queries: list[tuple[Any, Any, Any]],
    est: np.ndarray,
    actual_k: np.ndarray,
    rating_scale: tuple[float, float],
    predict_otherwise: Callable[[Any, Any, Any, int], Prediction],
) -> list[Prediction]: ...
