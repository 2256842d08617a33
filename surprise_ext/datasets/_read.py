"""Step 3, read: all rows of a source by its schema, as a table with a column for each role."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.checks import argument, shown
from .._core.parallel import collector_paused
from .._core.tuples import encode
from .._data.columns import ANY_SCALE, ratings_of_columns, row_name
from .._data.ids import Ids, objects
from .._data.ratings import RATING_RULE, Ratings, check_values, ratings_of_codes, unusable
from .._data.times import TimeColumn, Times, joined, packed
from ._columns import Names, columns_named, is_number, names_a_summary, to_float
from ._decide import SAMPLE_ROWS, Schema, decide, explained_by, places_of
from ._delimited import Chunk, Splitter
from ._look import NEWLINE, Arguments, BadFile, Sample, cleaned
from ._sheets import list_chunks, long_frame, rows_of, wide_chunks

GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(?!\d)") for mark in ".,"}


def read(sample: Sample, given: Arguments, names: Names) -> Table | FrameTable:
    """Decide the schema, and return the rows."""
    if sample.format == "json":
        return Table(_json_chunks(sample.blocks, given, names), Schema("long"))
    if sample.frame is not None and given.layout == "long":
        sample = replace(sample, frame=_with_index(sample.frame, given, names))
    schema = decide(sample, given, names)
    if sample.frame is not None:
        frame, place = sample.frame, schema.place
        if schema.layout == "wide":
            frame, place = long_frame(frame, given.missing), {"user": 0, "item": 1, "rating": 2}
        columns = {role: frame.iloc[:, column] for role, column in place.items()}
        return FrameTable(columns, ids_are_text=sample.format == "table")
    if schema.layout == "long":
        with explained_by(schema.hint):
            return Table(Splitter(sample.blocks, schema).chunks(), schema)
    rows = rows_of(sample.blocks, schema.sep)
    is_wide = schema.layout == "wide"
    return Table(
        wide_chunks(rows, schema.sep, given.missing) if is_wide else list_chunks(rows), schema
    )


@dataclass(frozen=True)
class FrameTable:
    """The columns of a frame, by role."""

    columns: dict[str, pd.Series]
    ids_are_text: bool  # as in any file

    def ratings(self, given: Arguments) -> Ratings:
        ratings = ratings_of_columns(**self.columns, time_format=given.time_format)
        check_values(ratings.values, lambda row: row_name(self.columns["user"], row))
        return _with_text_ids(ratings) if self.ids_are_text else ratings


class Table:
    """For each role, the distinct texts in order of appearance, and each row's index into them."""

    def __init__(self, chunks: Iterable[Chunk], schema: Schema) -> None:
        self.schema = schema
        self.lines: list[Sequence[int]] = []
        self.times: list[np.ndarray] = []
        code_of: dict[str, dict[str, int]] = defaultdict(dict)
        parts = defaultdict(list)
        with collector_paused:
            for fields, lines in chunks:
                self.lines.append(lines)
                for role, column in fields.items():
                    if role == "time":
                        self.times.append(packed(column))
                    else:
                        parts[role].append(encode(column, code_of[role]))
        if not any(map(len, self.lines)):
            raise BadFile("it holds no ratings.")

        self.codes: dict[str, np.ndarray] = {}
        self.texts: dict[str, np.ndarray] = {}
        for role in list(parts):
            # "7" and "7 " become one only now, so that each distinct field is cleaned only once.
            distinct: dict[str, int] = {}
            recoded = encode([cleaned(field, schema.sep) for field in code_of.pop(role)], distinct)
            self.codes[role] = np.concatenate([recoded[part] for part in parts.pop(role)])
            self.texts[role] = objects(distinct)

    def line_of(self, rows: np.ndarray) -> int:
        """The line of the first row that a mask marks."""
        row = int(rows.argmax())
        for lines in self.lines:
            if row < len(lines):
                break
            row -= len(lines)
        return int(lines[row])

    def ids(self, role: str) -> Ids:
        for code, text in enumerate(self.texts[role].tolist()):
            if not text or NEWLINE in text:
                cause = "runs over several lines; close its quote" if text else "is empty"
                line = self.line_of(self.codes[role] == code)
                raise BadFile(f"line {line}: the {role} id {cause}.")
        return Ids(role, self.texts[role])

    def column(self, role: str) -> list[Any]:
        return self.texts[role][self.codes[role]].tolist()

    def _refuse_second_header(self) -> None:
        header, place = self.schema.header, self.schema.place
        if (
            header
            and len(header) > max(place["user"], place["item"])
            and not header[place["user"]].isdecimal()
        ):
            as_user, as_item = (
                (self.texts[role] == header[place[role]])[self.codes[role]]
                for role in ("user", "item")
            )
            if (found := as_user & as_item).any():
                raise BadFile(f"line {self.line_of(found)} repeats the header. Remove it.")

    def ratings(self, given: Arguments) -> Ratings:
        with explained_by(self.schema.hint):
            self._refuse_second_header()
            users, items, codes = self.ids("user"), self.ids("item"), self.codes
            self._refuse_summary_row()
            values = (
                self._values(given.decimal) if "rating" in codes else np.ones(len(codes["user"]))
            )
        times = Times(TimeColumn(joined(self.times), given.time_format)) if self.times else None
        return Ratings(codes["user"], codes["item"], values, users, items, ANY_SCALE, times)

    def _refuse_summary_row(self) -> None:
        inner_users = self.codes["user"]
        if inner_users[-1] and names_a_summary(name := self.texts["user"][inner_users[-1]]):
            line = self.line_of(inner_users == inner_users[-1])
            if line == self.line_of(np.arange(len(inner_users)) == len(inner_users) - 1):
                raise BadFile(
                    f"line {line}: the last row, {shown(name)}, looks like a summary of the "
                    "others. Remove it or, if that is a user, move it up."
                )

    def _values(self, decimal: str | None) -> np.ndarray:
        codes, texts = self.codes["rating"], self.texts["rating"].tolist()
        values = parse_numbers(
            texts, decimal, self.schema.sep, lambda code: self.line_of(codes == code)
        )
        if (bad := unusable(values)).any():
            raise BadFile(
                f"line {self.line_of(bad[codes])}: the rating {shown(texts[bad.argmax()])} cannot "
                f"be used: {RATING_RULE}. Correct the line, or give {argument('columns')}."
            )
        return values[codes]


