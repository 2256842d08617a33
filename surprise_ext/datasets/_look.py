"""Step 1, look: open a source, and take the sample from which its layout is decided."""

from __future__ import annotations

import csv
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from itertools import chain
from pathlib import PurePath
from typing import Any, TextIO

from .._core import checks
from .._core.checks import argument
from .._core.lazy import is_frame, pd
from .._data.repeats import DUPLICATES

LONGEST_LINE = 100_000  # characters
BLOCK = 2**20  # characters
ALWAYS_UNPACKED = 2**25  # bytes; max_expansion applies beyond this
NEWLINE = "\n"  # CRLF and CR become this as they are read
HEAD_LINES = 400  # from which the layout is worked out
COMPRESSED = {".gz", ".bz2", ".xz", ".zst", ".zip", ".tar"}
BYTES_PER_RATING = 4  # the least that one takes in a text file
FORMATS = {".parquet": "Parquet", ".pq": "Parquet", ".xlsx": "xlsx", ".mtx": "MatrixMarket"}
FORMATS |= dict.fromkeys([".jsonl", ".ndjson", ".json"], "JSON lines")
SHEET_SEPARATOR = "|"  # between the cells of a sheet that has been turned into text
MAX_EXPANSION = 100
LAYOUTS = ["long", "wide", "lists"]

Head = dict[int, str]  # the first lines that are not blank, by number
Chosen = Mapping[str, Any]  # the caller's `columns`, by role: a name, a position or None

_UNDECODED = re.compile("[\udc80-\udcff]")  # what errors="surrogateescape" makes of a bad byte
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


@dataclass(frozen=True)
class Arguments:
    """What the caller has said of a source. Each argument switches a guess off."""

    columns: Chosen | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    layout: str = "long"
    missing: Any = None
    duplicates: str = "mean"
    time_format: str | None = None
    max_expansion: float = MAX_EXPANSION
    value_role: str = "rating"  # of the entries of a matrix

    def __post_init__(self) -> None:
        sep = self.sep
        if sep is not None and not (isinstance(sep, str) and sep and set(sep).isdisjoint('"\r\n')):
            raise ValueError(
                f"sep={checks.shown(sep)} is not valid: give the text between fields, such as ';'."
            )
        if self.decimal is not None:
            checks.choice("decimal", self.decimal, [".", ","])
        checks.choice("layout", self.layout, LAYOUTS)
        checks.choice("duplicates", self.duplicates, DUPLICATES)
        if self.max_expansion != float("inf"):
            checks.number("max_expansion", self.max_expansion, 1)
        if self.time_format is not None and "%" not in str(self.time_format):
            raise ValueError(
                f"time_format={checks.shown(self.time_format)} is not valid: give a form such as "
                "'%d/%m/%Y %H:%M'."
            )
        if self.missing is not None and self.layout != "wide":
            raise ValueError('missing= is for layout="wide". Give both, or neither.')
        if self.columns is not None and self.layout != "long":
            raise ValueError(f"columns= is not possible with layout={self.layout!r}. Leave it out.")


class BadFile(ValueError):
    """What is wrong with a file or frame. `blamed_on` puts its name in front."""


@contextmanager
def blamed_on(name: object) -> Iterator[None]:
    try:
        yield
    except BadFile as error:
        raise ValueError(f"{name}: {error}") from None


def check_expansion(packed: float, unpacked: float, max_expansion: float) -> None:
    if unpacked > max(ALWAYS_UNPACKED, max_expansion * packed):
        raise BadFile(
            f"it unpacks to more than {max_expansion:g} times its size, which is the limit. Real "
            f"ratings hardly ever do. If these do, raise {argument('max_expansion')}."
        )


class _CountedFile(io.FileIO):
    n_read = 0

    def readinto(self, buffer: Any) -> Any:
        count = super().readinto(buffer)
        self.n_read += count or 0
        return count


