"""What a command puts out: notes, tables, and files that never cost the earlier one."""

from __future__ import annotations

import csv
import errno
import os
import re
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePath
from typing import Any

from .._core import checks, files, personal
from .._core.checks import printable
from .._core.drafts import draft_of, remove_forgotten
from .._core.files import is_stream
from .._core.lazy import pa, pd
from .._core.parallel import has_display, write_note
from ..evaluation._styles import STYLES, as_aligned_text, cells
from ._packing import PACKERS
from ._spool import Spool, spool


class PipeAware:
    """A stream that reports a closed pipe as BrokenPipeError. Windows says "Invalid argument"."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        return self._call("write", text)

    def flush(self) -> None:
        self._call("flush")

    def _call(self, method: str, *arguments: str) -> Any:
        try:
            return getattr(self._stream, method)(*arguments)
        except OSError as error:
            if error.errno == errno.EINVAL:
                raise BrokenPipeError from error
            raise


def note(message: str) -> None:
    write_note(printable(message))


def say(text: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))


def is_on_terminal() -> bool:
    """Return whether a person reads stdout, and it goes to no log."""
    return sys.stdout is not None and sys.stdout.isatty()


def show(frame: pd.DataFrame) -> None:
    say("\n".join(as_aligned_text(frame)))


SECONDS_BETWEEN_SIGNS = 30
ID_COLUMNS = ["user", "item", "id", "because_of", "because_you_rated"]
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_HIDDEN_SEPARATOR = re.compile(r"\r|[;\t]\s*[=+\-@]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# Such as Firebase's -Kx3. Without brackets, bars or quotes, it can call no function or program.
_HARMLESS_ID = re.compile(r"[-+@][\w\-./ ]*=*")


def _starts_like_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


def _refuse_formulas(raw_ids: Iterable[Any], is_personal: bool) -> None:
    risky = [
        text
        for text in raw_ids
        if isinstance(text, str) and _starts_like_formula(text) and not _HARMLESS_ID.fullmatch(text)
    ]
    if risky:
        example = personal.shown(min(risky)) if is_personal else checks.shown(min(risky))
        raise ValueError(
            f"A spreadsheet would run the id {example} as a formula, and CSV cannot prevent that "
            "without changing it. Write Parquet or JSON lines instead: give --output the suffix "
            ".parquet or .jsonl."
        )


def check_ids(path: str | None, users: Iterable[Any], items: Iterable[Any]) -> None:
    """Refuse ids that this file cannot hold, before the work and not after it."""
    if path is not None and _writer(path) is _write_csv:
        _refuse_formulas(users, is_personal=True)
        _refuse_formulas(items, is_personal=False)


def _texts_by_column(band: pd.DataFrame) -> dict[Any, list[str]]:
    """Return the distinct texts of each column that may hold any."""
    return {
        name: [value for value in set(column.tolist()) if isinstance(value, str)]
        for name, column in band.select_dtypes(exclude="number").items()
    }


def _write_csv(table: Spool, path: str) -> None:
    """A spreadsheet would run text that starts like a formula, so that gets a ' unless it is an id.
    All text is quoted if some holds what a spreadsheet may take for a separator."""
    quoting: Any = csv.QUOTE_MINIMAL
    formulas: defaultdict[Any, set[str]] = defaultdict(set)  # by column
    for band in table:
        for name, texts in _texts_by_column(band).items():
            if name in ID_COLUMNS:
                _refuse_formulas(texts, is_personal=name in ("user", "because_of"))
            else:
                formulas[name].update(filter(_starts_like_formula, texts))
            if any(map(_HIDDEN_SEPARATOR.search, texts)):
                quoting = csv.QUOTE_NONNUMERIC
    sep = "\t" if ".tsv" in PurePath(path.lower()).suffixes else ","
    with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for place, band in enumerate(table):
            safe = band.copy()
            for name, risky in formulas.items():
                if risky:
                    safe[name] = [f"'{value}" if value in risky else value for value in band[name]]
            safe.to_csv(file, sep=sep, header=place == 0, index=False, quoting=quoting)


def _write_parquet(table: Spool, path: str) -> None:
    """A band is a row group. All decide the types, since a column may be empty in the first."""
    from pyarrow import parquet

    as_arrow = partial(pa.Table.from_pandas, preserve_index=False)
    schemas = [as_arrow(band).schema for band in table]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    for place, field in enumerate(schema):
        if pa.types.is_null(field.type):  # it is empty in every band, and a database needs a type
            schema = schema.set(place, field.with_type(pa.string()))
    with open(path, "wb") as file, parquet.ParquetWriter(file, schema) as writer:
        for band in table:
            writer.write_table(as_arrow(band).cast(schema))


def _write_json_lines(table: Spool, path: str) -> None:
    with open(path, "w", encoding="utf-8", newline="") as file:
        for band in table:
            band.to_json(file, orient="records", lines=True, double_precision=15)


def _write_styled(name: str, table: Spool, path: str) -> None:
    style = STYLES[name]
    (header,), is_number = cells(table.last.head(0))
    rows = (list(map(style.escaped, row)) for band in table for row in cells(band)[0][1:])
    with open(path, "w", encoding="utf-8") as file:
        for line in style.table_lines(list(map(style.escaped, header)), rows, is_number):
            file.write(f"{line}\n")


_write_latex, _write_markdown = partial(_write_styled, "latex"), partial(_write_styled, "markdown")


# Any other table is CSV.
WRITERS: dict[str, Callable[[Spool, str], None]] = {
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _write_json_lines),
    ".tex": _write_latex,
    ".md": _write_markdown,
}
CSV_SUFFIXES = {".csv", ".tsv", ".txt"}
NEVER_PACKED = {".parquet", ".pq", ".xlsx"}  # nothing reads them from inside another file


def check_table_destination(path: str | None, *inputs: str | None) -> None:
    """`check_destination` for a table, whose suffix must not promise another format."""
    check_destination(path, *inputs)
    if path is None or is_stream(path):
        return
    suffix, inner = PurePath(path.lower()).suffix, _format_suffix(path)
    if suffix in PACKERS and inner in NEVER_PACKED:
        unwritten = f"{inner} inside {suffix}"
    elif suffix[1:2].isalpha() and suffix not in {*CSV_SUFFIXES, *WRITERS, *PACKERS}:
        unwritten = suffix
    else:
        return
    raise ValueError(
        f"Cannot write {path!r}: {unwritten} is not written. Give .csv, .parquet or .jsonl."
    )


def _format_suffix(path: str) -> str:
    """Return the suffix before those of the packing: .csv for lists.csv.tar.gz."""
    name = PurePath(path.lower())
    while name.suffix in PACKERS:
        name = PurePath(name.stem)
    return name.suffix


def _writer(path: str) -> Callable[[Spool, str], None]:
    return WRITERS.get(_format_suffix(path), _write_csv)


def _write_table(table: Spool, name: PurePath, path: str) -> None:
    """Write to `path` what a file of this name holds."""
    pack = PACKERS.get(name.suffix.lower())
    if pack is None:
        _writer(name.name)(table, path)
        return
    with draft_of(os.path.join(os.path.dirname(path), name.stem)) as content:
        _write_table(table, PurePath(name.stem), content)
        pack(content, name.stem, path)


def check_destination(path: str | None, *inputs: str | None) -> None:
    """Refuse a file that cannot or must not be written, before the work and not after it.

    It also clears away what a killed job has left there, even if this one writes nothing.
    """
    if path is None:
        return
    target = os.path.realpath(path)
    if (
        os.path.isdir(target)
        or path.endswith(os.sep)
        or not (is_stream(path) or os.path.isdir(os.path.dirname(target)))
    ):
        raise ValueError(f"Cannot write {path!r}. Give a file name in a folder that exists.")
    for other in (os.path.realpath(os.path.expanduser(given)) for given in inputs if given):
        both_exist = os.path.isfile(target) and os.path.isfile(other)
        if (
            os.path.samefile(target, other)
            if both_exist
            else target == other and not is_stream(path)
        ):
            raise ValueError(f"{path!r} is already in use by this command. Write to another file.")
    if not is_stream(path):
        remove_forgotten(target)
        if os.path.exists(target) and not os.access(target, os.W_OK):
            raise ValueError(f"{path!r} is read-only. Write to another file.")
        try:
            files.check_writable(path)
        except OSError as error:
            way_out = " Give another folder." if error.filename else ""
            raise ValueError(f"Cannot write {path!r}: {error.strerror}.{way_out}") from None


@contextmanager
def _signals_as_exits() -> Iterator[None]:
    """Let a scheduler's SIGTERM unwind like Ctrl-C, so that the draft is removed."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [
        getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if is_main and hasattr(signal, name)
    ]
    numbers = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def write_safely(
    path: str, write: Callable[[str], Any], mode: int = files.ANY_MODE, version: Any = None
) -> None:
    """`write_whole`, which also cleans up after a signal, and says what a failure has left."""
    try:
        with _signals_as_exits():
            files.write_whole(path, write, mode, version)
    except BrokenPipeError:
        raise
    except OSError as error:
        is_kept = os.path.isfile(path) and not is_stream(path)
        kept = " The earlier file is unchanged." if is_kept else ""
        raise OSError(f"Cannot write {path}: {error.strerror or error}.{kept}") from None


