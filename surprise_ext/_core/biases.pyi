import numpy as np

from .rows import Rows

def refit_biases(rows: Rows, mean: float, column_biases: np.ndarray, reg: float) -> np.ndarray: ...
def sgd_epoch(
    ur: Rows, mean: float, bu: np.ndarray, bi: np.ndarray, rate: float, reg: float
) -> None: ...