class _Unpacked(io.RawIOBase):
    """A decompressed stream that stops at the limit, and names damage."""

    def __init__(self, stream: Any, file: _CountedFile, max_expansion: float) -> None:
        self.stream, self.file, self.max_expansion, self.n_read = stream, file, max_expansion, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self.stream.readinto(buffer)
        except _DAMAGE as error:
            raise BadFile(f"the compressed data is damaged: {error}") from None
        self.n_read += count
        check_expansion(self.file.n_read, self.n_read, self.max_expansion)
        return count


@contextmanager
def open_bytes(path: str, max_expansion: float) -> Iterator[Any]:
    """Yield the file, decompressed. It makes one pass, so that a pipe works too."""
    raw = _CountedFile(os.path.expanduser(path))
    with io.BufferedReader(raw) as file, ExitStack() as opened:
        suffixes = PurePath(path.lower()).suffixes[-2:]
        method = (
            "tar"
            if ".tar" in suffixes[:1] and suffixes[-1] in COMPRESSED
            else "".join(suffixes[-1:])[1:]
        )
        if f".{method}" not in COMPRESSED or method == "gz":
            method = "gzip" if file.peek(2)[:2] == b"\x1f\x8b" else ""
        if not method:
            yield file
            return
        try:
            stream = opened.enter_context(_decompressed(file, method, opened))
        except (*_DAMAGE, ValueError, RuntimeError) as error:
            raise BadFile(
                f"it cannot be unpacked as {method}: {str(error)[:300]}. Give an archive of one "
                "file, or unpack it."
            ) from None
        yield io.BufferedReader(_Unpacked(stream, raw, max_expansion), BLOCK)


def _decompressed(file: Any, method: str, opened: ExitStack) -> Any:
    if method == "zip":
        archive = opened.enter_context(zipfile.ZipFile(file))
        return archive.open(
            _only_file(name for name in archive.namelist() if not name.endswith("/"))
        )
    if method == "tar":
        tape = opened.enter_context(tarfile.open(fileobj=file))  # noqa: SIM115
        return tape.extractfile(_only_file(member.name for member in tape if member.isfile()))
    module = {"gzip": "gzip", "bz2": "bz2", "xz": "lzma", "zst": "zstandard"}[method]
    return import_module(module).open(file, "rb")


def _only_file(names: Iterable[str]) -> str:
    """Return an archive's one file, apart from the hidden ones that macOS adds."""
    files = [name for name in names if not PurePath(name).name.startswith(("._", ".DS_Store"))]
    if len(files) != 1:
        raise ValueError(f"it holds {len(files)} files, {checks.shown(files)}")
    return files[0]


@contextmanager
def open_blocks(path: str, encoding: str, max_expansion: float) -> Iterator[Iterator[str]]:
    """Yield a text file as blocks of whole lines."""
    with open_bytes(path, max_expansion) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        except LookupError:
            raise ValueError(
                f"encoding={encoding!r} is not known. Give one such as utf-8, cp1252 or utf-16."
            ) from None
        try:
            yield checked_blocks(text, encoding)
        except UnicodeError as error:
            raise BadFile(f"{error}. Check {argument('encoding')}.") from None


def checked_blocks(text: TextIO, encoding: str) -> Iterator[str]:
    """Each block ends with a newline."""
    lines_before = 0

    def refuse(block: str, place: int, cause: str) -> BadFile:
        return BadFile(f"line {lines_before + block.count(NEWLINE, 0, place) + 1} {cause}")

    while block := text.read(BLOCK):
        block += text.readline(LONGEST_LINE + 1)
        if "\0" in block:
            raise refuse(
                block,
                block.index("\0"),
                "has a NUL byte, so this is a binary file or UTF-16 text. Give a Parquet, xlsx or "
                f"zip file its suffix, or give {argument('encoding')}.",
            )
        if not block.isascii() and (bad := _UNDECODED.search(block)):
            raise refuse(
                block,
                bad.start(),
                f"has the byte {ord(bad[0]) - 0xDC00:#x}, so this is a binary file or not "
                f"{encoding} text. Give {argument('encoding')}, such as cp1252 or utf-16.",
            )
        block = block if block.endswith(NEWLINE) else block + NEWLINE
        for place in range(0, len(block), LONGEST_LINE):  # a line too long holds one of these
            if block.index(NEWLINE, place) - block.rfind(NEWLINE, 0, place) - 1 > LONGEST_LINE:
                raise refuse(
                    block,
                    place,
                    f"is longer than the limit of {LONGEST_LINE:,} characters. Put one record on "
                    "each line.",
                )
        yield block.replace("\ufeff", "")  # a byte order mark; files joined by cat have several
        lines_before += block.count(NEWLINE)


