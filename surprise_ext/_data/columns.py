"""Ratings from the columns of a DataFrame, or from a sparse matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import pd, sparse
from .._core.rows import renumbered
from .._core.tuples import encode
from .ids import Coded, Ids, objects
from .ratings import Ratings, ratings_of_codes
from .times import TimeColumn, Times

FOR_GUESTS = "load_events (--events) leaves out the rows of guests, and counts them."
ANY_SCALE = (-np.inf, np.inf)


def ratings_of_columns(
    user: pd.Series,
    item: pd.Series,
    rating: pd.Series | None = None,
    time: pd.Series | None = None,
    *,
    scale: Any = ANY_SCALE,
    time_format: str | None = None,
) -> Ratings:
    """Ids keep their type. Without ratings, each is 1. Nothing is shared with the columns."""
    users, items = coded_ids("user", user), coded_ids("item", item)
    values = np.ones(len(user)) if rating is None else _numbers(rating)
    stamps = None
    if time is not None:
        is_plain = isinstance(time.dtype, np.dtype)
        given = time.to_numpy() if is_plain else time.array
        stamps = Times(TimeColumn(given.copy(), time_format))
    return ratings_of_codes(users, items, values, scale, stamps)


def row_name(column: pd.Series, place: int) -> str:
    return f"row {checks.shown(column.index[[place]].tolist()[0])}"


def coded_ids(kind: str, column: pd.Series) -> tuple[np.ndarray, Ids]:
    """Return a column as inner ids in order of appearance, and their Ids."""
    if (missing := column.isna().to_numpy()).any():
        raise ValueError(
            f"In {row_name(column, int(missing.argmax()))}, the {kind} id is missing "
            f"({missing.sum():,} in all). Remove such rows, as frame.dropna() does."
            + f" {FOR_GUESTS}"
            * (kind == "user")
        )
    try:
        return _factorized(kind, column)
    except (TypeError, NotImplementedError):
        raise ValueError(
            f"The {kind} column, {checks.shown(column.name)}, holds lists or the like. Give one id "
            "in each row, as frame.explode does."
        ) from None


def _factorized(kind: str, column: pd.Series) -> Coded:
    if column.dtype == object or getattr(column.dtype, "storage", None) == "python":
        inner_of: dict[Any, int] = {}  # a dict, since pandas ends a text at its first NUL
        return encode(column.tolist(), inner_of), Ids(kind, inner_of)
    codes, distinct = pd.factorize(column)
    return codes.astype(np.intc), Ids(kind, objects(distinct.tolist()))


def _numbers(column: pd.Series) -> np.ndarray:
    """Return a column of ratings as floats."""
    if column.dtype.kind in "Mmc":
        raise ValueError(f"The ratings, {column.name!r}, are {column.dtype}. Give real numbers.")
    try:
        return column.to_numpy(np.float64, copy=True, na_value=np.nan)
    except (TypeError, ValueError):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
    if (bad := (numbers.isna() & column.notna()).to_numpy()).any():
        place = int(bad.argmax())
        raise ValueError(
            f"In {row_name(column, place)}, the rating {checks.shown(column.iloc[place])} is not "
            "a number. Correct or remove the row."
        )
    return numbers.to_numpy(np.float64, copy=True)


def ratings_of_matrix(matrix: Any) -> Ratings:
    """Users by items. Every stored entry is a rating, and ids are row and column numbers."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"The matrix has shape {matrix.shape} and dtype {matrix.dtype}. Give real numbers, "
            "with a row for each user and a column for each item."
        )
    if hasattr(matrix, "check_format"):
        matrix = matrix.copy()
        matrix.check_format()  # SciPy's own loops trust the indices
    if matrix.format == "bsr":  # its blocks are padded with zeros
        matrix = matrix.tocsr()
        matrix.eliminate_zeros()
    csr = matrix if matrix.format == "csr" and matrix.has_sorted_indices else _sorted_csr(matrix)
    counts = np.diff(csr.indptr)
    rows = np.flatnonzero(counts)
    inner_users = np.repeat(np.arange(len(rows), dtype=np.intc), counts[rows])
    if csr.shape[1] <= max(csr.nnz, 2**20):
        inner_items, columns = renumbered(csr.indices, csr.shape[1])
    else:  # column numbers that are hashes, say
        inner_items, columns = pd.factorize(csr.indices)
    items = inner_items.astype(np.intc, copy=False), Ids("item", columns.astype(object))
    return ratings_of_codes(
        (inner_users, Ids("user", rows.astype(object))),
        items,
        csr.data.astype(np.float64, copy=False),
        ANY_SCALE,
    )


def _sorted_csr(matrix: Any) -> Any:
    """Return it by row and column. Unlike `tocsr`, this keeps an entry that stands twice."""
    if (csr := matrix.tocsr()).nnz == matrix.nnz and matrix.format != "csr":
        return csr.sorted_indices()
    entries = matrix.tocoo()
    order = np.lexsort((entries.col, entries.row))
    indptr = np.searchsorted(entries.row[order], np.arange(matrix.shape[0] + 1))
    return sparse.csr_array((entries.data[order], entries.col[order], indptr), matrix.shape)
