from collections.abc import Callable
from typing import Any

import numpy as np
from surprise import Prediction, Trainset

def build_predictions(
    queries: list[tuple[Any, Any, Any]],
    est: np.ndarray,
    actual_k: np.ndarray,
    rating_scale: tuple[float, float],
    has_neighbors: bool,
    as_float64: bool,
    predict_otherwise: Callable[[Any, Any, Any, int], Prediction],
) -> list[Prediction]: ...

class Kernel:
    def one(self, u: int, i: int) -> float: ...

class FittedIds:
    def __init__(self, counts: np.ndarray, has_text: bool, has_others: bool) -> None: ...

class Shortcut:
    def __init__(
        self,
        trainset: Trainset,
        users: FittedIds,
        items: FittedIds,
        estimate: Callable[..., Any],
        kernel: Kernel,
        unknown_reason: str | None,
        as_float64: bool,
    ) -> None: ...

def predict(
    self: Any,
    uid: Any,
    iid: Any,
    r_ui: float | None = None,
    clip: bool = True,
    verbose: bool = False,
) -> Prediction: ...
