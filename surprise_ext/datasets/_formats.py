"""A reader for each format of ratings file, chosen by its suffix."""

import io
import json
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.tuples import encode
from .._data.ids import Ids
from .._data.ratings import Ratings
from . import _lookalikes as lookalikes
from . import _shapes as shapes
from ._arguments import Arguments
from ._frames import SAMPLE_ROWS, places_of, read_frame
from ._layout import Head, best_reading, layout_of
from ._names import RATINGS, TITLES
from ._splitting import Chunk, Splitter
from ._table import Table
from ._text import (
    NEWLINE,
    BadFile,
    blamed_on,
    check_expansion,
    checked_blocks,
    first_lines,
    open_blocks,
    open_bytes,
)

HEAD_LINES = 400  # from which the layout is worked out
COMPRESSED = {".gz", ".bz2", ".xz", ".zst", ".zip", ".tar"}
BYTES_PER_RATING = 4  # the least that one takes in a text file


def read_file(path: str, given: Arguments) -> Ratings:
    suffixes = [one for one in PurePath(path.lower()).suffixes if one not in COMPRESSED]
    return READERS.get(suffixes[-1] if suffixes else "", read_text)(path, given)


def load_titles(path: str, encoding: str) -> dict[str, str]:
    """The title of each item id, from a text file with those two columns among others."""
    with blamed_on(path), open_blocks(path, encoding, Arguments.max_expansion) as blocks:
        head, taken = first_lines(blocks, HEAD_LINES)
        layout = layout_of(best_reading(head, TITLES, None, None), TITLES, None)
        table = Table(Splitter(chain(taken, blocks), layout).chunks(), layout.sep)
        table.ids("item")
    return dict(zip(table.column("item"), table.column("title"), strict=True))


def load_ids(path: str, encoding: str) -> list[str]:
    """An id from each line of a text file. It may be quoted, as a spreadsheet saves it."""
    with blamed_on(path), open_blocks(path, encoding, Arguments.max_expansion) as blocks:
        lines = [line.strip() for block in blocks for line in block.split(NEWLINE)]
    quoted = re.compile(r'"((?:[^"]|"")*)"')
    unquoted = (
        m[1].replace('""', '"') if (m := quoted.fullmatch(line)) else line for line in lines
    )
    return [line.strip() for line in unquoted if line]


def read_text(path: str, given: Arguments) -> Ratings:
    with open_blocks(path, given.encoding, given.max_expansion) as blocks:
        return _read_blocks(blocks, given)


def _read_blocks(blocks: Iterator[str], given: Arguments) -> Ratings:
    head, taken = first_lines(blocks, HEAD_LINES)
    blocks = chain(taken, blocks)
    for start, suffix in (("%%MatrixMarket", ".mtx"), ('{"', ".jsonl")):
        if next(iter(head.values()), "").startswith(start):
            raise BadFile(f"it starts with {start}. Give it the suffix {suffix}.")
    if given.layout == "long":
        return _read_delimited(head, blocks, given)
    sep = given.sep or shapes.separator_of(head)
    rows = shapes.rows_of(blocks, sep)
    is_wide = given.layout == "wide"
    chunks = shapes.wide_chunks(rows, sep, given.missing) if is_wide else shapes.list_chunks(rows)
    return Table(chunks, sep).ratings(given.decimal, None)


def _read_delimited(head: Head, blocks: Iterator[str], given: Arguments) -> Ratings:
    reading = best_reading(head, RATINGS, given.sep, given.columns)
    if not reading.header and given.columns is None:
        lookalikes.refuse_lookalike(reading, given.sep is not None)
    try:
        layout = layout_of(reading, RATINGS, given.columns)
        table = Table(Splitter(blocks, layout).chunks(), layout.sep)
        user, item = layout.place["user"], layout.place["item"]
        if len(layout.header) > max(user, item) and not layout.header[user].isdecimal():
            cause = "repeats the header. Remove it."
            table.refuse_row(layout.header[user], layout.header[item], cause)
        return table.ratings(given.decimal, given.time_format)
    except BadFile as error:
        raise BadFile(f"{error}{lookalikes.hint(reading)}") from None


