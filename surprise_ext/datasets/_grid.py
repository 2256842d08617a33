"""Finding out whether a block of text is a regular grid, which pandas can be trusted to split.

It would pad a short row, and guess at a stray quote.
"""

from typing import NamedTuple

import numpy as np

NEWLINE, QUOTE, SPACE = b'\n" '


class Grid(NamedTuple):
    width: int
    first_lines: np.ndarray  # of each row, from 0
    later_lines: np.ndarray  # those that go on with a quoted field
    quoted_columns: set[int]
    has_quoted_marks: bool  # a separator or a line break in quotes


def grid_of(data: bytes, mark: int) -> Grid | None:
    """None unless all rows but empty lines have one width, and the quotes are beyond doubt."""
    codes = np.frombuffer(data, np.uint8)  # it ends with a newline, which so also precedes it
    marks = np.flatnonzero((codes == mark) | (codes == NEWLINE))
    quotes = _field_quotes(codes, mark) if QUOTE in data else marks[:0]
    if quotes is None:
        return None
    is_newline, is_inside = codes[marks] == NEWLINE, np.zeros(len(marks), bool)
    if len(quotes):
        is_inside = np.searchsorted(quotes, marks) % 2 == 1
    newlines, goes_on = marks[is_newline], is_inside[is_newline]
    is_later = np.roll(goes_on, 1)
    first_lines = np.flatnonzero(~is_later & (codes[newlines - 1] != NEWLINE))

    ends = marks[~is_inside & ~(is_newline & (codes[marks - 1] == NEWLINE))]
    width, left_over = divmod(len(ends), len(first_lines))
    if left_over or (codes[ends[width - 1 :: width]] != NEWLINE).any():
        return None
    columns = np.flatnonzero(np.bincount(np.searchsorted(ends, quotes[::2]) % width))
    return Grid(width, first_lines, np.flatnonzero(is_later), set(columns), bool(is_inside.any()))


def _field_quotes(codes: np.ndarray, mark: int) -> np.ndarray | None:
    """The quotes that open and close fields, in turn. A quote within such a field is both."""
    quotes = np.flatnonzero(codes == QUOTE)
    before = codes[quotes - 1]
    starts_field = (before == mark) | (before == NEWLINE)
    if not (starts_field | (before == SPACE)).any():
        return quotes[:0]  # all are text, as in 7" single
    may_open = starts_field | (before == QUOTE) | ((before == SPACE) & (codes[quotes - 2] == mark))
    may_close = np.isin(codes[quotes + 1], [mark, NEWLINE, QUOTE])
    return (
        quotes if len(quotes) % 2 == 0 and may_open[::2].all() and may_close[1::2].all() else None
    )
