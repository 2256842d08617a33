"""Step 3, read: all rows of a source by its schema, as a table with a column for each role."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import numpy as np

from .._core import checks
from .._core.checks import argument, shown
from .._core.lazy import pd
from .._core.parallel import collector_paused
from .._core.tuples import encode
from .._data.columns import ANY_SCALE, FOR_GUESTS, coded_ids, ratings_of_columns, row_name
from .._data.ids import Coded, Ids, objects
from .._data.ratings import RATING_RULE, Ratings, check_values, ratings_of_codes, unusable
from .._data.times import TimeColumn, Times, joined, packed, with_clock
from ._columns import Names, Places, are_dates, columns_named, is_number, names_a_summary, to_float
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
        return FrameTable(columns, sample.format == "table", _unused(frame.columns, place))
    if schema.layout == "long":
        with explained_by(schema.hint):
            return Table(Splitter(sample.blocks, schema).chunks(), schema)
    rows = rows_of(sample.blocks, schema.sep)
    is_wide = schema.layout == "wide"
    return Table(
        wide_chunks(rows, schema.sep, given.missing) if is_wide else list_chunks(rows), schema
    )


def _unused(header: Iterable[Any], place: Places) -> list[str]:
    return [str(name) for column, name in enumerate(header) if column not in place.values()]


@dataclass(frozen=True)
class FrameTable:
    """The columns of a frame, by role."""

    columns: dict[str, pd.Series]
    ids_are_text: bool  # as in any file
    unused: list[str]  # the names of the other columns

    def has(self, role: str) -> bool:
        return role in self.columns

    def coded(self, role: str) -> tuple[np.ndarray, list[Any]] | None:
        """Return each row's index into the column's distinct values, and those; "" for none."""
        if role not in self.columns:
            return None
        column = self.columns[role]
        codes, distinct = coded_ids(role, column[column.notna()])
        filled = np.full(len(column), len(distinct), np.intc)
        filled[column.notna().to_numpy()] = codes
        return filled, [*distinct.raw.tolist(), ""]

    def name_of(self, rows: np.ndarray) -> str:
        """Return how a message names the first row that a mask marks."""
        return row_name(self.columns["user"], int(rows.argmax()))

    def ratings(self, given: Arguments, keep: np.ndarray | None = None) -> Ratings:
        """Return the ratings. With `keep`, only those rows, each with the value 1."""
        columns = self.columns
        if keep is not None:
            columns = {
                role: columns[role][keep]
                for role in columns
                if role in ("user", "item", "time", "clock")
            }
        time = columns.get("time")
        if time is not None and "clock" in columns:
            days, clocks = (
                column.astype(object).where(column.notna(), "")
                for column in (time, columns["clock"])
            )
            time = pd.Series(with_clock(days, clocks), dtype=object)
        ratings = ratings_of_columns(
            columns["user"],
            columns["item"],
            columns.get("rating"),
            time,
            time_format=given.time_format,
        )
        check_values(ratings.values, lambda row: row_name(columns["user"], row))
        return _with_text_ids(ratings) if self.ids_are_text else ratings


class Table:
    """For each role, the distinct texts in order of appearance, and each row's index into them."""

    def __init__(self, chunks: Iterable[Chunk], schema: Schema) -> None:
        self.schema, self.unused = schema, _unused(schema.header, schema.place)
        self.lines: list[Sequence[int]] = []
        self.times: list[np.ndarray] = []
        code_of: dict[str, dict[str, int]] = defaultdict(dict)
        parts: dict[str, list[np.ndarray]] = defaultdict(list)

        def collect(role: str, column: list[str]) -> None:
            if role == "time":
                self.times.append(packed(column))
            else:
                parts[role].append(encode(column, code_of[role]))

        with collector_paused:
            for fields, lines in chunks:
                if "clock" in fields:
                    fields["time"] = with_clock(fields["time"], fields.pop("clock"))
                for role, column in fields.items():
                    if self.lines and not (self.times if role == "time" else parts[role]):
                        collect(role, [""] * sum(map(len, self.lines)))  # a late key of JSON lines
                    collect(role, column)
                self.lines.append(lines)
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
        """Return the line of the first row that a mask marks."""
        row = int(rows.argmax())
        for lines in self.lines:
            if row < len(lines):
                break
            row -= len(lines)
        return int(lines[row])

    def name_of(self, rows: np.ndarray) -> str:
        return f"line {self.line_of(rows)}"

    def has(self, role: str) -> bool:
        return role in self.codes

    def coded(self, role: str) -> tuple[np.ndarray, list[Any]] | None:
        """Return each row's index into the column's distinct texts, and those."""
        return (self.codes[role], self.texts[role].tolist()) if role in self.codes else None

    def ids(self, role: str, keep: np.ndarray | None = None) -> Coded:
        """Return the ids of all rows, or of those to keep."""
        codes, ids = self.codes[role], Ids(role, self.texts[role])
        is_bad = np.array([not text or NEWLINE in text for text in ids.raw.tolist()])
        if is_bad.any() and (rows := is_bad[codes] & (True if keep is None else keep)).any():
            cause = (
                "runs over several lines; close its quote."
                if ids.raw[codes[rows.argmax()]]
                else "is empty."
            )
            if role == "user" and cause == "is empty.":
                cause += f" {FOR_GUESTS}"
            raise BadFile(f"{self.name_of(rows)}: the {role} id {cause}")
        return (codes, ids) if keep is None or keep.all() else ids.renumbered(codes[keep])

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

    def ratings(self, given: Arguments, keep: np.ndarray | None = None) -> Ratings:
        """Return the ratings. With `keep`, only those rows, each with the value 1."""
        with explained_by(self.schema.hint):
            self._refuse_second_header()
            users, items = self.ids("user", keep), self.ids("item", keep)
            self._refuse_summary_row()
            has_values = "rating" in self.codes and keep is None
            values = self._values(given.decimal) if has_values else np.ones(len(users[0]))
        times = None
        if self.times:
            stamps, self.times = joined(self.times), []
            times = Times(
                TimeColumn(
                    stamps if keep is None or keep.all() else stamps[keep], given.time_format
                )
            )
        return ratings_of_codes(users, items, values, ANY_SCALE, times)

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
        """Return the column of ratings as floats."""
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
    """Return the value of each distinct text. `line_of(index)` tells where one first stood."""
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
                + " For a time, give --columns user=..,item=..,time=.., or such a dict."
                * are_dates([text])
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
    """Return the ratings with text as their ids, as any file gives them."""

    def as_text(ids: Ids, codes: np.ndarray) -> tuple[np.ndarray, Ids]:
        inner_of: dict[str, int] = {}
        texts = [id_as_text(ids.kind, raw_id) for raw_id in ids.raw.tolist()]
        return encode(texts, inner_of)[codes], Ids(ids.kind, inner_of)

    users = as_text(ratings.users, ratings.inner_users)
    items = as_text(ratings.items, ratings.inner_items)
    return ratings_of_codes(users, items, ratings.values, ratings.scale, ratings.stamps)


