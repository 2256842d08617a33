"""Step 1: open a source, as blocks of text or as a frame. A file's format follows its suffix."""

from __future__ import annotations

import io
import json
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from itertools import islice
from pathlib import PurePath
from typing import Any, TextIO

import numpy as np

from .._core import checks
from .._core.checks import argument, shown
from .._core.files import mode_of
from .._core.lazy import is_frame, pa, pd
from .._data.columns import as_frame
from .._data.schema import Schema

LONGEST_LINE = 100_000  # characters
BLOCK = 2**20  # characters
ALWAYS_UNPACKED = 2**25  # bytes; max_expansion applies beyond this
BYTES_PER_RATING = 4  # the least that one takes in a text file
COMPRESSED = {".gz", ".bz2", ".xz", ".zst", ".zip", ".tar"}
FORMATS = {".parquet": "Parquet", ".pq": "Parquet", ".xlsx": "xlsx", ".mtx": "MatrixMarket"}
FORMATS |= dict.fromkeys([".jsonl", ".ndjson", ".json"], "JSON lines")
RECORDS_AT_ONCE = 2**14
SEVERAL = "(several values)"  # in place of a list or an object within a JSON record

_UNDECODED = re.compile("[\udc80-\udcff]")  # what errors="surrogateescape" makes of a bad byte
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


class BadFile(ValueError):
    """What is wrong with a file or frame. `opened` puts its name in front."""


class NoRows(BadFile):
    """The source has no row of data. For some callers that is no mistake."""


@contextmanager
def opened(source: Any, schema: Schema) -> Iterator[tuple[Any, Schema]]:
    """Yield a frame or an iterator of text blocks, and the Schema with its format."""
    source = os.fsdecode(source) if isinstance(source, bytes | os.PathLike) else as_frame(source)
    if not (isinstance(source, str) or is_frame(source)):
        wanted = "a path, a DataFrame or a sparse matrix"
        raise TypeError(f"The data is a {type(source).__name__}. Give {wanted}.")
    try:
        with ExitStack() as files:
            yield (source, schema) if is_frame(source) else _opened_file(source, schema, files)
    except BadFile as error:
        raise type(error)(f"{'The DataFrame' if is_frame(source) else source}: {error}") from None
    except UnicodeError as error:
        raise ValueError(f"{source}: {error}. Check {argument('encoding')}.") from None


def _opened_file(path: str, schema: Schema, files: ExitStack) -> tuple[Any, Schema]:
    path = os.path.expanduser(path)
    suffixes = [suffix for suffix in PurePath(path.lower()).suffixes if suffix not in COMPRESSED]
    form = "Parquet" if os.path.isdir(path) else FORMATS.get("".join(suffixes[-1:]), "text")
    schema = replace(schema, format=form, mode=mode_of(path))
    if form in ("JSON lines", "MatrixMarket") and schema.layout != "long":
        raise BadFile(f"layout={schema.layout!r} is not possible with {form}. Leave it out.")
    if form == "Parquet":
        return _parquet(path, schema), schema
    if form == "xlsx":  # as text, so that titles and headers are found as in any other file
        return _blocks(io.StringIO(_sheet(path, schema), None), "Unicode"), replace(schema, sep=",")
    stream = _unpacked(path, schema, files)
    if form == "MatrixMarket":
        return _matrix_market(stream.read().rstrip() + b"\n", schema), schema
    try:
        text = io.TextIOWrapper(stream, schema.encoding, errors="surrogateescape")
    except LookupError:
        raise checks.invalid("encoding", schema.encoding, "one such as utf-8 or cp1252") from None
    blocks = _blocks(files.enter_context(text), schema.encoding)
    return blocks if form == "text" else _json_lines(blocks, schema), schema


def _check_expansion(packed: float, unpacked: float, schema: Schema) -> None:
    if unpacked > max(ALWAYS_UNPACKED, schema.max_expansion * packed):
        raise BadFile(
            f"it unpacks to more than {schema.max_expansion:g} times its size, which is the limit. "
            f"Real ratings hardly ever do. If these do, raise {argument('max_expansion')}."
        )


class _CountedFile(io.FileIO):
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
        try:
            count = self.stream.readinto(buffer)
        except _DAMAGE as error:
            raise BadFile(f"the compressed data is damaged: {error}") from None
        self.n_read += count
        _check_expansion(self.file.n_read, self.n_read, self.schema)
        return count


