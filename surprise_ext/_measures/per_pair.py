"""A formula's values for each pair, which may also be used inside a sum over co-ratings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


class Scope:
    """Where a formula is at work: on its pairs or, inside a term, on their co-ratings.

    With `zeroes_undefined`, a step on the pairs that makes a NaN of numbers, as 0/0 does, gives 0.
    """

    def __init__(self, n_pairs: int, zeroes_undefined: bool) -> None:
        self.n_pairs, self.zeroes_undefined = n_pairs, zeroes_undefined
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

    def call_ufunc(self, ufunc: np.ufunc, args: Any, kwargs: dict[str, Any]) -> Any:
        if self.pair_of or not self.zeroes_undefined:
            return self.call(ufunc, args, kwargs)
        had_numbers = np.ones(self.n_pairs, bool)  # found first, as the step may work in place
        for argument in map(np.asarray, args):
            if argument.dtype.kind == "f" and argument.shape in ((), (self.n_pairs,)):
                had_numbers &= ~np.isnan(argument)
        result = self.call(ufunc, args, kwargs)
        if isinstance(result, PerPair) and result.dtype.kind == "f":
            values = np.asarray(result)
            values[had_numbers & np.isnan(values)] = 0
        return result


class PerPair(np.ndarray):
    """An array that NumPy hands to its Scope, so that `co.ri - pair.mean(...)` lines up."""

    scope: Scope

    def __array_finalize__(self, source: Any) -> None:
        self.scope = getattr(source, "scope", None)  # type: ignore[assignment]

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        if method == "__call__":
            return self.scope.call_ufunc(ufunc, args, kwargs)
        return self.scope.call(getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self.scope.call(function, args, kwargs)
