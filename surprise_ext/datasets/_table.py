"""Fields of text, collected as codes, and the Ratings that they spell."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._core.checks import argument, shown
from .._core.switches import collector_paused
from .._core.tuples import encode
from .._data.cleaning import RATING_RULE, unusable
from .._data.columns import ANY_SCALE
from .._data.ids import Ids, objects
from .._data.ratings import Ratings
from .._data.times import TimeColumn, Times, joined, packed
from ._fields import cleaned
from ._names import names_a_summary
from ._numbers import parse_numbers
from ._splitting import Chunk
from ._text import NEWLINE, BadFile


class Table:
    """For each role, the distinct texts in order of appearance, and each row's index into them."""

    def __init__(self, chunks: Iterable[Chunk], sep: str) -> None:
        self.sep = sep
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
            recoded = encode([cleaned(field, sep) for field in code_of.pop(role)], distinct)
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

    def refuse_row(self, user: str, item: str, cause: str) -> None:
        as_user, as_item = (
            (self.texts[role] == text)[self.codes[role]]
            for role, text in (("user", user), ("item", item))
        )
        if (found := as_user & as_item).any():
            raise BadFile(f"line {self.line_of(found)} {cause}")

    def ratings(self, decimal: str | None, time_format: str | None) -> Ratings:
        users, items = self.ids("user"), self.ids("item")
        us, its = self.codes["user"], self.codes["item"]
        self._refuse_summary_row()
        values = self._values(decimal) if "rating" in self.codes else np.ones(len(us))
        times = Times(TimeColumn(joined(self.times), time_format)) if self.times else None
        return Ratings(us, its, values, users, items, ANY_SCALE, times)

    def _refuse_summary_row(self) -> None:
        us = self.codes["user"]
        if us[-1] and names_a_summary(name := self.texts["user"][us[-1]]):
            line = self.line_of(us == us[-1])
            if line == self.line_of(np.arange(len(us)) == len(us) - 1):
                raise BadFile(
                    f"line {line}: the last row, {shown(name)}, looks like a summary of the "
                    "others. Remove it or, if that is a user, move it up."
                )

    def _values(self, decimal: str | None) -> np.ndarray:
        codes, texts = self.codes["rating"], self.texts["rating"].tolist()
        values = parse_numbers(texts, decimal, self.sep, lambda code: self.line_of(codes == code))
        if (bad := unusable(values)).any():
            raise BadFile(
                f"line {self.line_of(bad[codes])}: the rating {shown(texts[bad.argmax()])} cannot "
                f"be used: {RATING_RULE}. Correct the line, or give {argument('columns')}."
            )
        return values[codes]