def _unpacked(path: str, schema: Schema, files: ExitStack) -> Any:
    """Return the file's bytes as a stream. It makes one pass, so that a pipe works too."""
    file = files.enter_context(io.BufferedReader(raw := _CountedFile(path)))
    *_, inner, ending = "", "", *PurePath(path.lower()).suffixes
    method = ".tar" if inner == ".tar" and ending in COMPRESSED else ending
    if method not in COMPRESSED or method == ".gz":
        if file.peek(2)[:2] != b"\x1f\x8b":
            return file
        method = ".gz"
    with _read_as(method[1:]):
        if method == ".zip":
            archive = files.enter_context(zipfile.ZipFile(file))
            stream: Any = archive.open(_only([n for n in archive.namelist() if n[-1] != "/"]))
        elif method == ".tar":
            tape = files.enter_context(tarfile.open(fileobj=file))  # noqa: SIM115
            stream = tape.extractfile(_only([member.name for member in tape if member.isfile()]))
        elif method == ".zst":
            stream = pa.CompressedInputStream(file, "zstd")
        else:
            stream = import_module({".gz": "gzip", ".xz": "lzma"}.get(method, "bz2")).open(file)
    return io.BufferedReader(_Limited(files.enter_context(stream), raw, schema), BLOCK)


def _only(names: list[str]) -> str:
    """Return an archive's one file, apart from the hidden ones that macOS adds."""
    files = [name for name in names if not PurePath(name).name.startswith(("._", ".DS_Store"))]
    if len(files) != 1:
        raise BadFile(f"it holds {len(files)} files, {shown(files)}. Unpack the one to read.")
    return files[0]


def _blocks(text: TextIO, encoding: str) -> Iterator[str]:
    """Yield blocks of whole lines. Each ends with a newline."""
    lines_before = 0

    def refuse(place: int, cause: str) -> BadFile:
        line = lines_before + block.count("\n", 0, place) + 1
        return BadFile(f"line {line} {cause}")

    while block := text.read(BLOCK) + text.readline(LONGEST_LINE + 1):
        way_out = f"Give {argument('encoding')}, such as cp1252 or utf-16, or the format's suffix."
        if "\0" in block:
            cause = "has a NUL byte, so this is a binary file or UTF-16 text"
            raise refuse(block.index("\0"), f"{cause}. {way_out}")
        if not block.isascii() and (bad := _UNDECODED.search(block)):
            cause = f"has the byte {ord(bad[0]) - 0xDC00:#x}, so this is binary or not {encoding}"
            raise refuse(bad.start(), f"{cause}. {way_out}")
        block = block if block.endswith("\n") else block + "\n"
        for place in range(0, len(block), LONGEST_LINE):  # a line too long holds one of these
            if block.index("\n", place) - block.rfind("\n", 0, place) - 1 > LONGEST_LINE:
                cause = f"is longer than the limit of {LONGEST_LINE:,} characters"
                raise refuse(place, f"{cause}. Put one record on each line.")
        yield block.replace("\ufeff", "")  # a byte order mark; files joined by cat have several
        codes = np.frombuffer(block.encode(), np.uint8)  # str.count takes twice as long
        lines_before += int(np.count_nonzero(codes == ord("\n")))


