"""Reading the columns of a delimited file. No row is dropped but an empty one."""

import csv
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from ._columns import Columns
from ._layout import Chosen, Layout, find_layout
from ._names import Names
from ._text import NEWLINE, SPACES, BadFile, argument, cleaned, open_blocks, read_rows

HEAD_LINES = 200  # from which the layout is worked out


@dataclass(frozen=True)
class Table:
    layout: Layout
    codes: dict[str, np.ndarray]  # by role: each row's index into `texts`
    texts: dict[str, np.ndarray]  # by role: the distinct values, in order of appearance
    times: list[str]  # empty if there is no such column
    lines: np.ndarray  # on which each row starts

    def ids(self, role: str) -> tuple[np.ndarray, np.ndarray]:
        codes, texts = self.codes[role], self.texts[role]
        for code, text in enumerate(texts.tolist()):
            if not text or NEWLINE in text:
                cause = "runs over several lines; close its quote" if text else "is empty"
                raise BadFile(f"line {self.line_of(codes, code)}: the {role} id {cause}.")
        return codes, texts

    def column(self, role: str, rows: np.ndarray | slice = slice(None)) -> list[str]:
        return self.texts[role][self.codes[role][rows]].tolist()

    def line_of(self, codes: np.ndarray, code: int) -> int:
        return int(self.lines[np.argmax(codes == code)])


@contextmanager
def open_table(
    path: str | os.PathLike[str],
    names: Names,
    encoding: str,
    sep: str | None = None,
    columns: Chosen | None = None,
) -> Iterator[Table]:
    """A BadFile raised inside the block gets the file's name too."""
    with open_blocks(path, encoding) as blocks:
        head: list[str] = []
        n_filled = 0
        while n_filled < HEAD_LINES and (lines := io.StringIO(next(blocks, "")).readlines()):
            head += lines
            n_filled += sum(not line.isspace() for line in lines)
        n_blank = next((n for n, line in enumerate(head) if not line.isspace()), 0)
        layout = find_layout(head[: n_blank + 2 * HEAD_LINES], names, sep, columns)
        yield _read(chain(["".join(head[layout.skip :])], blocks), layout)


def _read(blocks: Iterable[str], layout: Layout) -> Table:
    roles = [role for role in layout.place if role != "time"]
    columns = Columns([layout.place[role] for role in roles], layout.place.get("time", -1))

    def refuse(cause: str) -> BadFile:
        return BadFile(f"line {layout.skip + columns.lines_done + 1}: {cause}")

    def has_content(row: list[str]) -> bool:
        """Whether an unusual row is to be read, and is not just empty."""
        if not "".join(row).strip():
            return False
        length = len(row) - (layout.sep == SPACES and not row[-1])
        if length < layout.least or "".join(row[layout.most :]).strip():
            raise refuse(
                f"{layout.sep.join(row)[:80]!r} has {length} field(s), where {layout.most} are "
                f"expected. Correct or remove the line, and quote any field that holds a "
                f"{layout.sep!r}; if that is not the separator, give {argument('sep')}."
            )
        return True

    try:
        columns.read(read_rows(blocks, layout.sep), layout.most, has_content)
    except csv.Error as error:
        raise refuse(
            f"a quote is not closed, or text follows it ({error}). Inside a quoted field, write "
            'a quote as "".'
        ) from None

    codes, texts = {}, {}
    for column, role in enumerate(roles):
        # "7" and "7 " become one only now, so that each distinct field is cleaned only once.
        fields = np.array([cleaned(field, layout.sep) for field in columns.fields(column)], object)
        recoded, texts[role] = pd.factorize(fields)
        codes[role] = recoded[columns.codes(column)]
    return Table(layout, codes, texts, columns.times, layout.skip + columns.lines_before() + 1)
