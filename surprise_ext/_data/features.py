"""Features of items or of users: from their table, to a vector of length 1 for each id."""

from __future__ import annotations

import re
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.lazy import pd
from .._core.rows import Rows, counts_of, grouped
from .._core.tuples import encode, look_up_ids
from .entries import LARGEST_RATING
from .feature_kinds import MARKS, TENTHS, VECTOR, WORDS, fold_case, words_in
from .ids import Ids, id_as_text, objects

_WRITTEN_FLOAT = re.compile(r"(?<=[0-9])\.0$")


class Vectors(NamedTuple):
    """The features of each inner id. An id without any has zeros."""

    unscaled: Rows | np.ndarray  # categories with their weights, or dense vectors
    lengths: np.ndarray  # 1 in place of 0


def feature_vectors(table: pd.DataFrame, ids: Ids) -> Vectors:
    """Return the vectors of these ids, from a result of `feature_table`."""
    code_of: dict[Any, int] = {}
    owners = encode(table.index.tolist(), code_of)
    place = look_up_ids(ids.raw.tolist(), code_of)  # -1 finds the last row, which is empty
    if VECTOR in table.attrs["kinds"].values():
        vectors = _dense(table, owners, len(code_of))[place]
        lengths = np.sqrt(np.einsum("ir,ir->i", vectors, vectors))
        return Vectors(vectors, np.where(lengths, lengths, 1))
    rows = _categories(table, owners, len(code_of)).take(place % (len(code_of) + 1))
    lengths = np.sqrt(rows.sums(rows.values**2))
    return Vectors(rows, np.where(lengths, lengths, 1))


def check_vectors(table: pd.DataFrame) -> None:
    """Refuse a saved table of embeddings that are not finite, or not of one length."""
    if VECTOR not in table.attrs["kinds"].values():
        return
    has_vector = table.notna().any(axis=1).to_numpy()
    if has_vector.any():  # all such items may have been deleted
        _as_matrix(table[has_vector])


def _dense(table: pd.DataFrame, owners: np.ndarray, n_ids: int) -> np.ndarray:
    """Return the sum of each id's rows, and a last row of zeros."""
    has_vector = table.notna().any(axis=1).to_numpy()
    values = _as_matrix(table[has_vector])
    vectors = np.zeros((n_ids + 1, values.shape[1]))
    np.add.at(vectors, owners[has_vector], values)
    return vectors


def _as_matrix(table: pd.DataFrame) -> np.ndarray:
    """Return the vectors of a table in which every row has one."""
    table = table.dropna(axis=1, how="all")
    try:
        values = np.column_stack([_as_floats(column) for _, column in table.items()])
    except (TypeError, ValueError):
        values = np.array([[np.nan]])
    if not (np.abs(values) <= LARGEST_RATING).all():
        raise ValueError(
            "The vectors in features must be finite numbers, and of one length. Fill or remove "
            "incomplete ones."
        )
    return values


def _as_floats(column: pd.Series) -> np.ndarray:
    """Return a column of numbers as a vector, and one of lists as a matrix."""
    return np.asarray(column.tolist() if column.dtype == object else column, np.float64)


def _categories(table: pd.DataFrame, owners: np.ndarray, n_ids: int) -> Rows:
    """Return each id's (feature, ln(N / its number of ids)), and a last row that is empty."""
    holders, features, n_features = [], [], 0
    for name, column in table.items():
        kind = table.attrs["kinds"][name]
        cells = pd.Series(objects(column.tolist()), owners)
        if kind in MARKS and not table.attrs.get("split"):
            cells = cells.map(partial(_split, mark=MARKS[kind]))
        cells = _values(cells, kind)
        code_of: dict[Any, int] = {"": 0}
        codes = encode(cells.tolist(), code_of)
        holders.append(cells.index.to_numpy()[codes > 0])
        features.append(codes[codes > 0] + n_features)
        n_features += len(code_of)
    holder, feature = np.concatenate(holders), np.concatenate(features)
    rows = grouped(holder, feature, np.ones(len(holder)), n_ids + 1, n_features).summed()
    weights = np.log(n_ids / counts_of(rows.indices, n_features)[rows.indices])
    return rows.with_values(weights).where(weights > 0)


def _split(cell: Any, mark: str) -> Any:
    return cell.split(mark) if isinstance(cell, str) else cell


def _values(cells: pd.Series, kind: str) -> pd.Series:
    """Return one column's features, each under the number of its id."""
    cells = cells.dropna()
    if kind == TENTHS:
        numbers = cells.astype(float)
        numbers = numbers[~numbers.reset_index().duplicated().to_numpy()]
        return (10 * (numbers.rank() - 0.5) // len(numbers)).astype(int)
    if kind == WORDS:
        return cells.map(words_in).explode().dropna()
    # As text, 7 from a frame and "7" or "7.0" from a later file are one category.
    texts = cells.explode().dropna().map(id_as_text)
    categories = {text: _WRITTEN_FLOAT.sub("", text.strip()) for text in set(texts.tolist())}
    if kind in MARKS:
        categories = {text: fold_case(category) for text, category in categories.items()}
    return texts.map(categories.__getitem__)
