"""Raw ids, inner ids, and what to say when they do not match."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import cached_property, pd
from .._core.rows import renumbered
from .._core.tuples import look_up_ids

_WHOLE, _WHOLE_FLOAT = re.compile(r"0|-?[1-9][0-9]*"), re.compile(r"-?[0-9]+\.0")


def objects(values: Iterable[Any], count: int = -1) -> np.ndarray:
    """Return the values, unchanged, as a vector. `np.array` would unpack tuples."""
    return np.fromiter(values, object, count)


def id_as_text(raw_id: Any) -> str:
    """Return a typed id as a text file would hold it: 7.0 is "7"."""
    if isinstance(raw_id, bytes):
        return raw_id.decode()
    is_whole = (
        isinstance(raw_id, float | Decimal) and math.isfinite(raw_id) and raw_id == int(raw_id)
    )
    return str(int(raw_id) if is_whole else raw_id)


def index_of(raw_ids: list[Any]) -> pd.Index:
    # pandas would turn a mixture such as 1 and 2.5, or "a" and None, into other values.
    if len(set(map(type, raw_ids))) == 1:
        with suppress(UnicodeError):  # its text type cannot hold a lone surrogate
            return pd.Index(raw_ids, tupleize_cols=False)
    return pd.Index(objects(raw_ids), dtype=object, tupleize_cols=False)


class Ids:
    """The users or the items of some ratings. Either direction is built when it is first used."""

    def __init__(self, kind: str, known: np.ndarray | dict[Any, int], n: int | None = None) -> None:
        """`known` is the raw ids by inner id, or a dict of raw id: inner id. It is not copied."""
        self.kind, self.known = kind, known
        self.n = len(known) if n is None else n

    def __len__(self) -> int:
        return self.n

    def __reduce__(self) -> tuple[Any, ...]:
        return Ids, (self.kind, self.known, self.n)

    @cached_property
    def inner_of(self) -> dict[Any, int]:
        if isinstance(self.known, dict):
            return self.known
        return dict(zip(self.known.tolist(), range(self.n), strict=True))

    @cached_property
    def raw(self) -> np.ndarray:
        """The raw ids, by inner id."""
        if not isinstance(self.known, dict):
            return self.known
        raw = np.full(self.n, None, object)
        raw[np.fromiter(self.known.values(), np.intp)] = objects(self.known)
        return raw

    @cached_property
    def index(self) -> pd.Index:
        """`raw`, with the dtype that a column of a DataFrame should have."""
        return index_of(self.raw.tolist())

    @cached_property
    def first_missing(self) -> int | None:
        """The inner id of a NaN, which is no id as it does not equal itself. None is an id."""
        if self.types <= {str, int}:
            return None
        return next(
            (int(x) for x in np.flatnonzero(pd.isna(self.raw)) if self.raw[x] is not None), None
        )

    @cached_property
    def types(self) -> set[type]:
        return set(map(type, self.known))

    @cached_property
    def has_text(self) -> bool:
        return any(issubclass(kind, str) for kind in self.types)

    @cached_property
    def has_others(self) -> bool:
        """Whether any id is not text."""
        return not all(issubclass(kind, str) for kind in self.types)

    def renumbered(self, inner: np.ndarray) -> Coded:
        """Return this column of inner ids, numbered again in order of appearance."""
        new, old = renumbered(inner, self.n)
        return new, Ids(self.kind, self.raw[old])

    @cached_property
    def by_text(self) -> dict[str, Any]:
        """The raw ids by their text, as a file or a command gives them."""
        return {id_as_text(raw_id): raw_id for raw_id in self.raw.tolist()}

    def typed(self, texts: Iterable[str]) -> list[Any]:
        """Return ids from a file or a command in the form of these.

        A new id is a number if all of these are. Beside an empty cell pandas writes 7 as 7.0, so
        if only one side has that form throughout, the two are matched.
        """
        texts, known = list(texts), self.by_text
        is_written = _WHOLE_FLOAT.fullmatch
        if all(map(is_written, texts)) and not any(map(is_written, known)):
            texts = [text[:-2] for text in texts]
        elif all(map(is_written, known)):
            texts = [f"{text}.0" if text.isdecimal() else text for text in texts]
        are_numbers = not any(issubclass(kind, str | bytes | tuple) for kind in self.types)
        return [
            known.get(text, int(text) if are_numbers and _WHOLE.fullmatch(text) else text)
            for text in texts
        ]

    def as_in(self, other: Ids) -> Ids:
        """Return these ids, which are text, in the form of another's."""
        return (
            Ids(self.kind, objects(other.typed(self.raw.tolist()))) if self.types == {str} else self
        )

    def extended(self, raw_ids: list[Hashable]) -> Coded:
        """Return the inner ids of these raw ids, among ids that have the new ones at their end."""
        inner_of = dict(self.inner_of)
        new = [raw_id for raw_id in dict.fromkeys(raw_ids) if raw_id not in inner_of]
        inner_of.update(zip(new, range(self.n, self.n + len(new)), strict=True))
        ids = Ids(self.kind, inner_of, self.n + len(new)) if new else self
        return ids.find(raw_ids), ids

    def find(self, raw_ids: Iterable[Hashable]) -> np.ndarray:
        """Return the inner ids; -1 for an unknown one."""
        return look_up_ids(raw_ids if isinstance(raw_ids, list) else list(raw_ids), self.inner_of)

    def find_typed(self, raw_ids: list[Hashable]) -> np.ndarray:
        """`find`, but an id of the wrong type would be a silent mistake, and is an error."""
        inner = self.find(raw_ids)
        unknown = [raw_ids[place] for place in np.flatnonzero(inner < 0).tolist()]
        if unknown and not (len(self.types) == 1 and set(map(type, unknown)) == self.types):
            for raw_id in filter(self.type_hint, unknown):
                raise self.unknown(raw_id)
        return inner

    def inner(self, raw_id: Hashable, way_out: str = "") -> int:
        if raw_id not in self.inner_of:
            raise self.unknown(raw_id, way_out)
        return self.inner_of[raw_id]

    def unknown(self, raw_id: Hashable, way_out: str = "") -> KeyError:
        hint = self.type_hint(raw_id) or way_out
        message = f"The {self.kind} {checks.shown(raw_id)} is not in the trainset. {hint}"
        return KeyError(message.strip())

    def type_hint(self, raw_id: Any) -> str:
        """A sentence if this unknown id is known as another type; else nothing."""
        if not (self.has_others if isinstance(raw_id, str) else self.has_text):
            return ""
        twin: Any = str(raw_id)
        with suppress(ValueError, TypeError, OverflowError):
            if isinstance(raw_id, str):
                twin = int(raw_id)
            elif raw_id == int(raw_id):
                twin = str(int(raw_id))
        if twin not in self.inner_of or raw_id in self.inner_of:
            return ""
        shown = f'"{twin}"' if isinstance(twin, str) else twin
        return (
            f"The {self.kind} {shown} is known: pass ids with the type that they were loaded as, "
            f"here {type(twin).__name__} and not {type(raw_id).__name__}."
        )


Coded = tuple[np.ndarray, Ids]  # a column of inner ids, and the raw ids that they stand for
