"""Where the marks of the report's charts go. The template draws them.

Horizontal places are percentages, so that a chart fits any width and its text keeps its size.
"""

from __future__ import annotations

import math
from datetime import datetime, timedelta
from typing import NamedTuple

from .summary import RULES, Figures, Page

EPOCH = datetime(1970, 1, 1)
FULL_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1)
TICK_PLACES = (0, 50, 100)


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


def lay_out_bars(page: Page, top: float) -> list[Bar]:
    """Return a page's bars: the model's, and then the rules' by length."""
    own, *rules = page.table["rows"]
    return [
        Bar(
            label="This model" if row is own else RULES[row["algorithm"]].capitalize(),
            is_model=row is own,
            share=row["top_hit"],
            length=100 * row["top_hit"] / top,
            low=100 * row["hit_low"] / top,
            high=100 * row["hit_high"] / top,
        )
        for row in [own, *sorted(rules, key=lambda rule: -rule["top_hit"])]
    ]


def lay_out_timeline(counts: Figures) -> Timeline:
    """Return the chart of what `extent.count_over_time` has counted."""
    parts = list(zip(counts["trained_on"], counts["held_out"], strict=True))
    top, width = _round_up(max(map(sum, parts))), 100 / len(parts)
    columns = [
        Column(place * width, width, 100 * trained / top, 100 * held / top, trained + held)
        for place, (trained, held) in enumerate(parts)
    ]
    start, span = counts["start"], counts["end"] - counts["start"]
    has_clock = counts["unit"] in ("minute", "hour")
    ticks = [(place, _write_date(start + span * place / 100, has_clock)) for place in TICK_PLACES]
    cut = None if counts["cut"] is None else 100 * (counts["cut"] - start) / span
    return Timeline(counts["unit"], top, columns, ticks, cut)


def _round_up(count: int) -> int:
    """Return the next number that has one digit before its zeros."""
    step = 10 ** (len(str(count)) - 1)
    return max(1, math.ceil(count / step) * step)


def _write_date(second: float, has_clock: bool) -> str:
    moment = EPOCH + timedelta(seconds=second)
    return f"{moment.day} {moment:%b %H:%M}" if has_clock else f"{moment.day} {moment:%b %Y}"
