"""From a path to checked text, in blocks of whole lines."""

import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from pandas.io.common import get_handle, infer_compression  # type: ignore[import-not-found]

from .._core.checks import argument

LONGEST_LINE = 100_000  # characters
BLOCK = 2**20  # characters
ALWAYS_UNPACKED = 2**25  # bytes; max_expansion applies beyond this
NEWLINE = "\n"  # CRLF and CR become this as they are read

_UNDECODED = re.compile("[\udc80-\udcff]")  # what errors="surrogateescape" makes of a bad byte
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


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
    """The file, decompressed. It makes one pass, so that a pipe works too."""
    raw = _CountedFile(os.path.expanduser(path))
    with io.BufferedReader(raw) as file:
        method = infer_compression(path, "infer")
        if method in (None, "gzip"):
            method = "gzip" if file.peek(2)[:2] == b"\x1f\x8b" else None
        if method is None:
            yield file
            return
        try:
            handles = get_handle(file, "rb", compression=method, is_text=False)
        except (*_DAMAGE, ValueError, RuntimeError, AssertionError) as error:
            raise BadFile(
                f"it cannot be unpacked as {method}: {str(error)[:300]}. Give an archive of one "
                "file, or unpack it."
            ) from None
        with handles:
            yield io.BufferedReader(_Unpacked(handles.handle, raw, max_expansion), BLOCK)


@contextmanager
def open_blocks(path: str, encoding: str, max_expansion: float) -> Iterator[Iterator[str]]:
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
    """The first lines with content, by number; and the blocks that were taken for them."""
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
