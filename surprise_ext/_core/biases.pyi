import numpy as np

from .rows import Rows

def refit_biases(rows: Rows, mean: float, column_biases: np.ndarray, reg: float) -> np.ndarray: ...
def sgd_epoch(
    ur: Rows, mean: float, bu: np.ndarray, bi: np.ndarray, rate: float, reg: float
) -> None: ...
def sums_near_in_time(
    times: Rows, residuals: np.ndarray, rows: np.ndarray, moments: np.ndarray, tau: float
) -> tuple[np.ndarray, np.ndarray]: ...