def parse_numbers(
    texts: Sequence[str], decimal: str | None, sep: str, line_of: Callable[[int], int]
) -> np.ndarray:
    """The value of each distinct text. `line_of(index)` tells where one first stood."""
    if decimal is None:
        _refuse_unclear_marks(texts, sep, line_of)
    grouping = {".": ",", ",": "."}.get(decimal or "")
    values = np.empty(len(texts))
    for index, text in enumerate(texts):
        plain = text
        if grouping and (group := GROUPED[grouping].match(text)):
            plain = group[0].replace(grouping, "") + text[group.end() :]
        if not is_number(plain) or (grouping and grouping in plain):
            cause = f"{shown(text)} is not a number" if text else "is empty"
            raise BadFile(
                f"line {line_of(index)}: the rating {cause}. Correct or remove the line, or give "
                f"{argument('columns')}: the user and item columns, then the rating if any."
            )
        values[index] = to_float(plain)
    return values


def _refuse_unclear_marks(texts: Sequence[str], sep: str, line_of: Callable[[int], int]) -> None:
    """1,234 may be a count of plays or a decimal. So may 1.234, where semicolons hint at it."""
    marked = {
        mark: [index for index, text in enumerate(texts) if mark in text and is_number(text)]
        for mark in ".,"
    }
    for mark, other in [(",", "."), (".", ",")] if sep == ";" else [(",", ".")]:
        grouped = [GROUPED[mark].fullmatch(texts[index]) for index in marked[mark]]
        if all(grouped) if not marked[other] else any(grouped):
            for index, match in zip(marked[mark], grouped, strict=True):
                if match:
                    raise BadFile(
                        f"line {line_of(index)}: in the rating {shown(texts[index])}, {mark!r} may "
                        f"mark decimals or thousands. Give the decimal mark with "
                        f"{argument('decimal')}."
                    )


def _with_index(frame: pd.DataFrame, given: Arguments, names: Names) -> pd.DataFrame:
    """An index that holds users, items or times becomes columns, after the others."""
    asked = [column for column in (given.columns or {}).values() if isinstance(column, str)]
    levels = {
        name: frame.index.get_level_values(place)
        for place, name in enumerate(frame.index.names)
        if isinstance(name, str)
        and name not in frame.columns
        and (name in asked or columns_named([name], names))
    }
    return frame.assign(**levels) if levels else frame


def _with_text_ids(ratings: Ratings) -> Ratings:
    def as_text(ids: Ids, codes: np.ndarray) -> tuple[np.ndarray, Ids]:
        inner_of: dict[str, int] = {}
        whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in ids.raw.tolist())
        return encode(list(map(str, whole)), inner_of)[codes], Ids(ids.kind, inner_of)

    users = as_text(ratings.users, ratings.inner_users)
    items = as_text(ratings.items, ratings.inner_items)
    return ratings_of_codes(users, items, ratings.values, ratings.scale, ratings.stamps)


def _json_chunks(blocks: Iterator[str], given: Arguments, names: Names) -> Iterator[Chunk]:
    # Numbers stay as they are written, as in any other file.
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
    lines = enumerate(chain.from_iterable(block.split(NEWLINE)[:-1] for block in blocks), 1)

    def record(number: int, line: str) -> dict[str, Any]:
        try:
            if isinstance(found := decode(line), dict):
                return found
            cause = f"it is a {type(found).__name__}"
        except (ValueError, RecursionError) as error:
            cause = str(error)
        raise BadFile(f"line {number} is not one JSON object ({cause}). Put one on each line.")

    def text(number: int, value: Any, key: str) -> str:
        if isinstance(value, list | dict):
            raise BadFile(f"line {number}: {checks.shown(key)} holds several values. Give one.")
        return "" if value is None else str(int(value)) if isinstance(value, bool) else value

    records = ((number, record(number, line)) for number, line in lines if line.strip())
    keys: dict[str, str] = {}
    while part := list(islice(records, 10 * SAMPLE_ROWS)):
        if not keys:
            head = pd.DataFrame([fields for _, fields in part], dtype=object)
            if head.empty:
                return
            keys = {r: head.columns[p] for r, p in places_of(head, given, names).items()}
        yield (
            {role: [text(n, one.get(key), key) for n, one in part] for role, key in keys.items()},
            np.array([number for number, _ in part]),  # type: ignore[misc]
        )