def save(frame: pd.DataFrame, path: str, summary: Any = None) -> None:
    """A table that is for reading, and not for programs, holds the summary."""
    writer = _writer(path)
    table = summary if summary is not None and writer in (_write_latex, _write_markdown) else frame
    save_bands([table], path)


def save_bands(bands: Iterable[pd.DataFrame], path: str, mode: int = files.ANY_MODE) -> None:
    """Write one table from its bands, of which memory holds one at a time."""
    n_rows = 0

    def write(draft: str) -> None:
        nonlocal n_rows
        with spool(bands, None if is_stream(draft) else os.path.dirname(draft)) as table:
            _write_table(table, PurePath(path), draft)
            n_rows = table.n_rows

    write_safely(path, write, mode)
    note(f"Wrote {n_rows:,} rows to {path}.")


_stages = ["the data"]


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Say what the command is working on, for its signs of life."""
    _stages.append(name)
    try:
        yield
    finally:
        _stages.pop()


@contextmanager
def signs_of_life() -> Iterator[None]:
    """In a log, where no progress bar shows, write a line now and then."""
    is_over, start = threading.Event(), time.monotonic()

    def report() -> None:
        while not is_over.wait(SECONDS_BETWEEN_SIGNS):
            note(f"Still working on {_stages[-1]}, after {time.monotonic() - start:,.0f} seconds.")

    if not has_display():
        threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()