def read_json_lines(path: str, given: Arguments) -> Ratings:
    _require_long(given, "JSON lines")
    with open_blocks(path, given.encoding, given.max_expansion) as blocks:
        return Table(_json_chunks(blocks, given), ",").ratings(given.decimal, given.time_format)


def _json_chunks(blocks: Iterator[str], given: Arguments) -> Iterator[Chunk]:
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
            keys = {r: head.columns[p] for r, p in places_of(head.columns, head, given).items()}
        yield (
            {role: [text(n, one.get(key), key) for n, one in part] for role, key in keys.items()},
            np.array([number for number, _ in part]),  # type: ignore[misc]
        )


@contextmanager
def _opened_as(kind: str) -> Iterator[None]:
    """Each library has errors of its own for a damaged file."""
    try:
        yield
    except (BadFile, FileNotFoundError, PermissionError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise BadFile(f"it cannot be read as {kind}: {str(error)[:300]}") from None


def read_parquet(path: str, given: Arguments) -> Ratings:
    parquet = checks.import_extra("pyarrow.parquet", "parquet")
    with open(os.path.expanduser(path), "rb") as file, _opened_as("Parquet"):
        size, n_rows = os.fstat(file.fileno()).st_size, parquet.read_metadata(file).num_rows
        check_expansion(size, BYTES_PER_RATING * n_rows, given.max_expansion)
        frame = pd.read_parquet(file, engine="pyarrow")
    return _with_text_ids(read_frame(frame, given))


def read_xlsx(path: str, given: Arguments) -> Ratings:
    """The first sheet, as text, so that titles and headers are found as in any other file."""
    checks.import_extra("openpyxl", "xlsx")
    with open(os.path.expanduser(path), "rb") as file, _opened_as("xlsx"):
        unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
        check_expansion(os.fstat(file.fileno()).st_size, unpacked, given.max_expansion)
        with pd.ExcelFile(file, engine="openpyxl") as book:
            sheet = pd.read_excel(book, header=None, dtype=object, na_filter=False)
            names = book.sheet_names
    if len(names) > 1:
        checks.warn(f"{path} has {len(names)} sheets. Only the first, {names[0]!r}, is read.")
    text = io.StringIO(sheet.to_csv(sep="|", header=False, index=False), newline=None)
    return _read_blocks(checked_blocks(text, "Unicode"), replace(given, sep="|"))


def read_matrix_market(path: str, given: Arguments) -> Ratings:
    """Ids are the row and column numbers as they are written, from 1."""
    from scipy.io import mminfo, mmread

    _require_long(given, "MatrixMarket")
    with open_bytes(path, given.max_expansion) as file:
        data = file.read().rstrip() + b"\n"
    with _opened_as("MatrixMarket"):
        _, _, n_entries, form, field, _ = mminfo(io.BytesIO(data))
        if form != "coordinate" or field == "complex" or n_entries > len(data) or b"\0" in data:
            raise BadFile("it must be text that lists real entries, in the 'coordinate' format.")
        matrix: Any = mmread(io.BytesIO(data))
    frame = pd.DataFrame({"user": matrix.row + 1, "item": matrix.col + 1, "rating": matrix.data})
    return _with_text_ids(read_frame(frame, given))


def _require_long(given: Arguments, kind: str) -> None:
    if given.layout != "long":
        raise BadFile(f"layout={given.layout!r} is not possible with {kind}. Leave it out.")


def _with_text_ids(ratings: Ratings) -> Ratings:
    def as_text(ids: Ids, codes: np.ndarray) -> tuple[np.ndarray, Ids]:
        inner_of: dict[str, int] = {}
        whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in ids.raw.tolist())
        return encode(list(map(str, whole)), inner_of)[codes], Ids(ids.kind, inner_of)

    (us, users), (its, items) = (
        as_text(ratings.users, ratings.us),
        as_text(ratings.items, ratings.its),
    )
    return replace(ratings, us=us, its=its, users=users, items=items)


READERS: dict[str, Callable[[str, Arguments], Ratings]] = {
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".xlsx": read_xlsx,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json_lines,
    ".mtx": read_matrix_market,
}
