"""From a path to lines, and from lines to numbered rows of fields."""

import csv
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, TextIO

LONGEST_LINE = 100_000  # characters
BLOCK = 2**16  # characters; less than LONGEST_LINE, so only a block's last line can exceed it
NEWLINE = "\n"  # CRLF and CR become this as they are read
SPACES = " "  # as a separator: any run of spaces and tabs
STAND_IN = "\x1f"  # for a separator of several characters, which the csv module cannot take

_UNDECODED = re.compile("[\udc80-\udcff]")  # what errors="surrogateescape" makes of a bad byte


class BadFile(ValueError):
    """What is wrong with a file. `open_blocks` puts the file's name in front."""


def argument(name: str) -> str:
    """An argument of the loader, as both Python and the command line spell it."""
    return f"{name}= (--{name.removeprefix('rating_')})"


@contextmanager
def open_blocks(path: str | os.PathLike[str], encoding: str) -> Iterator[Iterator[str]]:
    """The file's text in blocks of whole lines. It makes one pass, so that a pipe works too."""
    with open(os.path.expanduser(path), "rb") as file:
        stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        except LookupError:
            raise ValueError(
                f"encoding={encoding!r} is not known. Give one such as utf-8, cp1252 or utf-16."
            ) from None
        try:
            yield _checked_blocks(text, encoding)
        except BadFile as error:
            raise ValueError(f"{path}: {error}") from None
        except UnicodeError as error:
            raise ValueError(f"{path}: {error}. Check {argument('encoding')}.") from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"{path}: the gzip data is damaged: {error}") from None


def _checked_blocks(text: TextIO, encoding: str) -> Iterator[str]:
    lines_before = 0

    def refuse(block: str, place: int, cause: str) -> BadFile:
        return BadFile(f"line {lines_before + block.count(NEWLINE, 0, place) + 1} {cause}")

    while block := text.read(BLOCK):
        last_line = block.rfind(NEWLINE) + 1
        block += text.readline(LONGEST_LINE + 1)
        if "\0" in block:
            raise refuse(
                block,
                block.index("\0"),
                "has a NUL byte, so this is a binary file or UTF-16 text. Save it as CSV in UTF-8, "
                f"or give {argument('encoding')}.",
            )
        if not block.isascii() and (bad := _UNDECODED.search(block)):
            raise refuse(
                block,
                bad.start(),
                f"has the byte {ord(bad[0]) - 0xDC00:#x}, so this is a binary file or not "
                f"{encoding} text. Give {argument('encoding')}, such as cp1252 or utf-16.",
            )
        if len(block[last_line:].removesuffix(NEWLINE)) > LONGEST_LINE:
            raise refuse(
                block,
                last_line,
                f"is longer than the limit of {LONGEST_LINE:,} characters. Put one record on "
                "each line.",
            )
        yield block.replace("\ufeff", "")  # a byte order mark; files joined by cat have several
        lines_before += block.count(NEWLINE)


def read_rows(blocks: Iterable[str], sep: str, strict: bool = True) -> Any:
    """A csv reader. Its `line_num` counts the lines that it has taken."""
    if len(sep) > 1:
        blocks = (block.replace(sep, STAND_IN) for block in blocks)
    elif sep == SPACES:
        blocks = (block.replace("\t", " ") for block in blocks)
    lines = chain.from_iterable(map(io.StringIO, blocks))
    delimiter = STAND_IN if len(sep) > 1 else sep
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def cleaned(field: str, sep: str) -> str:
    return field.replace(STAND_IN, sep).strip()
