"""Step 1: find a source's format and its files, and open them. The format follows the suffix."""

from __future__ import annotations

import io
import lzma
import os
import re
import tarfile
import zipfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import Any, BinaryIO, NamedTuple, TextIO
from urllib.parse import unquote

import numpy as np

from .._core import checks
from .._core.checks import argument, shown
from .._core.lazy import pa
from .._data.schema import Schema

LONGEST_LINE = 100_000  # characters of delimited text
BLOCK = 2**20  # characters
ALWAYS_UNPACKED = 2**25  # bytes; max_expansion applies beyond this
ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
COMPRESSED = {*ARROW_CODECS, ".xz", ".zip", ".tar"}
FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat"], "text"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "JSON"),
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    ".xlsx": "xlsx",
    ".mtx": "MatrixMarket",
}
# These keep removed parts beside the live ones, and only their log tells which is which.
TABLE_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}
EMPTY_KEY = "__HIVE_DEFAULT_PARTITION__"

_UNDECODED = re.compile("[\udc80-\udcff]")  # what errors="surrogateescape" makes of a bad byte


class BadFile(ValueError):
    """What is wrong with a file or frame. `naming_errors` puts its name in front."""


class NoRows(BadFile):
    """The source has no row of data. For some callers that is no mistake."""


class Part(NamedTuple):
    """One file of a source."""

    path: str
    name: str  # within its folder; empty if the file is the whole source
    keys: dict[str, str | None]  # the columns that folders such as date=2024-03-01 give it

    def name_row(self, row: str) -> str:
        return f"{row} of {self.name}" if self.name else row


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """Put the name of a source or a part, if it has one, in front of what is wrong with it."""
    start = f"{name}: " if name else ""
    try:
        yield
    except BadFile as error:
        raise type(error)(f"{start}{error}") from None
    except UnicodeError as error:
        raise BadFile(f"{start}{error}. Check {argument('encoding')}.") from None


