"""Tables on stdout, and notes on stderr."""

import sys
from typing import Any

import pandas as pd

from .._core import progress
from .._core.text import printable


def note(message: str) -> None:
    progress.write(printable(message))


def cells(frame: pd.DataFrame) -> tuple[list[list[str]], list[bool]]:
    """The header and the rows as text, and which columns hold numbers."""
    values = [tuple(frame.columns), *frame.itertuples(index=False, name=None)]
    rows = [list(map(_cell, row)) for row in values]
    return rows, [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]


def _cell(value: Any) -> str:
    if value is None or value is pd.NA or value != value:
        return "-"
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or abs(value) >= 5e-5 else f"{value:.1e}"
    return printable(str(value))


def show(frame: pd.DataFrame) -> None:
    """Print text columns flush left and numbers flush right."""
    rows, is_number = cells(frame)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = [str.rjust if right else str.ljust for right in is_number]
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    for row in rows:
        line = "  ".join(align(cell, w) for cell, align, w in zip(row, aligns, widths, strict=True))
        print(line.rstrip().encode(encoding, "replace").decode(encoding))
