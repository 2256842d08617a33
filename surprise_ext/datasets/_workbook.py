"""A sheet of a workbook, as text, so that titles and headers are found as in any other file."""

from __future__ import annotations

import csv
import io
import os
import zipfile
from contextlib import closing
from itertools import zip_longest
from typing import Any, NamedTuple

from .._core import checks
from .._core.checks import argument, shown
from .._data.schema import Schema
from ._source import BadFile, check_expansion, reading_as, write_cell

LONG_NUMBER = 10**15  # a spreadsheet keeps 15 digits, and fills the rest with zeros


class Sheet(NamedTuple):
    text: str  # as CSV
    rounded: set[str]  # the numbers in it that have lost digits


def read_sheet(path: str, schema: Schema) -> Sheet:
    """Return the chosen sheet of a workbook, or its only one with content."""
    openpyxl = checks.import_extra("openpyxl", "xlsx")
    with open(path, "rb") as file, reading_as("xlsx"):
        unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
        check_expansion(os.path.getsize(path), unpacked, schema)
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            rows = [list(map(_value_of, row)) for row in _choose_sheet(book, schema).iter_rows()]
    columns = list(zip_longest(*rows, fillvalue=""))
    text = io.StringIO()
    texts = [[write_cell(value, schema) for value in column] for column in columns]
    csv.writer(text).writerows(zip(*texts, strict=True))
    rounded = {write_cell(value, schema) for column in columns for value in _find_rounded(column)}
    return Sheet(text.getvalue(), rounded)


def _choose_sheet(book: Any, schema: Schema) -> Any:
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # the size that a sheet states may be wrong
    names = [sheet.title for sheet in book.worksheets if any(map(any, sheet.values))]
    chosen = [name for name in names if schema.sheet is None or name == str(schema.sheet)]
    if len(chosen) != 1:
        raise BadFile(f"its sheets are {shown(names)}. Name one with {argument('sheet')}.")
    return book[chosen[0]]


def _value_of(cell: Any) -> Any:
    """An error such as #N/A or #REF! is an empty cell."""
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_whole else value


def _find_rounded(column: tuple[Any, ...]) -> list[float]:
    """Return a column's long numbers if they all end in 0, and else those that are floats."""
    numbers = [value for value in column if isinstance(value, int | float)]
    long = [number for number in numbers if abs(number) >= LONG_NUMBER]
    if all(number % 10 == 0 for number in long):
        return long
    return [number for number in long if isinstance(number, float)]
