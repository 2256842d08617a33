"""Singular vectors of normalised counts, which link items that never stood together."""

from __future__ import annotations

import numpy as np

from .._core import memory
from .._core.lazy import sparse
from .._core.parallel import Workers, one_blas_thread, steps
from .._core.rows import Rows

BYTES_PER_ENTRY = 16  # of the vectors, with the copies that are rotated and scaled
LARGEST_EXACT = 1000  # users or items; an eigendecomposition of this size takes a moment
OVERSAMPLES, POWER_ITERATIONS = 10, 4
# Bands have fixed sizes, so that the number of threads changes no digit.
COLUMNS_AT_ONCE, ROWS_AT_ONCE = 64, 4096
NEGLIGIBLE = 1e-6  # of the largest eigenvalue; the vectors below it are round-off


def singular_vectors(users_of: Rows, rank: int, seed: int, workers: Workers) -> np.ndarray:
    """Return the right singular vectors of diag(n_u^-1/2) X diag(n_i^-1/2), as in GF-CF.

    Each item has a float32 row. There are fewer than `rank` columns if X has no more.
    """
    n_items, n_users = users_of.n_rows, users_of.n_columns
    rank = min(rank, n_items, n_users)
    if not rank:
        return np.zeros((n_items, 0), np.float32)
    memory.require(
        BYTES_PER_ENTRY * n_items * rank, f"rank={rank} on {n_items:,} items", "Lower the rank."
    )
    user_counts = np.bincount(users_of.indices, minlength=n_users)
    values = (users_of.spread(users_of.counts) * user_counts[users_of.indices]) ** -0.5
    by_item = sparse.csr_array(
        (values, users_of.indices, users_of.indptr), (n_items, n_users), copy=True
    )
    return _leading(by_item, rank, seed, workers)


def factors(counts: Rows, rank: int, seed: int, workers: Workers) -> np.ndarray:
    """Return, side by side, two factors whose product is near each row's shares of the counts."""
    shape = counts.n_rows, counts.n_columns
    matrix = sparse.csr_array((counts.values, counts.indices, counts.indptr), shape, copy=True)
    from_roots, to_roots = (np.sqrt(matrix.sum(axis) + 1) for axis in (1, 0))
    matrix.data /= counts.spread(from_roots) * to_roots[counts.indices]
    # With nearly as many factors as items, they would only repeat the counts.
    vectors = _leading(matrix.T.tocsr(), min(rank, shape[0] // 4 + 1), seed, workers)
    parts = matrix @ vectors / from_roots[:, None], vectors * to_roots[:, None]
    return np.hstack(parts, dtype=np.float32)


def column_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return left.T @ right.

    The result starts as zeros. Where both sides are one float32 array, OpenBLAS 0.3.31 on newer
    Arm chips keeps any NaN that was in that memory before.
    """
    return np.matmul(left.T, right, np.zeros((left.shape[1], right.shape[1]), left.dtype))


def _leading(by_item: sparse.csr_array, rank: int, seed: int, workers: Workers) -> np.ndarray:
    """Return the leading left singular vectors."""
    with one_blas_thread:
        if min(by_item.shape) <= max(LARGEST_EXACT, 2 * rank):
            vectors = _exact(by_item, rank)
        else:
            vectors = _randomised(by_item.astype(np.float32), rank, seed, workers.quiet)
    return np.ascontiguousarray(vectors, np.float32)


def _eigen(symmetric: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues that are not negligible, and their vectors."""
    values, vectors = np.linalg.eigh(symmetric)
    keep = np.flatnonzero(values > NEGLIGIBLE * values[-1])[::-1][:most]
    return values[keep], vectors[:, keep]


def _orthonormaliser(products: np.ndarray) -> np.ndarray:
    """Return the matrix that makes orthonormal the columns which have these inner products.

    Cholesky's factor is many times quicker, but only eigenvectors can drop dependent columns.
    """
    from scipy.linalg import lapack

    upper, has_failed = lapack.dpotrf(products)
    if not has_failed:
        inverse_condition, _ = lapack.dpocon(upper, np.linalg.norm(products, 1))
        if inverse_condition > NEGLIGIBLE:
            return lapack.dtrtri(upper)[0]
    lengths, axes = _eigen(products, len(products))
    return axes / np.sqrt(lengths)


def _exact(by_item: sparse.csr_array, rank: int) -> np.ndarray:
    if by_item.shape[0] <= by_item.shape[1]:
        return _eigen((by_item @ by_item.T).toarray(), rank)[1]
    values, of_users = _eigen((by_item.T @ by_item).toarray(), rank)
    return by_item @ (of_users / np.sqrt(values))


def _randomised(by_item: sparse.csr_array, rank: int, seed: int, workers: Workers) -> np.ndarray:
    """Subspace iteration (Halko et al. 2011). No array is users by rank in size."""
    by_user, bands = by_item.T.tocsr(), steps(by_item.shape[0], ROWS_AT_ONCE)

    def multiplied(basis: np.ndarray) -> np.ndarray:
        result = np.empty_like(basis)

        def work(first: int, stop: int) -> None:
            result[:, first:stop] = by_item @ (by_user @ basis[:, first:stop])

        workers.run_bands(work, steps(basis.shape[1], COLUMNS_AT_ONCE), "Vectors")
        return result

    def inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        parts = workers.run_bands(
            lambda a, b: column_products(left[a:b], right[a:b]), bands, "Vectors"
        )
        return sum(parts, np.zeros(parts[0].shape))

    def rotated(basis: np.ndarray, by: np.ndarray) -> np.ndarray:
        result, by = np.empty((len(basis), by.shape[1]), np.float32), by.astype(np.float32)
        workers.run_bands(lambda a, b: np.matmul(basis[a:b], by, result[a:b]), bands, "Vectors")
        return result

    shape = by_item.shape[0], rank + OVERSAMPLES
    basis = np.random.default_rng(seed).standard_normal(shape, np.float32)
    for _ in range(POWER_ITERATIONS + 1):
        basis = multiplied(basis)
        basis /= np.sqrt(np.einsum("ir,ir->r", basis, basis))  # so that a weak one is not dropped
        basis = rotated(basis, _orthonormaliser(inner(basis, basis)))
    return rotated(basis, _eigen(inner(basis, multiplied(basis)), rank)[1])
