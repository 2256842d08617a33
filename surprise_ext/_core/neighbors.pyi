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
    def entries(self, first: int, pairs: Rows) -> np.ndarray: ...
    def at_least(self, first: int, stop: int, least: float, side: int) -> Rows: ...

class MatrixSource(Source):
    def __init__(self, sim: np.ndarray, first: int = 0) -> None: ...

class CallbackSource(Source):
    def __init__(self, get_row: Callable[[int], ArrayLike], n_x: int) -> None: ...

class BlockSource(Source):
    def __init__(self, get_block: Callable[[int], tuple[int, Rows]], n_x: int) -> None: ...

class Estimator:
    yr: Rows
    def __init__(
        self,
        yr: Rows,
        user_based: bool,
        mean: float = 0,
        bx: ArrayLike | None = None,
        by: ArrayLike | None = None,
        own_bx: ArrayLike | None = None,
        own_by: ArrayLike | None = None,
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
        min_ks: np.ndarray,
        dampings: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
    def terms(
        self, source: Source, xs: np.ndarray, ys: np.ndarray, k: int, damping: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...

class Products:
    def __init__(
        self, left: Rows, right: Rows, barred: Rows, allowed: np.ndarray, n: int
    ) -> None: ...
    def best(self) -> Rows: ...
    def best_with_factors(
        self, users: np.ndarray, items: np.ndarray, rough: np.ndarray, errors: np.ndarray
    ) -> Rows: ...

def nearest(source: Source, xs: ArrayLike, k: int, allowed: np.ndarray | None = None) -> Rows: ...