def id_as_text(kind: str, raw_id: Any) -> str:
    """Return a typed id as a text file would hold it: 7.0 is "7"."""
    if isinstance(raw_id, bytes):
        try:
            return raw_id.decode()
        except UnicodeError:
            raise BadFile(
                f"the {kind} ids are binary, such as {shown(raw_id)}. Store them as text."
            ) from None
    is_whole = (
        isinstance(raw_id, float | Decimal) and math.isfinite(raw_id) and raw_id == int(raw_id)
    )
    return str(int(raw_id) if is_whole else raw_id)


class _Fraction(str):
    """A JSON number with a point, as it is written."""


def _json_chunks(blocks: Iterator[str], given: Arguments, names: Names) -> Iterator[Chunk]:
    """Yield the fields of JSON lines by role, with their line numbers."""
    # Numbers stay as they are written, as in any other file.
    decode = json.JSONDecoder(
        parse_int=str,
        parse_float=_Fraction,
        parse_constant=lambda name: "" if name == "NaN" else name,
    ).decode
    lines = enumerate(chain.from_iterable(block.split(NEWLINE)[:-1] for block in blocks), 1)

    def record(number: int, line: str) -> dict[str, Any]:
        try:
            if isinstance(found := decode(line), dict):
                return found
            cause = f"it is a {type(found).__name__}"
        except (ValueError, RecursionError) as error:
            cause = str(error)
        raise BadFile(f"line {number} is not one JSON object ({cause}). Put one on each line.")

    def text(number: int, value: Any, role: str) -> str:
        if isinstance(value, list | dict):
            raise BadFile(
                f"line {number}: {checks.shown(keys[role])} holds several values. Give one."
            )
        if isinstance(value, _Fraction):
            return value.replace(".", given.decimal or ".") if role == "rating" else str(value)
        return "" if value is None else str(int(value)) if isinstance(value, bool) else value

    records = ((number, record(number, line)) for number, line in lines if line.strip())
    keys: dict[str, str] = {}  # by role
    awaited: dict[str, str] = {}  # keys that the caller gave, and no line has had yet
    seen: dict[str, None] = {}
    while part := list(islice(records, 10 * SAMPLE_ROWS)):
        new_keys = [
            key
            for key in dict.fromkeys(chain.from_iterable(fields for _, fields in part))
            if key not in seen
        ]
        seen |= dict.fromkeys(new_keys)
        if not keys:
            head = pd.DataFrame([fields for _, fields in part], dtype=object)
            if head.empty:
                return
            lowered = {key.casefold() for key in seen}
            awaited = {
                role: key
                for role, key in (given.columns or {}).items()
                if isinstance(key, str) and key.casefold() not in lowered
            }
            head = head.assign(**dict.fromkeys(awaited.values()))
            keys = {
                role: head.columns[column] for role, column in places_of(head, given, names).items()
            }
        elif new_keys:  # one that is named like a role takes it, wherever it first appears
            for role, places in columns_named(new_keys, names).items():
                if role not in (given.columns or {}) and not (given.columns and role == "rating"):
                    keys.setdefault(role, new_keys[places[0]])
        yield (
            {
                role: [text(number, fields.get(key), role) for number, fields in part]
                for role, key in keys.items()
            },
            np.array([number for number, _ in part]),  # type: ignore[misc]
        )
    if missing := [key for key in awaited.values() if key not in seen]:
        raise BadFile(
            f"{argument('columns')} has {shown(missing[0])}, which no line has. The keys are "
            f"{shown(list(seen))}."
        )
