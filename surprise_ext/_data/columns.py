"""Records from the columns of a DataFrame, or from a sparse matrix."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import is_frame, pa, pd, sparse
from .._core.rows import renumbered
from .._core.tuples import encode
from .ids import Coded, Ids, objects
from .records import Records, records_of_codes

FOR_GUESTS = "load_events (--events) leaves out such rows, and counts them."


def as_frame(source: Any) -> Any:
    """Return a table of Arrow or Polars as a DataFrame, and anything else as it is."""
    if hasattr(source, "columns") and hasattr(source, "to_arrow"):
        source = source.to_arrow()
    if is_frame(source) or not hasattr(source, "to_pandas"):
        return source
    if not isinstance(source, pa.Table | pa.RecordBatch):
        return source.to_pandas()

    table = source if isinstance(source, pa.Table) else pa.Table.from_batches([source])
    for place, field in enumerate(table.schema):
        # Polars numbers its categories without a sign, which pyarrow 14 cannot convert.
        if pa.types.is_dictionary(field.type) and pa.types.is_unsigned_integer(
            field.type.index_type
        ):
            signed = pa.dictionary(pa.int64(), field.type.value_type)
            table = table.set_column(place, field.name, table.column(place).cast(signed))
    return table.to_pandas(types_mapper=_keep_integers, date_as_object=False)


def _keep_integers(kind: Any) -> Any:
    """One null would turn a NumPy column of integers into floats."""
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None


def with_nested_columns(frame: pd.DataFrame, columns: Mapping[str, Any] | None) -> pd.DataFrame:
    """Add each column that the caller names by a path into dicts, such as "properties.sku"."""
    for name in (columns or {}).values():
        if isinstance(name, str) and name not in frame.columns:
            outer, _, path = name.partition(".")
            if outer in frame.columns:
                cells = [_follow(cell, path) for cell in frame[outer]]
                if any(cell is not None for cell in cells):
                    frame = frame.assign(**{name: pd.Series(cells, frame.index, object)})
    return frame


def _follow(cell: Any, path: str) -> Any:
    if not isinstance(cell, dict):
        return None
    if path in cell:
        return cell[path]
    key, _, rest = path.partition(".")
    return _follow(cell.get(key), rest)


def records_of_columns(user: pd.Series, item: pd.Series, rating: pd.Series) -> Records:
    """Ids keep their type. Nothing is shared with the columns."""
    return records_of_codes(coded_ids("user", user), coded_ids("item", item), _numbers(rating))


def coded_ids(kind: str, column: pd.Series) -> Coded:
    """`coded`, for a column in which every row must have an id."""
    if (missing := column.isna().to_numpy()).any():
        raise ValueError(
            f"In {row_name(column, int(missing.argmax()))}, the {kind} id is missing "
            f"({missing.sum():,} in all). Remove such rows, as frame.dropna() does."
        )
    return coded(kind, column)


def row_name(rows: pd.Series | pd.DataFrame, place: int) -> str:
    return f"row {checks.shown(rows.index[[place]].tolist()[0])}"


def cells_of(column: pd.Series) -> np.ndarray:
    """Return a column as objects, with None for an empty cell."""
    cells = column.to_numpy(object, copy=True)
    cells[column.isna().to_numpy()] = None
    return cells


def coded(role: str, column: pd.Series) -> Coded:
    """Return a column as codes in order of appearance, and their values. None is an empty cell."""
    try:
        if column.dtype == object or getattr(column.dtype, "storage", None) == "python":
            inner_of: dict[Any, int] = {}  # a dict, since pandas ends a text at its first NUL
            return encode(cells_of(column).tolist(), inner_of), Ids(role, inner_of)
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
    except (TypeError, NotImplementedError):
        raise ValueError(
            f"The {role} column, {checks.shown(column.name)}, holds lists or the like. Give one "
            "value in each row, as frame.explode does."
        ) from None
    values = objects(distinct.astype(object).tolist())
    values[distinct.isna()] = None
    return codes.astype(np.intc), Ids(role, values)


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


def records_of_matrix(matrix: Any) -> Records:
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
    users = inner_users, Ids("user", rows.astype(object))
    return records_of_codes(users, items, csr.data.astype(np.float64))


def _sorted_csr(matrix: Any) -> Any:
    """Return it by row and column. Unlike `tocsr`, this keeps an entry that stands twice."""
    if (csr := matrix.tocsr()).nnz == matrix.nnz and matrix.format != "csr":
        return csr.sorted_indices()
    entries = matrix.tocoo()
    order = np.lexsort((entries.col, entries.row))
    indptr = np.searchsorted(entries.row[order], np.arange(matrix.shape[0] + 1))
    return sparse.csr_array((entries.data[order], entries.col[order], indptr), matrix.shape)
