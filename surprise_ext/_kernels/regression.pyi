import numpy as np

from .._core.rows import Rows

class Regressions:
    def __init__(
        self,
        users_of: Rows,
        weights: np.ndarray,
        table: np.ndarray,
        slots: np.ndarray,
        user_bits: np.ndarray,
        with_values: bool,
    ) -> None: ...
    def solve(self, neighbors: Rows, diagonal: np.ndarray) -> np.ndarray: ...
