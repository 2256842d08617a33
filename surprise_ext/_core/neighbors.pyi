from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .rows import Rows

class Source:
    first: int
    stop: int
    n_x: int
    def row(self, xi: int) -> np.ndarray: ...
    def entry(self, xi: int, xj: int) -> float: ...

class MatrixSource(Source):
    def __init__(self, sim: np.ndarray, first: int = 0) -> None: ...

class CallbackSource(Source):
    def __init__(self, get_row: Callable[[int], ArrayLike], n_x: int) -> None: ...

class Estimator:
    yr: Rows
    def __init__(
        self,
        yr: Rows,
        user_based: bool,
        mean: float = 0,
        bx: ArrayLike | None = None,
        by: ArrayLike | None = None,
        sigmas: ArrayLike | None = None,
        flat: ArrayLike | None = None,
    ) -> None: ...
    def one(
        self, source: Source, x: int, y: int, k: int, min_k: int, damping: float
    ) -> tuple[float, int]: ...
    def many(
        self,
        source: Source,
        xs: np.ndarray,
        ys: np.ndarray,
        ks: np.ndarray,
        min_k: int,
        dampings: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]: ...
    def terms(
        self, source: Source, x: int, y: int, k: int, damping: float
    ) -> tuple[float, list[tuple[int, float, float, float]]]: ...

def nearest(source: Source, first: int, stop: int, k: int) -> Rows: ...
def best_products(left: Rows, right: Rows, rated: Rows, allowed: np.ndarray, n: int) -> Rows: ...
