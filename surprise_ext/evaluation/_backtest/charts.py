"""Where the marks of the report's charts go. The template draws them.

Horizontal places are percentages, so that a chart fits any width and its text keeps its size.
"""

from __future__ import annotations

import math
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from .summary import Figures, Page
from .words import Words

EPOCH = datetime(1970, 1, 1)
FULL_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1)
TICK_PLACES = (0, 50, 100)
LEAST_COVERED = 0.5  # of its unit; a narrower column is too noisy to set the axis


class Bar(NamedTuple):
    label: str
    is_model: bool
    share: float
    length: float
    low: float  # the ends of its interval
    high: float


class Column(NamedTuple):
    left: float
    width: float
    trained_on: float  # the heights of its two parts, as percentages of the axis
    held_out: float
    n_rows: int


class Timeline(NamedTuple):
    unit: str  # of one column
    top: int  # the number of rows at the top of the axis
    columns: list[Column]
    ticks: list[tuple[int, str]]
    cut: float | None


def pick_full_share(pages: list[Page]) -> float:
    """Return the share that a bar of full length stands for, on all of these pages."""
    highest = max((row["hit_high"] for page in pages for row in page.table["rows"]), default=1)
    return next(share for share in FULL_SHARES if highest <= share)


def lay_out_bars(page: Page, top: float, words: Words) -> list[Bar]:
    """Return a page's bars: the model's, and then the rules' by length."""
    own, *rules = page.table["rows"]
    return [
        Bar(
            label="This model" if row is own else words.name_rule(row["algorithm"]).capitalize(),
            is_model=row is own,
            share=row["top_hit"],
            length=100 * row["top_hit"] / top,
            low=100 * row["hit_low"] / top,
            high=100 * row["hit_high"] / top,
        )
        for row in [own, *sorted(rules, key=lambda rule: -rule["top_hit"])]
    ]


def lay_out_timeline(counts: Figures) -> Timeline:
    """Return the chart of what `extent.count_over_time` has counted.

    The data may cover only a part of the first and the last unit. Such a column is as much
    narrower and shows the rate of a whole unit, since its count would look like a slump.
    """
    start, span = counts["edges"][0], counts["edges"][-1] - counts["edges"][0]
    lefts, widths = np.array(counts["edges"][:-1]), np.diff(counts["edges"])
    n_rows = np.add(counts["trained_on"], counts["held_out"])
    covered = widths / counts["unit_seconds"]
    rates = n_rows / covered
    top = _round_up(math.ceil(np.where(covered >= LEAST_COVERED, rates, n_rows).max()))
    height_of_row = 100 * np.minimum(rates / top, 1) / np.maximum(n_rows, 1)
    columns = [
        Column(
            left=100 * (lefts[place] - start) / span,
            width=100 * widths[place] / span,
            trained_on=counts["trained_on"][place] * height_of_row[place],
            held_out=counts["held_out"][place] * height_of_row[place],
            n_rows=int(n_rows[place]),
        )
        for place in range(len(n_rows))
    ]
    has_clock = counts["unit"] in ("minute", "hour")
    last = span - 1  # the last edge lies just after the data
    ticks = [(place, _write_date(start + last * place / 100, has_clock)) for place in TICK_PLACES]
    cut = None if counts["cut"] is None else 100 * (counts["cut"] - start) / span
    return Timeline(counts["unit"], top, columns, ticks, cut)


def _round_up(count: int) -> int:
    """Return the next number that has one digit before its zeros."""
    step = 10 ** (len(str(count)) - 1)
    return max(1, math.ceil(count / step) * step)


def _write_date(second: float, has_clock: bool) -> str:
    moment = EPOCH + timedelta(seconds=second)
    return f"{moment.day} {moment:%b %H:%M}" if has_clock else f"{moment.day} {moment:%b %Y}"
