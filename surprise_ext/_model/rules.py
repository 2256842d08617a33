"""A caller's rules for lists (candidates, exclusions and groups), from raw ids to Filters."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.lazy import pd
from .._core.rows import Rows, grouped
from .._core.tuples import types_in
from .._data.columns import as_frame, coded_ids
from .._data.id_columns import find_list_columns, find_listed_column, header_of, propose_id_columns
from .._data.ids import Ids, objects
from .._neighbors.scorers import Filters
from .fitted import Fitted

FEWEST_KEPT = 100  # ids of a filter; a look-up of fewer is not worth keeping


class Rules(NamedTuple):
    """The arguments that every list method takes."""

    candidates: Any = None
    exclude: Any = None
    groups: Any = None
    max_per_group: int | None = None

    def filters(
        self, fit: Fitted, ids: Ids, users: Sequence[Hashable] | Ids | None = None
    ) -> Filters:
        """Return the filters over `ids`. `users` are those of the lists, where lists have users."""
        allowed, pairs = None, {}
        for name, given in (("candidates", self.candidates), ("exclude", self.exclude)):
            if given is None:
                continue
            if hasattr(given, "columns") and (frame := as_frame(given)).shape[1] != 1:
                user, item = _find_columns(name, frame, fit.ratings.users, ids)
                if user is not None:
                    rows = frame.iloc[:, [user, item]]
                    pairs[name] = _pairs(name, rows, fit.ratings.users, ids, users)
                    continue
                given = frame.iloc[:, item].dropna()
            flags = _flags(name, given, ids, fit)
            if name == "exclude":
                flags = ~flags
            allowed = flags if allowed is None else allowed & flags
        if (self.groups is None) != (self.max_per_group is None):
            raise ValueError("groups and max_per_group work together. Give both, or neither.")
        cap = (
            0
            if self.max_per_group is None
            else checks.whole_number("max_per_group", self.max_per_group, 1)
        )
        groups = None if self.groups is None else _group_codes(self.groups, ids)
        return Filters(
            len(ids), allowed, pairs.get("candidates"), pairs.get("exclude"), groups, cap
        )


def plain_ids(name: str, given: Any, ids: Ids) -> list[Any]:
    """Return a collection of ids as a list. Pairs or flags would be skipped as unknown ids."""
    values = checks.listed(name, given)
    kinds = types_in(list(given.values()) if isinstance(given, Mapping) else values)
    is_nested = any(
        issubclass(kind, Iterable) and not issubclass(kind, str | bytes) for kind in kinds
    )
    if isinstance(given, Mapping):
        is_misread = is_nested
    else:
        are_flags = kinds == {bool} and bool not in ids.types
        is_misread = are_flags or (
            is_nested and not any(issubclass(kind, tuple | frozenset) for kind in ids.types)
        )
    if is_misread:
        raise ValueError(
            f"{name}={checks.shown(given)} is not valid: give a list of {ids.kind} ids"
            + (", or a DataFrame with the columns user and item." if name in Rules._fields else ".")
        )
    return values


def _flags(name: str, given: Any, ids: Ids, fit: Fitted) -> np.ndarray:
    """Return which ids are given. Those outside the trainset are skipped: a catalogue has some.

    The look-up is most of the cost of one list, and a service gives the same ids again and again.
    So the latest few are kept: a pandas Index, which cannot change, and a copy of anything else.
    """
    kept = [entry for entry in tuple(fit._known_filters) if entry[0] is ids]
    key = given if isinstance(given, pd.Index | Mapping) else checks.listed(name, given)
    for _, other, flags in kept:
        with suppress(TypeError, ValueError):  # from an entry such as NA, or an array
            if other is key or (type(other) is type(key) is list and other == key):
                return flags
    inner, flags = ids.find_typed(plain_ids(name, key, ids)), np.zeros(len(ids) + 1, bool)
    flags[inner] = True  # -1 finds the last, which is cut off
    if len(inner) >= FEWEST_KEPT and not isinstance(key, Mapping):
        fit._known_filters.append((ids, key, flags[:-1]))
    return flags[:-1]


def _find_columns(name: str, frame: Any, users: Ids, ids: Ids) -> tuple[int | None, int]:
    """Return the place of a frame's users, if it holds pairs, and that of the listed ids."""
    header = header_of(frame)
    if header == ["0", "1"]:  # a frame that was made of tuples
        return 0, 1
    if ids.kind == "user":
        user, listed = None, find_listed_column(frame, ids)
    else:
        user, listed = find_list_columns(frame, users, ids)
    if listed is not None:
        return user, listed
    if named := propose_id_columns(header, ids.kind):  # as in a list, unknown ids are skipped
        return user, named[0]
    raise ValueError(
        f"{name} is a frame with the columns {checks.shown(header)}, and none of them holds a "
        f"known {ids.kind}. Give a column of such ids, or for pairs, columns that are named user "
        "and item."
    )


def _pairs(
    name: str, frame: Any, known_users: Ids, items: Ids, users: Sequence[Hashable] | Ids | None
) -> Rows:
    """Return the items of each list's user, from a frame of (user, item) pairs."""
    if users is None:
        raise ValueError(
            f"{name} is a frame with the columns {checks.shown(header_of(frame))}, but these lists "
            "have no users to pair with. Give one column of ids."
        )
    user_codes, given_users = coded_ids("user", frame.iloc[:, 0])
    item_codes, given_items = coded_ids("item", frame.iloc[:, 1])
    lists = users if isinstance(users, Ids) else Ids("user", objects(map(known_users.match, users)))
    rows = lists.find_typed(list(map(known_users.stored, given_users.raw)))[user_codes]
    columns = items.find_typed(given_items.raw.tolist())[item_codes]
    keep = (rows >= 0) & (columns >= 0)
    pairs = grouped(rows[keep], columns[keep], np.zeros(keep.sum()), len(lists), len(items))
    return pairs.summed() if name == "candidates" else pairs


def _group_codes(groups: Any, ids: Ids) -> np.ndarray:
    """Return each inner id's group as a number, or -1 for none."""
    if not isinstance(groups, Mapping | pd.Series):
        raise TypeError(
            f"groups is a {type(groups).__name__}. Give a dict or a Series from {ids.kind} to "
            "group."
        )
    is_series = isinstance(groups, pd.Series)
    keys = groups.index.tolist() if is_series else list(groups)  # type: ignore[union-attr]
    try:
        codes = pd.factorize(groups if is_series else objects(groups.values()))[0]  # type: ignore
    except TypeError:
        raise ValueError(
            f"groups holds lists or the like. Give one group for each {ids.kind}."
        ) from None
    inner, result = ids.find_typed(keys), np.full(len(ids), -1, np.intc)
    inner, codes = inner[inner >= 0], codes[inner >= 0]
    result[inner] = codes
    if (clash := result[inner] != codes).any():
        raise ValueError(
            f"groups has several groups for the {ids.kind} "
            f"{checks.shown(ids.raw[inner[clash.argmax()]])}. Give one."
        )
    if keys and not len(inner):
        raise ValueError(
            f"groups has no known {ids.kind}; its first key is {checks.shown(keys[0])}. Give "
            f"{ids.kind} ids as its keys, or as a Series' index."
        )
    return result
