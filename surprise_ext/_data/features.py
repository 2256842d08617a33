"""Features of items or of users: from a frame, to a vector of length 1 for each id."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.lazy import pd
from .._core.rows import Rows, counts_of, grouped
from .._core.tuples import encode, look_up_ids
from .columns import as_frame
from .entries import LARGEST_RATING
from .ids import Ids, objects
from .names import EVENTS, columns_named, names_no_rating

FEW_FOUND = 0.5  # of the trainset's ids; with fewer, the ids probably do not match


def indexed_features(source: Any, kind: str) -> pd.DataFrame:
    """Return a copy of a frame, with the ids of this kind as its index."""
    frame = as_frame(source)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame()
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"features is a {type(frame).__name__}. Give a DataFrame with a row for each {kind}, "
            "or the path of a file."
        )
    if (column := _id_column(frame, kind)) is not None:
        frame = frame.set_index(frame.columns[column])
    if frame.empty or frame.index.nlevels > 1 or frame.index.hasnans:
        raise ValueError(
            f"features has the shape {frame.shape}, or rows without exactly one id. Give one "
            f"{kind} id and at least one feature in each row."
        )
    return frame.copy().rename_axis(kind)


def _id_column(frame: pd.DataFrame, kind: str) -> int | None:
    """Return the column of the ids, or None if the index holds them."""
    index, header = frame.index, [str(name) for name in frame.columns]
    if index.name is not None or (index.dtype.kind not in "iu" and index.nlevels == 1):
        return None
    fits = columns_named(header, {kind: (*EVENTS[kind][:2], "id")}).get(kind, [])
    # "artist" or "album" may be an item's id, or one of its features.
    fits = [
        column for column in fits if names_no_rating(header[column]) or header[column] == kind
    ] or fits
    if len(fits) == 1:
        return fits[0]
    if fits or isinstance(index, pd.RangeIndex):
        raise ValueError(
            f"The columns of features, {checks.shown(header)}, do not show which one is the {kind} "
            "id, and its index only counts the rows. Give features.set_index(the id's column)."
        )
    return None


def joined_features(earlier: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
    """Return both tables as one. An id that stands in the later one has only its features there."""
    if set(later.columns) - set(earlier.columns):
        raise ValueError(
            f"The new features have the columns {checks.shown(list(later.columns))}, and the "
            f"model's {checks.shown(list(earlier.columns))}. Give the same ones."
        )
    parts = [earlier[~earlier.index.isin(later.index)], later.reindex(columns=earlier.columns)]
    # An empty cell would turn a column of whole numbers into floats.
    return pd.concat(parts if _are_vectors(earlier) else [part.astype(object) for part in parts])


class Vectors(NamedTuple):
    """The features of each inner id. An id without any has zeros."""

    unscaled: Rows | np.ndarray  # categories with their weights, or dense vectors
    lengths: np.ndarray  # 1 in place of 0


def feature_vectors(table: pd.DataFrame, ids: Ids) -> Vectors:
    """Return the vectors of these ids, from a result of `indexed_features`."""
    code_of: dict[Any, int] = {}
    owners = encode(table.index.tolist(), code_of)
    place = look_up_ids(ids.raw.tolist(), code_of)  # -1 finds the last row, which is empty
    if _are_vectors(table):
        vectors = _dense(table, owners, len(code_of))[place]
        lengths = np.sqrt(np.einsum("ir,ir->i", vectors, vectors))
        return Vectors(vectors, np.where(lengths, lengths, 1))
    rows = _categories(table, owners, len(code_of)).take(place % (len(code_of) + 1))
    lengths = np.sqrt(rows.sums(rows.values**2))
    return Vectors(rows, np.where(lengths, lengths, 1))


def warn_if_few_are_found(table: pd.DataFrame, ids: Ids) -> None:
    described = table.index.unique().tolist()
    if (n_found := np.count_nonzero(ids.find(described) >= 0)) < FEW_FOUND * len(ids):
        hint = next(filter(None, map(ids.type_hint, described[:1000])), "")
        checks.warn(
            f"Only {n_found:,} of the trainset's {len(ids):,} {ids.kind}s are in features. Its ids "
            f"are such as {checks.shown(described[0])}, and the trainset's such as "
            f"{checks.shown(ids.raw[0])}. {hint or 'The usual cause is text against numbers.'}"
        )


def _holds_floats(column: pd.Series) -> bool:
    """Return whether its cells are floats, or lists of floats."""
    first: Any = next(iter(column.dropna()), None)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return isinstance(
        next(iter(first), None) if pd.api.types.is_list_like(first) else first, float | np.floating
    )


def _are_vectors(table: pd.DataFrame) -> bool:
    """Return whether every column holds floats. Floats beside categories are an error."""
    filled = [(name, column) for name, column in table.items() if column.notna().any()]
    floats = [name for name, column in filled if _holds_floats(column)]
    if 0 < len(floats) < len(filled):
        raise ValueError(
            f"features has floats, in {checks.shown(floats[0])}, beside categories. Bin them, as "
            f"in pd.qcut(frame[{floats[0]!r}], 10); or, if they are whole numbers, convert them "
            "with astype('Int64'). A frame of only floats is taken as vectors."
        )
    return bool(floats)


def _dense(table: pd.DataFrame, owners: np.ndarray, n_ids: int) -> np.ndarray:
    """Return the sum of each id's rows, and a last row of zeros."""
    table = table.dropna(axis=1, how="all")
    has_vector = table.notna().any(axis=1).to_numpy()
    try:
        values = np.column_stack(
            [np.array(column.tolist(), np.float64) for _, column in table[has_vector].items()]
        )
    except (TypeError, ValueError):
        values = np.array([[np.nan]])
    if not (np.abs(values) <= LARGEST_RATING).all():
        raise ValueError(
            "The vectors in features must be finite numbers, and of one length. Fill or remove "
            "incomplete ones."
        )
    vectors = np.zeros((n_ids + 1, values.shape[1]))
    np.add.at(vectors, owners[has_vector], values)
    return vectors


def _categories(table: pd.DataFrame, owners: np.ndarray, n_ids: int) -> Rows:
    """Return each id's (feature, ln(N / its number of ids)), and a last row that is empty."""
    holders, features, n_features = [], [], 0
    for _, column in table.items():
        cells = pd.Series(objects(column.tolist()), owners, object).explode().dropna()
        values = [cell.strip() if isinstance(cell, str) else cell for cell in cells.tolist()]
        code_of: dict[Any, int] = {"": 0}
        codes = encode(values, code_of)
        holders.append(cells.index.to_numpy()[codes > 0])
        features.append(codes[codes > 0] + n_features)
        n_features += len(code_of)
    holder, feature = np.concatenate(holders), np.concatenate(features)
    rows = grouped(holder, feature, np.ones(len(holder)), n_ids + 1, n_features).summed()
    weights = np.log(n_ids / counts_of(rows.indices, n_features)[rows.indices])
    return rows.with_values(weights).where(weights > 0)