@contextmanager
def _read_as(form: str) -> Iterator[None]:
    """Each library has errors of its own for a damaged file."""
    try:
        yield
    except (BadFile, FileNotFoundError, PermissionError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise BadFile(f"it cannot be read as {form}: {str(error)[:300]}") from None


def _parquet(path: str, schema: Schema) -> pd.DataFrame:
    """Return a file, or the parts in a folder. Names such as user=007 are a column of text."""
    from pyarrow import dataset

    with _read_as("a Parquet folder, and is not a file" if os.path.isdir(path) else "Parquet"):
        parts = dataset.dataset(path := os.path.abspath(path))
        size = sum(map(os.path.getsize, parts.files))
        _check_expansion(size, BYTES_PER_RATING * parts.count_rows(), schema)
        folders = PurePath(os.path.relpath(parts.files[0], path)).parts[:-1] if size else ()
        keys = [folder.partition("=")[0] for folder in folders if "=" in folder]
        texts = pa.schema([(key, pa.string()) for key in keys if key not in parts.schema.names])
        parts = dataset.dataset(path, partitioning=dataset.partitioning(texts, flavor="hive"))
        return as_frame(parts.to_table())


def _sheet(path: str, schema: Schema) -> str:
    """Return the chosen sheet of a workbook, or its only one with content, as CSV."""
    checks.import_extra("openpyxl", "xlsx")
    with open(path, "rb") as file, _read_as("xlsx"):
        unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
        _check_expansion(os.path.getsize(path), unpacked, schema)
        with pd.ExcelFile(file, engine="openpyxl") as book:
            names = [one.title for one in book.book.worksheets if any(map(any, one.values))]
            chosen = names if schema.sheet is None else {str(schema.sheet)} & set(names)
            if len(chosen) != 1:
                raise BadFile(f"its sheets are {shown(names)}. Name one with {argument('sheet')}.")
            sheet = pd.read_excel(book, min(chosen), header=None, dtype=object, na_filter=False)
    cells = [[_as_written(cell, schema) for cell in row] for row in sheet.to_numpy().tolist()]
    return pd.DataFrame(cells).to_csv(header=False, index=False)


def _as_written(cell: Any, schema: Schema) -> str:
    """A number has no decimal mark of its own, so it gets the one that text is read with."""
    is_number = isinstance(cell, float | _Fraction)
    return str(cell).replace(".", schema.decimal or ".") if is_number else str(cell)


class _Fraction(str):
    """A JSON number with a point, as it is written."""


def _json_lines(blocks: Iterator[str], schema: Schema) -> pd.DataFrame:
    """Return the records as text, by line. Arrow's own reader would round long ids."""
    exact: Any = {"parse_int": str, "parse_float": _Fraction, "parse_constant": lambda _: None}
    keeps_types = schema.kind == "features"  # whose cells may be lists or vectors
    decoder = json.JSONDecoder() if keeps_types else json.JSONDecoder(**exact)

    def record(number: int, line: str) -> dict[str, Any]:
        try:
            return {key: text(value) for key, value in decoder.decode(line).items()}
        except (ValueError, AttributeError, RecursionError):
            raise BadFile(f"line {number} is not one JSON object. Put one on each line.") from None

    def text(value: Any) -> Any:
        if keeps_types or value is None:
            return value
        if isinstance(value, list | dict):
            return SEVERAL
        return _as_written(int(value) if isinstance(value, bool) else value, schema)

    lines = enumerate((line for block in blocks for line in block.split("\n")[:-1]), 1)
    records = ((number, record(number, line)) for number, line in lines if line.strip())
    parts, dtype = [pd.DataFrame()], object if keeps_types else "string[pyarrow]"
    while part := dict(islice(records, RECORDS_AT_ONCE)):
        parts.append(pd.DataFrame(list(part.values()), list(part), dtype=dtype))
    return pd.concat(parts[1:] or parts)


def _matrix_market(data: bytes, schema: Schema) -> pd.DataFrame:
    """Ids are the row and column numbers as they are written, from 1."""
    from scipy.io import mminfo, mmread

    with _read_as("MatrixMarket"):
        _, _, n_entries, form, kind, _ = mminfo(io.BytesIO(data))
        if form != "coordinate" or kind == "complex" or n_entries > len(data) or b"\0" in data:
            raise BadFile("it must be text that lists real entries, in the 'coordinate' format.")
        # SciPy reads a value as far as it looks like a number, and drops the rest of the line.
        real = rb"[ \t]+[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
        value = {"pattern": b"", "integer": rb"[ \t]+[-+]?\d+(\.0*)?"}.get(kind, real)
        other = re.compile(rb"(?m)^(?![ \t]*(\d+[ \t]+\d+" + value + rb"|%.*)?[ \t\r]*$).+")
        sizes = re.search(rb"(?m)^[ \t]*\d.*\n", data)
        if sizes and (bad := other.search(data, sizes.end())):
            line, text = data.count(b"\n", 0, bad.start()) + 1, bad[0].decode(errors="replace")
            raise BadFile(
                f"line {line}: {shown(text.strip())} is not a row, a column and the {kind} value "
                "that the header announces. Correct it, and write decimals with a point."
            )
        matrix: Any = mmread(io.BytesIO(data))
    role = "quantity" if schema.kind == "events" else "rating"
    return pd.DataFrame({"user": matrix.row + 1, "item": matrix.col + 1, role: matrix.data})
