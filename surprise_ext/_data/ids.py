"""Raw ids, inner ids, and what to say when they do not match."""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from decimal import Decimal
from numbers import Number
from typing import Any

import numpy as np

from .._core import checks, personal
from .._core.lazy import cached_property, pd
from .._core.rows import renumbered
from .._core.tuples import look_up_ids

# Beside an empty cell pandas writes 7 as 7.0, and a spreadsheet may write 7.00.
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)(?:\.0+)?")


def objects(values: Iterable[Any], count: int = -1) -> np.ndarray:
    """Return the values, unchanged, as a vector. `np.array` would unpack tuples."""
    return np.fromiter(values, object, count)


def id_as_text(raw_id: Any) -> str:
    """Return a typed id as a text file would hold it: 7.0 is "7"."""
    if isinstance(raw_id, bytes):
        return raw_id.decode(errors="backslashreplace")
    is_float = isinstance(raw_id, float | np.floating | Decimal)
    if is_float and math.isfinite(raw_id) and raw_id == int(raw_id):
        return str(int(raw_id))
    return str(raw_id)


def plain_spelling(raw_id: Any) -> str:
    """Return the one text of all the ids that `Ids.match` takes for the same."""
    text = id_as_text(raw_id).strip()
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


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

    def match(self, given: Any) -> Any:
        """Return the stored id that a given one stands for, or the given one if there is none.

        This alone decides whether two ids are the same. An equal id comes first. Otherwise they are
        compared as text without surrounding spaces, and 17 is also 17.0. 017 is another id.
        """
        if given in self.inner_of or not isinstance(given, str | Number):
            return given
        text = id_as_text(given).strip()
        spellings = [text]
        if whole := _WHOLE_NUMBER.fullmatch(text):
            spellings += [whole[1], f"{whole[1]}.0", f"{whole[1]}.00"]
        for spelling in spellings:
            if spelling in self.by_text:
                return self.by_text[spelling]
        return given

    def knows(self, given: Any) -> bool:
        """Return whether the id stands for one of these, whatever its type."""
        return self.match(given) in self.inner_of

    def stored(self, given: Any) -> Any:
        """`match`, for an id from Python. There, a number for a text or the reverse is an error."""
        if self.type_hint(given):
            raise self.unknown(given)
        return self.match(given)

    def typed(self, texts: Iterable[str]) -> list[Any]:
        """Return ids from a file or a command, which has only text, in the form of these."""
        matches = map(self.match, texts)
        return [one if one in self.inner_of else self._as_new_id(one) for one in matches]

    def _as_new_id(self, text: str) -> Any:
        """Return an unknown id, written as these are if it is a whole number."""
        whole = _WHOLE_NUMBER.fullmatch(text)
        if whole is None:
            return text
        if not any(issubclass(kind, str | bytes | tuple) for kind in self.types):
            return int(whole[1])
        return text if self._decimals is None else whole[1] + self._decimals

    @cached_property
    def _decimals(self) -> str | None:
        """What all of these have from their point on, such as ".0" or nothing; else None."""
        endings = {"".join(text.partition(".")[1:]) for text in self.by_text}
        return endings.pop() if endings in ({""}, {".0"}, {".00"}) else None

    def as_in(self, other: Ids, are_from_file: bool) -> Ids:
        """Return these ids in the form of another's."""
        given = self.raw.tolist()
        if are_from_file and self.types == {str}:
            return Ids(self.kind, objects(other.typed(given)))
        return Ids(self.kind, objects(map(other.stored, given)))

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
        """`find`, for ids as a caller gives them: each is taken as `stored` takes it."""
        inner = self.find(raw_ids)
        unknown = np.flatnonzero(inner < 0)
        inner[unknown] = self.find([self.stored(raw_ids[place]) for place in unknown.tolist()])
        return inner

    def inner(self, raw_id: Hashable, way_out: str = "") -> int:
        stored = self.stored(raw_id)
        if stored not in self.inner_of:
            raise self.unknown(raw_id, way_out)
        return self.inner_of[stored]

    def shown(self, raw_id: Any) -> str:
        """Return an id of this kind for a message. A log must not name a user."""
        return personal.shown(raw_id) if self.kind == "user" else checks.shown(raw_id)

    def unknown(self, raw_id: Hashable, way_out: str = "") -> KeyError:
        hint = self.type_hint(raw_id) or way_out
        message = f"The {self.kind} {self.shown(raw_id)} is not in the trainset. {hint}"
        return KeyError(message.strip())

    def type_hint(self, raw_id: Any) -> str:
        """A sentence if this unknown id is known as another type; else nothing."""
        if not (self.has_others if isinstance(raw_id, str) else self.has_text):
            return ""
        twin = self.match(raw_id)
        if isinstance(twin, str) == isinstance(raw_id, str):
            return ""
        shown = f'"{twin}"' if isinstance(twin, str) else twin
        if personal.is_hidden():
            shown = self.shown(twin)
        return (
            f"The {self.kind} {shown} is known: pass ids with the type that they were loaded as, "
            f"here {type(twin).__name__} and not {type(raw_id).__name__}."
        )


Coded = tuple[np.ndarray, Ids]  # a column of inner ids, and the raw ids that they stand for
