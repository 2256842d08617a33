"""Ratings from a DataFrame whose columns are yet to be told apart."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._core.checks import shown
from .._data.cleaning import check_values
from .._data.columns import ratings_of_columns, row_name
from .._data.ratings import Ratings
from ._arguments import Arguments
from ._names import RATINGS, columns_named
from ._roles import Places, places_by_name, places_by_order, places_given
from ._shapes import filler_test
from ._text import BadFile

SAMPLE_ROWS = 200


def read_frame(frame: pd.DataFrame, given: Arguments) -> Ratings:
    if frame.empty:
        raise BadFile("it holds no ratings.")
    if given.layout == "lists":
        raise BadFile("layout='lists' is for text files. Use frame.explode on a column of lists.")
    if given.layout == "wide":
        frame, place = _long(frame, given.missing), {"user": 0, "item": 1, "rating": 2}
    else:
        frame = _with_index(frame, given)
        place = places_of(frame.columns, frame.head(SAMPLE_ROWS), given)
    columns = {role: frame.iloc[:, column] for role, column in place.items()}
    ratings = ratings_of_columns(**columns, time_format=given.time_format)
    check_values(ratings.values, lambda row: row_name(columns["user"], row))
    return ratings


def places_of(labels: Iterable[Any], head: pd.DataFrame, given: Arguments) -> Places:
    labels = list(labels)
    header = [str(label) for label in labels]

    def sample(place: int) -> list[str]:
        return [str(value) for value in head.iloc[:, place].dropna()]

    if given.columns is not None:
        return places_given(given.columns, header, len(header))
    if len(header) < 2:
        raise BadFile(f"it has one column, {shown(header[0])}, and at least two are needed.")
    if header != [str(place) for place in range(len(header))]:
        return places_by_name(header, RATINGS, sample)
    if len(header) > 4:
        raise BadFile(
            f'it has {len(header)} columns without names. Give columns=, or layout="wide" if it '
            "has a column for each item."
        )
    return places_by_order(len(header), RATINGS, sample)


def _with_index(frame: pd.DataFrame, given: Arguments) -> pd.DataFrame:
    """An index that holds users, items or times becomes columns, after the others."""
    asked = [column for column in (given.columns or {}).values() if isinstance(column, str)]
    levels = {
        name: frame.index.get_level_values(place)
        for place, name in enumerate(frame.index.names)
        if isinstance(name, str)
        and name not in frame.columns
        and (name in asked or columns_named([name], RATINGS))
    }
    return frame.assign(**levels) if levels else frame


def _long(frame: pd.DataFrame, missing: Any) -> pd.DataFrame:
    """The users are the index, or a first column that is named like them."""
    if "user" in columns_named([str(frame.columns[0])], RATINGS):
        frame = frame.set_index(frame.columns[0])
    cells, is_filler = frame.to_numpy(), filler_test(missing)
    rows, columns = np.nonzero(pd.notna(cells))
    values = pd.Series(cells[rows, columns])
    keep = ~values.isin([value for value in values.unique() if is_filler(str(value))]).to_numpy()
    users, items = frame.index[rows[keep]], frame.columns[columns[keep]]
    return pd.DataFrame({0: users, 1: items, 2: values.to_numpy()[keep]}, index=users)