def first_lines(blocks: Iterator[str], count: int) -> tuple[dict[int, str], list[str]]:
    """Return the first lines with content, by number; and the blocks that were taken for them."""
    lines: dict[int, str] = {}
    taken, number = [], 1
    while len(lines) < count and (block := next(blocks, "")):
        taken.append(block)
        done = 0
        for match in re.finditer(r"[^\s,;|].*", block):
            number += block.count(NEWLINE, done, match.start())
            done = match.start()
            lines[number] = block[block.rfind(NEWLINE, 0, done) + 1 : match.end() + 1]
            if len(lines) == count:
                break
        number += block.count(NEWLINE, done)
    return lines, taken


@contextmanager
def _opened_as(kind: str) -> Iterator[None]:
    """Each library has errors of its own for a damaged file."""
    try:
        yield
    except (BadFile, FileNotFoundError, PermissionError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise BadFile(f"it cannot be read as {kind}: {str(error)[:300]}") from None


def load_ids(path: str, encoding: str) -> list[str]:
    """Return an id from each line of a text file. It may be quoted, as a spreadsheet saves it."""
    with blamed_on(path), open_blocks(path, encoding, Arguments.max_expansion) as blocks:
        lines = [line.strip() for block in blocks for line in block.split(NEWLINE)]
    quoted = re.compile(r'"((?:[^"]|"")*)"')
    unquoted = (
        m[1].replace('""', '"') if (m := quoted.fullmatch(line)) else line for line in lines
    )
    return [line.strip() for line in unquoted if line]


@dataclass(frozen=True)
class Sample:
    """The start of a source, and the means to read all of it."""

    format: str  # "text", "json", "frame", or "table" for a file that a library has read as a frame
    lines: Head = field(default_factory=dict)  # of text
    blocks: Any = None  # all text, from the first line
    frame: Any = None
    sep: str | None = None  # where the format settles it


@contextmanager
def look(source: Any, given: Arguments) -> Iterator[Sample]:
    """Open a DataFrame or a path. A file's format follows its suffix."""
    if is_frame(source):
        yield Sample("frame", frame=source)
        return
    suffixes = [suffix for suffix in PurePath(source.lower()).suffixes if suffix not in COMPRESSED]
    file_format = FORMATS.get(suffixes[-1] if suffixes else "", "text")
    if file_format in ("JSON lines", "MatrixMarket") and given.layout != "long":
        raise BadFile(f"layout={given.layout!r} is not possible with {file_format}. Leave it out.")
    if file_format == "Parquet":
        yield Sample("table", frame=_parquet(source, given))
    elif file_format == "MatrixMarket":
        yield Sample("table", frame=_matrix_market(source, given))
    elif file_format == "xlsx":
        yield text_sample(_first_sheet(source, given), SHEET_SEPARATOR)
    else:
        with open_blocks(source, given.encoding, given.max_expansion) as blocks:
            yield text_sample(blocks) if file_format == "text" else Sample("json", blocks=blocks)


def text_sample(blocks: Iterator[str], sep: str | None = None) -> Sample:
    lines, taken = first_lines(blocks, HEAD_LINES)
    for start, suffix in (("%%MatrixMarket", ".mtx"), ('{"', ".jsonl")):
        if next(iter(lines.values()), "").startswith(start):
            raise BadFile(f"it starts with {start}. Give it the suffix {suffix}.")
    return Sample("text", lines, chain(taken, blocks), sep=sep)


def _parquet(path: str, given: Arguments) -> pd.DataFrame:
    """Return a Parquet file, or the parts in a folder."""
    parquet = checks.import_extra("pyarrow.parquet", "parquet")
    path = os.path.abspath(os.path.expanduser(path))
    with _opened_as("Parquet"):
        parts = parquet.ParquetDataset(path).files if os.path.isdir(path) else [path]
        size = sum(map(os.path.getsize, parts))
        n_rows = sum(parquet.read_metadata(part).num_rows for part in parts)
        check_expansion(size, BYTES_PER_RATING * n_rows, given.max_expansion)
        return pd.read_parquet(path, engine="pyarrow")


def _first_sheet(path: str, given: Arguments) -> Iterator[str]:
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
    if given.decimal == ",":  # a number cell has no mark of its own
        sheet = sheet.apply(lambda cells: cells.map(_with_comma).astype(object))
    text = io.StringIO(sheet.to_csv(sep=SHEET_SEPARATOR, header=False, index=False), newline=None)
    return checked_blocks(text, "Unicode")


def _with_comma(cell: Any) -> str:
    return str(cell).replace(".", ",") if isinstance(cell, float) else str(cell)


def _matrix_market(path: str, given: Arguments) -> pd.DataFrame:
    """Ids are the row and column numbers as they are written, from 1."""
    from scipy.io import mminfo, mmread

    with open_bytes(path, given.max_expansion) as file:
        data = file.read().rstrip() + b"\n"
    with _opened_as("MatrixMarket"):
        _, _, n_entries, form, field, _ = mminfo(io.BytesIO(data))
        if form != "coordinate" or field == "complex" or n_entries > len(data) or b"\0" in data:
            raise BadFile("it must be text that lists real entries, in the 'coordinate' format.")
        _check_entries(data, field)
        matrix: Any = mmread(io.BytesIO(data))
    return pd.DataFrame(
        {"user": matrix.row + 1, "item": matrix.col + 1, given.value_role: matrix.data}
    )


def _check_entries(data: bytes, kind: str) -> None:
    """SciPy reads a value as far as it looks like a number, and drops the rest of the line."""
    real = rb"[ \t]+[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
    value = {"pattern": b"", "integer": rb"[ \t]+[-+]?\d+(\.0*)?"}.get(kind, real)
    sizes = re.search(rb"(?m)^[ \t]*\d.*\n", data)
    other_line = re.compile(rb"(?m)^(?![ \t]*(\d+[ \t]+\d+" + value + rb"|%.*)?[ \t\r]*$).+")
    if sizes and (bad := other_line.search(data, sizes.end())):
        line, text = data.count(b"\n", 0, bad.start()) + 1, bad[0].decode(errors="replace").strip()
        raise BadFile(
            f"line {line}: {checks.shown(text)} is not a row, a column and the {kind} value that "
            "the header announces. Correct it, and write decimals with a point."
        )


SPACES = " "  # as a separator: any run of spaces and tabs
SEPARATORS = ["::", "\t", ";", "|", ",", SPACES]  # the earlier wins a tie
RARELY_QUOTED = ["::", "\t"]  # in such files a lone quote is text
STAND_IN = "\x1f"  # for a separator of several characters, which the splitters cannot take


def delimiter(sep: str) -> str:
    return STAND_IN if len(sep) > 1 else sep


def with_delimiter(text: str, sep: str) -> str:
    if len(sep) > 1:
        return text.replace(sep, STAND_IN)
    return text.replace("\t", " ") if sep == SPACES else text


def read_rows(lines: Iterable[str], sep: str, strict: bool = True, quotes: bool = True) -> Any:
    """Return a csv reader of lines that went through `with_delimiter`."""
    return csv.reader(
        lines,
        delimiter=delimiter(sep),
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
    )


def cleaned(field: str, sep: str) -> str:
    return field.replace(STAND_IN, sep).strip()


def bad_quote(line: int, error: csv.Error) -> BadFile:
    if "field limit" in str(error):
        return BadFile(
            f"line {line}: a quoted field is longer than the limit of {csv.field_size_limit():,} "
            "characters, or its quote is not closed. Shorten or close it."
        )
    return BadFile(
        f"line {line}: a quote is not closed, or text follows it ({error}). Inside a quoted "
        'field, write a quote as "".'
    )
