"""A formula's values for each pair, which may also be used inside a sum over co-ratings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


class Scope:
    """Where a formula is at work: on its pairs or, inside a term, on their co-ratings."""

    def __init__(self, n_pairs: int) -> None:
        self.n_pairs = n_pairs
        self.pair_of: Callable[[], np.ndarray] | None = None  # of each co-rating, inside a term

    @contextmanager
    def inside(self, pair_of: Callable[[], np.ndarray] | None) -> Iterator[None]:
        outer, self.pair_of = self.pair_of, pair_of
        try:
            yield
        finally:
            self.pair_of = outer

    def marked(self, values: Any) -> Any:
        """Return an array with one value for each pair as a PerPair, and anything else as it is."""
        if type(values) is np.ndarray and values.shape == (self.n_pairs,):
            values = values.view(PerPair)
            values.scope = self
        return values

    def plain(self, value: Any) -> Any:
        """Return an argument for NumPy. Inside a term, a pair's value goes to its co-ratings."""
        if type(value) in (list, tuple):
            return type(value)(map(self.plain, value))
        if not isinstance(value, PerPair):
            return value
        if self.pair_of and value.shape == (self.n_pairs,):
            return np.asarray(value)[self.pair_of()]
        return np.asarray(value)

    def call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        result = function(*self.plain(args), **{key: self.plain(kwargs[key]) for key in kwargs})
        return result if self.pair_of else self.marked(result)


class PerPair(np.ndarray):
    """An array that NumPy hands to its Scope, so that `co.ri - pair.mean(...)` lines up."""

    scope: Scope

    def __array_finalize__(self, source: Any) -> None:
        self.scope = getattr(source, "scope", None)  # type: ignore[assignment]

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return self.scope.call(getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self.scope.call(function, args, kwargs)
