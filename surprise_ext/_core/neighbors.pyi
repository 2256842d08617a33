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

class WeightedSource(Source):
    def __init__(self, values: Source, weights: Source) -> None: ...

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

class FeatureSource(Source):
    def __init__(
        self,
        features: Rows,
        boosts: ArrayLike,
        k: int = 0,
        holders: Rows | None = None,
        classes: Rows | None = None,
        members: Rows | None = None,
    ) -> None: ...

class Lists:
    def __init__(
        self,
        n_lists: int,
        n_columns: int,
        n: int,
        allowed: np.ndarray | None = None,
        only: Rows | None = None,
        barred: Rows | None = None,
        listed: Rows | None = None,
        groups: np.ndarray | None = None,
        cap: int = 0,
    ) -> None: ...
    def nearest(
        self, source: Source, xs: ArrayLike, support: Source | None = None, min_support: float = 0
    ) -> Rows: ...
    def in_order(self, order: ArrayLike) -> Rows: ...
    def candidates(self) -> Rows: ...
    def best_entries(self, scores: Rows, only_positive: bool = False) -> Rows: ...
    def best_of_matrix(self, scores: np.ndarray) -> Rows: ...

class Products:
    def __init__(self, left: Rows, right: Rows, n_full: int = 0) -> None: ...
    def at(self, wanted: Rows) -> np.ndarray: ...
    def best(self, lists: Lists) -> Rows: ...
    def best_with_factors(
        self,
        lists: Lists,
        users: np.ndarray,
        items: np.ndarray,
        rough: np.ndarray,
        errors: np.ndarray,
        noise: np.ndarray,
    ) -> Rows: ...

def weighted_sums(weights: Rows, vectors: np.ndarray) -> np.ndarray: ...
def partial_dots(
    users: np.ndarray, items: np.ndarray, wanted: Rows, ranks: ArrayLike
) -> np.ndarray: ...