@contextmanager
def reading_as(form: str) -> Iterator[None]:
    """Each library has errors of its own for a damaged file."""
    try:
        yield
    except (BadFile, FileNotFoundError, PermissionError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise BadFile(f"it cannot be read as {form}: {str(error)[:300]}") from None


def find_parts(path: str) -> tuple[str, list[Part]]:
    """Return the format and the files of a source. A folder's are in the order of their names."""
    if not os.path.isdir(path):
        return _format_of(path) or "text", [Part(path, "", {})]
    folder = Path(os.path.abspath(path))
    for outer in folder.parents:  # the folder may be one partition of a table
        _refuse_table_log(outer)
        if "=" not in outer.name and outer.name != "data":
            break
    parts = [_part_of(file, folder) for file in _list_files(folder)]
    if not parts:
        raise NoRows("the folder holds no files.")
    # Hive writes Parquet without a suffix.
    examples = {_format_of(part.path) or "Parquet": part.name for part in reversed(parts)}
    if len(examples) > 1 or not examples.keys() <= {"Parquet", "text", "JSON"}:
        raise BadFile(
            "a folder's files must all be Parquet, all delimited text or all JSON, and it holds "
            f"{shown(sorted(examples.values()))}. Name one file, or move the others out."
        )
    return next(iter(examples)), parts


def _format_of(path: str) -> str | None:
    suffixes = [suffix for suffix in PurePath(path.lower()).suffixes if suffix not in COMPRESSED]
    return FORMATS.get(suffixes[-1]) if suffixes else None


def _list_files(folder: Path) -> Iterator[Path]:
    """Yield the files at any depth, without hidden ones and marks such as _SUCCESS."""
    _refuse_table_log(folder)
    for entry in sorted(folder.iterdir(), key=_natural_order):
        if entry.name.startswith((".", "_")) and "=" not in entry.name:
            continue
        if entry.is_dir():
            yield from _list_files(entry)
        else:
            yield entry


def _natural_order(entry: Path) -> tuple[str, str]:
    """Put part-2 before part-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), entry.name), entry.name


def _refuse_table_log(folder: Path) -> None:
    for kind, log in TABLE_LOGS.items():
        if any(folder.glob(log)):
            raise BadFile(
                f"its files belong to a table of {kind} ({log}), and some may hold rows that were "
                f"removed. Read it with a library for {kind}, such as Polars or Spark, and give "
                "the frame, or export it as plain Parquet."
            )


def _part_of(file: Path, folder: Path) -> Part:
    name = file.relative_to(folder)
    pairs = [unquote(inner).split("=", 1) for inner in name.parent.parts if "=" in inner]
    keys = {key: None if value == EMPTY_KEY else value for key, value in pairs}
    return Part(str(file), name.as_posix(), keys)


def check_expansion(packed: float, unpacked: float, schema: Schema) -> None:
    if unpacked > max(ALWAYS_UNPACKED, schema.max_expansion * packed):
        raise BadFile(
            f"it unpacks to more than {schema.max_expansion:g} times its size, which is the limit. "
            f"Real ratings hardly ever do. If these do, raise {argument('max_expansion')}."
        )


class _CountedFile(io.FileIO):
    """A pipe has no size, so the bytes are counted as they come."""

    n_read = 0

    def readinto(self, buffer: Any) -> Any:
        count = super().readinto(buffer)
        self.n_read += count or 0
        return count


class _Limited(io.RawIOBase):
    """A decompressed stream that stops at the limit, and names damage."""

    def __init__(self, stream: Any, file: _CountedFile, schema: Schema) -> None:
        self.stream, self.file, self.schema, self.n_read = stream, file, schema, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with reading_as("compressed data, and may be damaged"):
            count = self.stream.readinto(buffer)
        self.n_read += count
        check_expansion(self.file.n_read, self.n_read, self.schema)
        return count


@contextmanager
def open_bytes(path: str, schema: Schema) -> Iterator[BinaryIO]:
    """Yield a file's bytes, unpacked. It makes one pass, so that a pipe works too."""
    with ExitStack() as files:
        counted = _CountedFile(path)
        file = files.enter_context(io.BufferedReader(counted))
        packing = _packing_of(path, file)
        if packing is None:
            yield file
            return
        with reading_as(packing.removeprefix(".")):
            stream = files.enter_context(_unpack(file, packing, files))
        yield io.BufferedReader(_Limited(stream, counted, schema), BLOCK)


def _packing_of(path: str, file: Any) -> str | None:
    """Gzip is known by its first bytes, since a pipe has no suffix."""
    suffixes = PurePath(path.lower()).suffixes
    if suffixes and suffixes[-1] in COMPRESSED:
        if ".tar" in suffixes[-2:]:
            return ".tar"
        if suffixes[-1] != ".gz":
            return suffixes[-1]
    return ".gz" if file.peek(2).startswith(b"\x1f\x8b") else None


def _unpack(file: BinaryIO, packing: str, files: ExitStack) -> Any:
    """Arrow unpacks all that it knows. pandas would hold a zip's whole content in memory."""
    if packing in ARROW_CODECS:
        return pa.CompressedInputStream(file, ARROW_CODECS[packing])
    if packing == ".xz":
        return lzma.LZMAFile(file)
    if packing == ".zip":
        archive = files.enter_context(zipfile.ZipFile(file))
        return archive.open(_only([name for name in archive.namelist() if not name.endswith("/")]))
    tape = files.enter_context(tarfile.open(fileobj=file))  # noqa: SIM115
    return tape.extractfile(_only([member.name for member in tape if member.isfile()]))


def _only(names: list[str]) -> str:
    """Return an archive's one file, apart from the hidden ones that macOS adds."""
    files = [name for name in names if not PurePath(name).name.startswith(("._", ".DS_Store"))]
    if len(files) != 1:
        raise BadFile(f"it holds {len(files)} files, {shown(files)}. Unpack the one to read.")
    return files[0]


def read_blocks(path: str, schema: Schema) -> Generator[str, None, None]:
    """Yield a file's text in blocks of whole lines."""
    with open_bytes(path, schema) as stream:
        try:
            text = io.TextIOWrapper(stream, schema.encoding, errors="surrogateescape")
        except LookupError:
            wanted = "one such as utf-8 or cp1252"
            raise checks.invalid("encoding", schema.encoding, wanted) from None
        with text:
            yield from split_into_blocks(text, schema)


def split_into_blocks(text: TextIO, schema: Schema) -> Iterator[str]:
    """Yield blocks of whole lines. Each ends with a newline."""
    has_line_limit = schema.format != "JSON"  # where all records may stand on one line
    way_out = f"Give {argument('encoding')}, such as cp1252 or utf-16, or the format's suffix."
    lines_before = 0

    def refuse(place: int, cause: str) -> BadFile:
        line = lines_before + block.count("\n", 0, place) + 1
        return BadFile(f"line {line} {cause}")

    while block := text.read(BLOCK) + text.readline(LONGEST_LINE + 1 if has_line_limit else -1):
        if "\0" in block:
            cause = "has a NUL byte, so this is a binary file or UTF-16 text"
            raise refuse(block.index("\0"), f"{cause}. {way_out}")
        if not block.isascii() and (bad := _UNDECODED.search(block)):
            byte = ord(bad[0]) - 0xDC00
            cause = f"has the byte {byte:#x}, so this is binary or not {schema.encoding}"
            raise refuse(bad.start(), f"{cause}. {way_out}")
        block = block if block.endswith("\n") else block + "\n"
        if has_line_limit and (place := _find_long_line(block)) is not None:
            cause = f"is longer than the limit of {LONGEST_LINE:,} characters"
            raise refuse(place, f"{cause}. Put one record on each line.")
        yield block.replace("\ufeff", "")  # a byte order mark; files joined by cat have several
        codes = np.frombuffer(block.encode(), np.uint8)  # str.count takes twice as long
        lines_before += int(np.count_nonzero(codes == ord("\n")))


def _find_long_line(block: str) -> int | None:
    for place in range(0, len(block), LONGEST_LINE):  # a line too long holds one of these
        if block.index("\n", place) - block.rfind("\n", 0, place) - 1 > LONGEST_LINE:
            return place
    return None


def write_cell(cell: Any, schema: Schema) -> str:
    """Return a typed cell as text. A number gets the decimal mark that text is read with."""
    if isinstance(cell, float):
        return str(cell).replace(".", schema.decimal or ".")
    return str(cell)
