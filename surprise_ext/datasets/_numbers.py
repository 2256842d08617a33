"""Ratings as people write them."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from .._core.checks import argument, shown
from ._text import BadFile

NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(?!\d)") for mark in ".,"}


def is_number(text: str) -> bool:
    return NUMBER.fullmatch(text) is not None


def are_numbers(fields: Sequence[str]) -> bool:
    return bool(fields) and all(map(is_number, fields))


def to_float(text: str) -> float:
    return float(text.replace(",", ".").replace("\u2212", "-"))


def parse_numbers(
    texts: Sequence[str], decimal: str | None, sep: str, line_of: Callable[[int], int]
) -> np.ndarray:
    """The value of each distinct text. `line_of(index)` tells where one first stood."""
    if decimal is None:
        _refuse_unclear_marks(texts, sep, line_of)
    grouping = {".": ",", ",": "."}.get(decimal or "")
    values = np.empty(len(texts))
    for index, text in enumerate(texts):
        plain = text
        if grouping and (group := GROUPED[grouping].match(text)):
            plain = group[0].replace(grouping, "") + text[group.end() :]
        if not is_number(plain) or (grouping and grouping in plain):
            cause = f"{shown(text)} is not a number" if text else "is empty"
            raise BadFile(
                f"line {line_of(index)}: the rating {cause}. Correct or remove the line, or give "
                f"{argument('columns')}: the user and item columns, then the rating if any."
            )
        values[index] = to_float(plain)
    return values


def _refuse_unclear_marks(texts: Sequence[str], sep: str, line_of: Callable[[int], int]) -> None:
    """1,234 may be a count of plays or a decimal. So may 1.234, where semicolons hint at it."""
    marked = {
        mark: [index for index, text in enumerate(texts) if mark in text and is_number(text)]
        for mark in ".,"
    }
    for mark, other in [(",", "."), (".", ",")] if sep == ";" else [(",", ".")]:
        grouped = [GROUPED[mark].fullmatch(texts[index]) for index in marked[mark]]
        if all(grouped) if not marked[other] else any(grouped):
            for index, match in zip(marked[mark], grouped, strict=True):
                if match:
                    raise BadFile(
                        f"line {line_of(index)}: in the rating {shown(texts[index])}, {mark!r} may "
                        f"mark decimals or thousands. Give the decimal mark with "
                        f"{argument('decimal')}."
                    )
