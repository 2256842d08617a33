"""Tables on stdout or in a CSV file, and notes on stderr."""

import re
import sys
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")


def _printable(text: str) -> str:
    """Ids and titles must not break a line or steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def note(message: str) -> None:
    tqdm.write(_printable(message), file=sys.stderr)  # above a progress bar, if there is one


def check_destination(path: str | None, *inputs: str | None) -> None:
    """Refuse a file that cannot or must not be written, before the work and not after it."""
    if path is None:
        return
    target = Path(path)
    if target.is_dir() or not target.parent.is_dir():
        raise ValueError(f"Cannot write {path!r}. Give a file name in a folder that exists.")
    others = [Path(other).expanduser() for other in inputs if other]
    if any(target.resolve() == other.resolve() for other in others):
        raise ValueError(f"{path!r} is already in use by this command. Write to another file.")


def show(frame: pd.DataFrame) -> None:
    """Print text columns flush left and numbers flush right."""
    columns = []
    for name, values in frame.items():
        cells = [str(name), *map(_cell, values)]
        align = str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    encoding = sys.stdout.encoding or "utf-8"
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip().encode(encoding, "replace").decode(encoding))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "-" if pd.isna(value) else f"{value:.4f}"
    return _printable(str(value))


def save(frame: pd.DataFrame, path: str) -> None:
    """Write a CSV. A spreadsheet would run text that starts like a formula, so that gets a '."""

    def defused(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    texts = frame.select_dtypes(exclude="number")
    frame.assign(**{str(name): texts[name].map(defused) for name in texts}).to_csv(
        path, index=False
    )
    note(f"Wrote {len(frame):,} rows to {path}.")
