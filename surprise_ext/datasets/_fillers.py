"""The cells that stand for "none": the usual words, and those that `missing` gives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import personal
from .._data.feedback import n_strays
from .._data.ids import Coded
from .._data.names import names_a_count
from .._data.records import Records
from .._data.schema import Schema
from ._questions import to_paste
from ._sample import Sample, is_number, to_float
from ._source import BadFile

# What databases, R, pandas and analytics tools write for a cell that is not there.
NOTHING = {None, "", "NULL", "null", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "\\N"}
NOTHING |= {"(not set)", "undefined", "<NA>", "NaT"}
GUESTS = {
    spelling
    for word in ("guest", "anonymous", "unknown", "(not set)", "(none)")
    for spelling in (word, word.upper(), word.title())
}
HEAVY_SHARE = 0.2  # of the rows; no real customer has as many,
LEAST_ROWS, LEAST_USERS = 500, 30  # in a log of this size
LEAST_ZEROS = 4  # fewer may be chance
USUAL_FILLER = 99


def filled_cells(sample: Sample, place: int) -> list[str]:
    return [cell for cell in sample.column(place) if cell not in NOTHING]


def _as_texts(missing: Any) -> set[str]:
    fillers = missing if isinstance(missing, list | tuple | set) else [missing]
    return {str(filler) for filler in fillers if filler is not None} - {""}


def filler_test(missing: Any) -> Callable[[str], bool]:
    """Return a test of whether a cell is empty or one of `missing`. 99 also matches 99.0."""
    texts = {"", *_as_texts(missing)}
    numbers = {to_float(text) for text in texts if is_number(text)}
    return lambda cell: (
        cell in texts or bool(numbers and is_number(cell) and to_float(cell) in numbers)
    )


def guest_names(schema: Schema) -> set[str]:
    """Return the usual words for a guest, unless missing="" says that nothing stands for none."""
    return GUESTS if schema.missing is None or _as_texts(schema.missing) else set()


def find_missing(columns: dict[str, Coded], schema: Schema, role: str) -> np.ndarray:
    """Return a mask of the rows that have one of `missing` in this role's column."""
    codes, cells = columns[role]
    fillers = _as_texts(schema.missing) if schema.layout != "wide" else set()
    if role != _role_of_numbers(schema):
        fillers = {filler for filler in fillers if not is_number(filler)}
    if not fillers:
        return np.zeros(len(codes), bool)
    if cells.raw.dtype != object:  # a frame's numbers, one for each row
        return np.isin(cells.raw, [to_float(text) for text in fillers if is_number(text)])[codes]
    is_filler = filler_test(fillers)
    return np.array([cell is not None and is_filler(str(cell)) for cell in cells.raw])[codes]


def _role_of_numbers(schema: Schema) -> str:
    """A number in `missing` serves one role, since the rating 0 says nothing about the item 0."""
    if schema.layout == "lists":
        return "item"
    return "rating" if "rating" in schema.places else "user"


def refuse_fillers(rows: Records) -> None:
    """Ask about a value that seems to stand for none, unless `missing` has settled it."""
    schema = rows.schema
    if schema.missing is not None:
        return
    if "rating" in schema.places:
        if schema.scale is None and not names_a_count(schema.rating_name):
            _refuse_filler_among_ratings(rows.values, is_sheet=schema.layout == "wide")
    elif schema.places and schema.layout == "long":
        _refuse_heavy_users(rows)


def _refuse_filler_among_ratings(values: np.ndarray, is_sheet: bool) -> None:
    is_usual, most_strays = values == USUAL_FILLER, 0 if is_sheet else n_strays(len(values))
    if is_sheet and len(values) > np.count_nonzero(values == 0) > max(len(values) / 2, LEAST_ZEROS):
        filler = 0
    elif most_strays < np.count_nonzero(is_usual) < len(values) and values[~is_usual].max() <= 20:
        filler = USUAL_FILLER
    else:
        return
    raise BadFile(
        f"{filler} looks like a filler for no rating. If so, give {to_paste(missing=filler)}; if "
        f"not, give {to_paste(missing='')}."
    )


def _refuse_heavy_users(rows: Records) -> None:
    if len(rows) < LEAST_ROWS or len(rows.users) < LEAST_USERS:
        return
    counts = np.bincount(rows.inner_users)
    heavy = np.flatnonzero(counts >= HEAVY_SHARE * len(rows))
    if len(heavy):
        users = [str(user) for user in rows.users.raw[heavy]]
        to_leave_out = to_paste(missing=users if users[1:] else users[0])
        if personal.is_hidden():
            to_leave_out = "--missing with the id, which this message shows in a terminal"
        raise BadFile(
            f"the user {' and the user '.join(map(personal.shown, users))} would have "
            f"{counts[heavy].sum() / len(rows):.0%} of the rows, as an id for all guests has, or a "
            f"bot. To leave them out, give {to_leave_out}; to keep them, {to_paste(missing='')}."
        )
