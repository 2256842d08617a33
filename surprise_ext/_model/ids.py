"""Raw ids, inner ids, and what to say when they do not match."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd


class Ids:
    """The users or the items of a trainset."""

    def __init__(self, kind: str, inner_of: Mapping[Any, int]) -> None:
        self.kind = kind
        self.inner_of = inner_of if type(inner_of) is dict else dict(inner_of)

    @cached_property
    def raw(self) -> pd.Index:
        """The raw ids, by inner id."""
        ids = sorted(self.inner_of, key=self.inner_of.__getitem__)
        # pandas would turn a mixture such as 1 and 2.5, or "a" and None, into other values.
        dtype = None if len(set(map(type, ids))) == 1 else object
        return pd.Index(ids, dtype=dtype, tupleize_cols=False)

    def inner(self, raw_id: Hashable, way_out: str = "") -> int:
        if raw_id not in self.inner_of:
            hint = self.type_hint(raw_id) or way_out
            raise KeyError(f"The {self.kind} {raw_id!r} is not in the trainset. {hint}".strip())
        return self.inner_of[raw_id]

    def inner_all(self, name: str, raw_ids: Iterable[Hashable], way_out: str = "") -> np.ndarray:
        return np.array([self.inner(raw_id, way_out) for raw_id in listed(name, raw_ids)], np.intc)

    def type_hint(self, raw_id: Any) -> str:
        """A sentence if this unknown id is known as another type; else nothing."""
        twin: Any = str(raw_id)
        with suppress(ValueError, TypeError, OverflowError):
            if isinstance(raw_id, str):
                twin = int(raw_id)
            elif raw_id == int(raw_id):
                twin = str(int(raw_id))
        if twin not in self.inner_of:
            return ""
        shown = f'"{twin}"' if isinstance(twin, str) else twin
        return (
            f"The {self.kind} {shown} is known: pass ids with the type that they were loaded as, "
            f"here {type(twin).__name__} and not {type(raw_id).__name__}."
        )


def listed(name: str, raw_ids: Any) -> list[Any]:
    """A collection of ids as a list. One text id would otherwise be read letter by letter."""
    if isinstance(raw_ids, str | bytes) or not isinstance(raw_ids, Iterable):
        raise TypeError(f"{name}={raw_ids!r} is not valid: give a list, such as [{raw_ids!r}].")
    return list(raw_ids)
