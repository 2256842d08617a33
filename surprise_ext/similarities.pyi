from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ._core.neighbors import Source
from ._core.rows import Rows

def ratio_sparse(
    n_x: int,
    yr: Mapping[Any, Iterable[tuple[int, float]]],
    min_support: int,
    rating_scale: tuple[float, float] | None = None,
    overlap_weight: float = 0.5,
) -> np.ndarray: ...

# Every other measure: f(n_x, yr, min_support, rating_scale=None).
def __getattr__(name: str) -> Callable[..., np.ndarray]: ...

# The rest is for the package's own use.

class Kernel:
    counts: np.ndarray
    co_ratings: np.ndarray
    add_cost: float
    finish_cost: float
    def __init__(self, xr: Rows) -> None: ...

class PairLoop(Source):
    def __init__(
        self, kernel: Kernel, min_support: float, shrinkage: float, significance: float
    ) -> None: ...
    def fill(self, sim: np.ndarray, first: int, stop: int) -> None: ...

class BinaryCosine(Kernel): ...
class Dice(Kernel): ...
class Jaccard(Kernel): ...
class LogLikelihood(Kernel): ...
class Msd(Kernel): ...
class One(Kernel): ...
class Pearson(Kernel): ...
class Tmj(Kernel): ...
class WholeCosine(Kernel): ...

class Bcf(Kernel):
    def __init__(self, xr: Rows, dense: np.ndarray, sparse: Rows) -> None: ...

class CjacMd(Kernel):
    def __init__(self, xr: Rows, histograms: Rows) -> None: ...

class Cosine(Kernel):
    def __init__(self, xr: Rows, noise: float = 0, stock: bool = False) -> None: ...

class Jmsd(Kernel):
    def __init__(self, xr: Rows, width: float) -> None: ...

class Nhsm(Kernel):
    def __init__(
        self,
        xr: Rows,
        levels: np.ndarray,
        y_means: np.ndarray,
        mid: float,
        width: float,
        means: np.ndarray,
        sds: np.ndarray,
    ) -> None: ...

class Pip(Kernel):
    def __init__(
        self, xr: Rows, levels: np.ndarray, y_means: np.ndarray, mid: float, width: float
    ) -> None: ...

class Ratio(Kernel):
    def __init__(
        self, xr: Rows, histograms: Rows, levels: np.ndarray, overlap_weight: float
    ) -> None: ...

class WeightedPearson(Kernel):
    def __init__(self, xr: Rows, weights: np.ndarray) -> None: ...
