"""Splitting lines into fields, by the csv module."""

import csv
from collections.abc import Iterable
from typing import Any

from ._text import BadFile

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
    """A csv reader of lines that went through `with_delimiter`."""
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
