"""The inverse of a positive definite matrix, on several threads.

LAPACK's own threads would let their number change the last digits. Here each thread takes fixed
bands of rows, so no result depends on how many there are.
"""

from __future__ import annotations

import numpy as np

from .._core.parallel import Workers, steps

BLOCK = 384  # rows that are eliminated together, by one matrix product


def invert_in_place(matrix: np.ndarray, workers: Workers) -> None:
    """Replace a symmetric matrix by its inverse; or by NaN, if it is not positive definite.

    This is Gauss-Jordan elimination by blocks, in the form that keeps the matrix symmetric. So only
    the lower triangle is worked on, and it ends as the inverse with its sign turned.
    """
    blocks = steps(len(matrix), BLOCK)
    try:
        for pivot in blocks:
            _eliminate(matrix, slice(*pivot), blocks[::-1], workers.quiet)  # the longest go first
    except np.linalg.LinAlgError:
        matrix[:] = np.nan
        return

    def finish(first: int, stop: int) -> None:
        matrix[first:stop, :stop] *= -1
        matrix[:first, first:stop] = matrix[first:stop, :first].T

    workers.quiet.run_bands(finish, blocks, "Inverse")


def _eliminate(
    matrix: np.ndarray, pivot: slice, bands: list[tuple[int, int]], workers: Workers
) -> None:
    """With P as the inverse of the pivot's block and C as its columns, subtract C P C'."""
    root = np.linalg.inv(np.linalg.cholesky(matrix[pivot, pivot]))
    inverse = root.T @ root
    columns = np.vstack([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])

    def work(first: int, stop: int) -> None:
        if first == pivot.start:
            matrix[pivot, : pivot.start] = inverse @ columns[: pivot.start].T
            matrix[pivot, pivot] = -inverse
            return
        scaled = columns[first:stop] @ inverse
        matrix[first:stop, :stop] -= scaled @ columns[:stop].T
        if first > pivot.start:
            matrix[first:stop, pivot] = scaled

    workers.run_bands(work, bands, "Inverse")
