"""JSON records, one on each line or all in an array, as a frame. pandas parses them."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np

from .._core.lazy import pd
from .._data.columns import with_nested_columns
from .._data.names import PAIRS, columns_named
from .._data.schema import Schema
from ._source import BadFile, NoRows, Part, naming_errors, read_blocks, write_cell

SEVERAL = "(several values)"  # in place of a list or an object within a record

_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>\\ud[89a-f]\w\w)", re.IGNORECASE)
_LONG_NUMBER = re.compile(r"(?<![\w.])-?(?:\d{19,}(?:\.\d+)?|\d{16,}\.\d+)(?![\w.])")
_TEXT_OR_LONG_NUMBER = re.compile(rf'"(?:[^"\\]|\\.)*"|(?P<number>{_LONG_NUMBER.pattern})')
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)

Batch = tuple[str, Sequence[int], list[dict[str, Any]]]  # "line" or "record", numbers, records


def read_json(parts: list[Part], schema: Schema) -> tuple[pd.DataFrame, Callable[[int], str]]:
    """Return the records of all parts, and how a message names one of them."""
    frames, origins = [], []
    for part in parts:
        with naming_errors(part.name), closing(read_blocks(part.path, schema)) as blocks:
            for unit, numbers, records in _read_batches(blocks):
                frame = _frame_of(records, part, schema)
                frames.append(frame)
                origins.append((part, unit, np.asarray(numbers)[frame.index]))
    if not frames:
        raise NoRows("it holds no ratings.")

    def name_of(row: int) -> str:
        for part, unit, numbers in origins:
            if row < len(numbers):
                return part.name_row(f"{unit} {numbers[row]}")
            row -= len(numbers)
        raise IndexError(row)

    return pd.concat(frames, ignore_index=True), name_of


def _read_batches(blocks: Iterator[str]) -> Iterator[Batch]:
    first = next(blocks, "")
    if first.lstrip().startswith("["):
        try:
            records = _parse("".join(chain([first], blocks)))
        except BadFile:
            raise
        except ValueError as error:
            raise BadFile(f"it is not one JSON array of objects: {error}.") from None
        yield "record", range(1, len(records) + 1), records
        return
    lines_before = 0
    for block in chain([first], blocks):
        lines = block.split("\n")[:-1]
        filled = {
            number: line for number, line in enumerate(lines, lines_before + 1) if line.strip()
        }
        lines_before += len(lines)
        if filled:
            yield "line", list(filled), _parse_lines(filled)


def _parse_lines(lines: dict[int, str]) -> list[dict[str, Any]]:
    """Return a record for each numbered line. If that fails, halving finds the line at fault."""
    try:
        records = _parse(f"[{','.join(lines.values())}]")
    except ValueError as error:
        cause = str(error)
    else:
        if len(records) == len(lines):
            return records
        cause = f"it holds {len(records)}"
    numbered, middle = list(lines.items()), len(lines) // 2
    if len(lines) == 1:
        raise BadFile(
            f"line {numbered[0][0]} is not one JSON object ({cause}). Put one on each line, or "
            "all in one array."
        )
    return _parse_lines(dict(numbered[:middle])) + _parse_lines(dict(numbered[middle:]))


def _parse(array: str) -> list[dict[str, Any]]:
    """As a Series, the records stay dicts. A frame would round long ids beside a null."""
    exact: Any = {"dtype": False, "precise_float": True}
    records = pd.read_json(io.StringIO(_mend(array)), typ="series", **exact).tolist()
    if not all(isinstance(record, dict) for record in records):
        raise ValueError("a record is a list or a single value")
    return records


def _mend(text: str) -> str:
    """pandas refuses half an emoji, and garbles a number beyond 64 bits unless it is quoted."""
    text = _ESCAPE.sub(lambda found: r"\ufffd" if found["half"] else found[0], text)
    digits = text.encode().translate(_DIGITS_AS_ZEROS)  # a quick look, since the search is slow
    if b"0" * 19 not in digits and b"0" * 16 + b"." not in digits:
        return text
    return _TEXT_OR_LONG_NUMBER.sub(
        lambda found: f'"{found[0]}"' if found["number"] else found[0], text
    )


def _frame_of(records: list[dict[str, Any]], part: Part, schema: Schema) -> pd.DataFrame:
    """Cells become text, apart from those of features, which may be lists or vectors."""
    frame = pd.DataFrame(records, dtype=object)
    if (field := _find_list_of_items(frame, schema)) is None:
        frame = with_nested_columns(frame, schema.columns)
    else:
        frame = _with_a_row_for_each_item(frame, field, schema)
    frame = frame.assign(**{key: value for key, value in part.keys.items() if key not in frame})
    if schema.kind == "features":
        return frame
    cells = {name: _write_cells(frame[name], schema).array for name in frame}
    return pd.DataFrame(cells, frame.index)


def _find_list_of_items(frame: pd.DataFrame, schema: Schema) -> str | None:
    """Return the field of the item if it lists objects, as "items": [{"item_id": 7}] does."""
    if schema.kind not in ("ratings", "events", None):
        return None
    header = list(frame.columns)
    given = str((schema.columns or {}).get("item")).partition(".")[0]
    named = [header[place] for place in columns_named(header, PAIRS).get("item", [])]
    for field in [given] if given in header else named:
        lists = [cell for cell in frame[field].tolist() if isinstance(cell, list)]
        if lists and all(isinstance(item, dict) for item in chain.from_iterable(lists)):
            return field
    return None


def _with_a_row_for_each_item(frame: pd.DataFrame, field: str, schema: Schema) -> pd.DataFrame:
    """An item's fields become columns, but for those of the record's. Its "id" takes its place."""
    frame = with_nested_columns(frame.explode(field), schema.columns)
    objects = [cell if isinstance(cell, dict) else {"id": cell} for cell in frame[field]]
    items = pd.DataFrame(objects, dtype=object)
    items = items.drop(columns=frame.columns.drop("id", errors="ignore"), errors="ignore")
    items = items.rename(columns={"id": field})
    return frame.drop(columns=field).assign(**{str(name): items[name].to_numpy() for name in items})


def _write_cells(cells: pd.Series, schema: Schema) -> pd.Series:
    def write(cell: Any) -> str:
        if isinstance(cell, list | dict):
            return SEVERAL
        return write_cell(int(cell) if isinstance(cell, bool) else cell, schema)

    if pd.api.types.infer_dtype(cells) not in ("string", "integer"):
        cells = cells.map(write, na_action="ignore")
    return cells.astype("string[pyarrow]")
