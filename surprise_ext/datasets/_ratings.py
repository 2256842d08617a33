"""`load_ratings`, and the titles that go with a ratings file."""

import os
from collections.abc import Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np
import pandas as pd
from surprise import Dataset, Reader

from .._core import checks
from .._core.memory import collector_paused
from .._core.ratings import (
    RATING_RULE,
    mean_of_repeats,
    unusable,
    warn_if_off_scale,
    warn_of_repeats,
)
from ._dataset import dataset_of
from ._names import RATINGS, TITLES
from ._numbers import EARLIEST_UNIX_TIME, parse_numbers
from ._table import Table, open_table
from ._text import BadFile, argument


def load_ratings(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str | int] | None = None,
    sep: str | None = None,
    rating_scale: tuple[float, float] | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Dataset:
    """Read a ratings file, which may be gzipped. Ids stay text.

    The separator, the header and the scale are worked out from the file. Where they are
    unclear, the error says which of these to give.

    Args:
        columns: The user, item and rating columns, by name or by position from 0. With only
            two, every rating is 1.
        sep: The separator. A space stands for any run of spaces and tabs.
        rating_scale: (lowest, highest). By default the ratings' range; (0, 1) if all are 1.
        decimal: "." or ",". The other mark may then group thousands.
        encoding: Of the text.
    """
    _check_arguments(columns, sep, decimal)
    scale = None if rating_scale is None else checks.scale("rating_scale", rating_scale)

    with collector_paused(), open_table(path, RATINGS, encoding, sep, columns) as table:
        (us, _), (its, items) = table.ids("user"), table.ids("item")
        _refuse_second_header(table)
        ratings = _ratings(table, decimal, scale) if "rating" in table.codes else np.ones(len(us))
        if scale is None:
            scale = (0, 1) if np.all(ratings == 1) else (ratings.min().item(), ratings.max().item())
        warn_if_off_scale(ratings, scale)

        keep, ratings = mean_of_repeats(us * len(items) + its, ratings)
        if not keep.all():
            warn_of_repeats(np.count_nonzero(~keep))
        times = compress(table.times, keep.tolist()) if table.times else repeat(None)
        ids = table.column("user", keep), table.column("item", keep)
        codes, levels = pd.factorize(ratings)  # so that equal ratings share one float object
        raw_ratings = list(zip(*ids, levels.astype(object)[codes].tolist(), times, strict=False))
        del ids, times, table  # or the collector would walk them
    return dataset_of(raw_ratings, Reader(rating_scale=scale))


def load_titles(path: str | os.PathLike[str], encoding: str) -> dict[str, str]:
    """The title of each item id, from a file with those two columns among others."""
    with open_table(path, TITLES, encoding) as table:
        its, items = table.ids("item")
    return dict(zip(items[its], table.column("title"), strict=True))


def _check_arguments(columns: Any, sep: Any, decimal: Any) -> None:
    if columns is not None and not (isinstance(columns, list | tuple) and len(columns) in (2, 3)):
        raise ValueError(
            f"columns={columns!r} is not valid: give the user, item and rating columns, such as "
            "('userId', 'movieId', 'rating') or (0, 1, 2)."
        )
    if sep is not None and not (isinstance(sep, str) and sep and set(sep).isdisjoint('"\r\n')):
        raise ValueError(f"sep={sep!r} is not valid: give the text between fields, such as ';'.")
    if decimal is not None:
        checks.choice("decimal", decimal, [".", ","])


def _refuse_second_header(table: Table) -> None:
    header, place = table.layout.header, table.layout.place
    if header:
        as_user, as_item = (
            (table.texts[role] == header[place[role]])[table.codes[role]]
            for role in ("user", "item")
        )
        again = as_user & as_item
        if again.any():
            raise BadFile(f"line {table.lines[again.argmax()]} repeats the header. Remove it.")


def _ratings(table: Table, decimal: str | None, scale: tuple[float, float] | None) -> np.ndarray:
    codes, texts = table.codes["rating"], table.texts["rating"]
    values = parse_numbers(
        texts.tolist(), decimal, table.layout.sep, lambda code: table.line_of(codes, code)
    )

    def refuse(bad: np.ndarray, cause: str) -> BadFile:
        code = int(bad.argmax())
        return BadFile(f"line {table.line_of(codes, code)}: the rating {texts[code]!r} {cause}")

    if unusable(values).any():
        raise refuse(unusable(values), f"cannot be used: {RATING_RULE}. Correct the line.")
    like_times = values >= EARLIEST_UNIX_TIME
    if like_times[codes].mean() >= 0.5 and (scale is None or scale[1] < EARLIEST_UNIX_TIME):
        raise refuse(
            like_times,
            f"looks like a Unix timestamp, as the column does. Give {argument('columns')} with the "
            "user, item and rating columns, or only the first two for data without ratings. If "
            f"these are ratings, give {argument('rating_scale')}.",
        )
    return values[codes]
