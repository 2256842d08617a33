"""A formula's values for each pair, which may also be used inside a sum over co-ratings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


class Scope:
    """Where a formula is at work: on its pairs or, inside a term, on their co-ratings.

    With `zeroes_undefined`, a step on the pairs that makes a NaN of numbers, as 0/0 does, gives 0.
    So does a step in a term, while that term is repeated because it gave a NaN.
    """

    def __init__(self, n_pairs: int, zeroes_undefined: bool) -> None:
        self.n_pairs, self.zeroes_undefined = n_pairs, zeroes_undefined
        # Inside a term, it gives the pair of each co-rating, or -1 for one outside the block.
        self.pair_of: Callable[[], np.ndarray] | None = None
        # While a term is repeated, it says which of the term's values were NaN.
        self.was_nan: np.ndarray | None = None
        # The pairs with a NaN of their own that went into a term. Repeating the term cannot help.
        self.gave_nan_to_term = np.zeros(n_pairs, bool)

    @contextmanager
    def inside(
        self, pair_of: Callable[[], np.ndarray] | None, was_nan: np.ndarray | None = None
    ) -> Iterator[None]:
        outer = self.pair_of, self.was_nan
        self.pair_of, self.was_nan = pair_of, was_nan
        try:
            yield
        finally:
            self.pair_of, self.was_nan = outer

    def watched(self, values: Any) -> Any:
        """Return an array of a repeated term as a Watched, and anything else as it is."""
        if self.was_nan is not None and type(values) is np.ndarray:
            values = values.view(Watched)
            values.scope = self
        return values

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
        if not isinstance(value, Watched):
            return value
        array = np.asarray(value)
        if not (self.pair_of and isinstance(value, PerPair) and value.shape == (self.n_pairs,)):
            return array
        pairs = self.pair_of()
        spread = array[pairs]
        if self.was_nan is not None:
            self.gave_nan_to_term[pairs[self.was_nan & np.isnan(spread) & (pairs >= 0)]] = True
        return spread

    def call(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        result = function(*self.plain(args), **{key: self.plain(kwargs[key]) for key in kwargs})
        return self.watched(result) if self.pair_of else self.marked(result)

    def call_ufunc(self, ufunc: np.ufunc, args: Any, kwargs: dict[str, Any]) -> Any:
        if self.was_nan is not None:
            size = len(self.was_nan)
        elif self.zeroes_undefined and not self.pair_of:
            size = self.n_pairs
        else:
            return self.call(ufunc, args, kwargs)
        args = self.plain(args)
        had_numbers = np.ones(size, bool)  # found first, as the step may work in place
        for argument in map(np.asarray, args):
            if argument.dtype.kind == "f" and argument.shape in ((), (size,)):
                had_numbers &= ~np.isnan(argument)
        result = self.call(ufunc, args, kwargs)
        if isinstance(result, Watched) and result.dtype.kind == "f" and result.shape == (size,):
            values = np.asarray(result)
            values[had_numbers & np.isnan(values)] = 0
        return result


class Watched(np.ndarray):
    """An array whose every step NumPy hands to its Scope."""

    scope: Scope

    def __array_finalize__(self, source: Any) -> None:
        self.scope = getattr(source, "scope", None)  # type: ignore[assignment]

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        if method == "__call__":
            return self.scope.call_ufunc(ufunc, args, kwargs)
        return self.scope.call(getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return self.scope.call(function, args, kwargs)


class PerPair(Watched):
    """One value for each pair. Its Scope lines it up in `co.ri - pair.mean(...)`."""
