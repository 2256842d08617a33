"""The arguments that `compare` and `sweep` share."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from surprise import AlgoBase

from .._core import checks
from ..auto import KNNAuto

Algorithms = Mapping[Hashable, AlgoBase]


def several(name: str, values: Any) -> list[Any]:
    """One value or many, as a list."""
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    if not (listed := list(values) if is_many else [values]):
        raise ValueError(f"{name} is empty. Give at least one value.")
    return listed


def parse_ks(ks: Any) -> list[int] | None:
    return None if ks is None else [checks.whole_number("k", k, 1) for k in several("ks", ks)]


def has_k(algo: Any) -> bool:
    """Whether the caller may set its number of neighbours."""
    return hasattr(algo, "k") and not isinstance(algo, KNNAuto)
