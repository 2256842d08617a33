"""What each column of a catalogue holds: categories, words, amounts or a part of a vector."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from .._core.checks import shown
from .._core.lazy import pd
from .names import names_an_amount, names_an_id

# A saved model holds these words.
CATEGORIES, WORDS, TENTHS, VECTOR = "categories", "words", "tenths", "a vector"
# CATEGORIES are taken as they stand. Labels are categories that people wrote: their case does not
# matter, and a cell may hold several. Each kind of labels has the mark that stands between them.
LABELS = "labels"
MARKS = {LABELS: "|", "labels between ;": ";", "labels between ,": ","}

FEW_VALUES = 10  # with no more, each number is a category of its own
MOSTLY_NUMBERS = 0.9  # of a column; the rest, such as "on request", count as empty
MOSTLY_FLOATS = 0.8  # of the columns of a vector; some may happen to hold whole numbers
YEARS = 1800, 2100

_UNSPACED = "\u3040-\u30ff\u4e00-\u9fff"  # in Chinese and Japanese, a character counts as a word
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]")
_SEVERAL_WORDS = re.compile(rf"[\s{_UNSPACED}]")


def words_in(text: Any) -> list[str]:
    return _WORD.findall(fold_case(str(text)))


def fold_case(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def decide_kinds(table: pd.DataFrame, given: dict[Any, str]) -> dict[Any, str]:
    """Return how each column is taken. A vector has all of them."""
    if not given and _is_spread_vector(table):
        return dict.fromkeys(table.columns, VECTOR)
    filled = [name for name in table if name not in given and table[name].notna().any()]
    kinds = given | {name: _decide_kind(table[name].dropna()) for name in filled}
    if VECTOR not in kinds.values():
        return {name: kinds.get(name, LABELS) for name in table}
    for name, kind in kinds.items():
        if kind != VECTOR and not _are_floats(table[name]):
            raise ValueError(f"features has vectors beside {shown(name)}. Give one or the other.")
    return dict.fromkeys(table.columns, VECTOR)


def _is_spread_vector(table: pd.DataFrame) -> bool:
    """Return whether the columns are an embedding, and not amounts such as a year and a price.

    The columns of an embedding are numbered, or they all lie on both sides of 0.
    """
    columns = [cells for _, cells in table.items() if cells.notna().any()]
    if sum(map(_are_floats, columns)) < max(2, MOSTLY_FLOATS * len(columns)):
        return False
    numbers = [read_numbers(cells) for cells in columns]
    if any(column is None for column in numbers):
        return False
    are_numbered = all(re.search(r"\d", str(cells.name)) for cells in columns)
    n_signed = sum(column.min() < 0 < column.max() for column in numbers if column is not None)
    return are_numbered or n_signed >= MOSTLY_FLOATS * len(columns)


def _decide_kind(cells: pd.Series) -> str:
    """Return the kind of one column, from the cells that are not empty."""
    lists = [cell for cell in cells.tolist() if pd.api.types.is_list_like(cell)]
    if lists:
        first = next(iter(lists[0]), None)
        return VECTOR if isinstance(first, float | np.floating) else LABELS
    # An id may have several rows, in which a value counts once.
    values = [cell for _, cell in set(zip(cells.index.tolist(), cells.tolist(), strict=True))]
    numbers = read_numbers(cells)
    if numbers is None:
        return _decide_kind_of_text(list(map(str, values)))
    name = str(cells.name)
    if names_an_amount(name):
        return TENTHS
    if names_an_id(name) or len(set(values)) <= FEW_VALUES:
        return CATEGORIES
    # Whole numbers may be codes, such as those of brands or tags.
    has_fractions = (numbers % 1 > 0).any()
    are_years = numbers.dropna().between(*YEARS).all()
    are_each_ids_own = _are_distinct(values) and cells.index.is_unique
    return TENTHS if has_fractions or are_years or are_each_ids_own else CATEGORIES


def _decide_kind_of_text(texts: list[str]) -> str:
    for kind, mark in MARKS.items():
        if _parts_recur(set(texts), mark):
            return kind
    # "Red mug | Acme" is a title, and "Film Noir|Drama" is not.
    longest_parts = [max(text.split("|"), key=len).strip() for text in texts]
    n_with_several_words = sum(bool(_SEVERAL_WORDS.search(part)) for part in longest_parts)
    is_prose = _are_distinct(longest_parts) and 2 * n_with_several_words > len(texts)
    return WORDS if is_prose else LABELS


def _parts_recur(texts: set[str], mark: str) -> bool:
    """Return whether most parts stand in several texts, as tags do and "Acme, Inc." does not."""
    parts = [{fold_case(part).strip() for part in text.split(mark)} for text in texts]
    n_texts_with = Counter(part for own in parts for part in own)
    of_lists = {part for own in parts if len(own) > 1 for part in own}
    return 2 * sum(n_texts_with[part] > 1 for part in of_lists) > len(of_lists)


def _are_distinct(values: list[Any]) -> bool:
    return 2 * len(set(values)) > len(values)


def _are_floats(cells: pd.Series) -> bool:
    """Return whether these are numbers that are stored, or written, as floats."""
    if cells.dtype.kind == "f":
        return True
    has_point = re.search("[.,eE]", "".join(map(str, cells.dropna().tolist()))) is not None
    return has_point and read_numbers(cells) is not None


def read_numbers(cells: pd.Series) -> pd.Series | None:
    """Return the cells as floats, or None if too many are no numbers. £1,250.00 is one."""
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    if any(map(pd.api.types.is_list_like, cells.tolist())):
        return None
    codes, distinct = pd.factorize(cells.to_numpy(object))  # an empty cell has the code -1
    is_text = np.array([not isinstance(cell, float) for cell in distinct], bool)
    texts = pd.Series(list(map(str, distinct[is_text])), dtype=object).str.normalize("NFKC")
    has_decimal_commas = texts.str.contains(r",(?:\d{1,2}|\d{4,})(?!\d)").any()
    thousands_mark = "." if has_decimal_commas else ","
    texts = texts.str.replace(rf"[$€£¥\s{thousands_mark}]", "", regex=True)
    values = np.where(is_text, np.nan, distinct).astype(float)
    values[is_text] = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    numbers = np.append(values, np.nan)[codes]
    is_numeric = np.count_nonzero(~np.isnan(numbers)) >= MOSTLY_NUMBERS * cells.count()
    return pd.Series(numbers) if is_numeric else None
