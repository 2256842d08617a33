"""The ratings that a measure compares, and their statistics."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from .._core import statistics
from .._core.rows import Rows, stack
from .._data.cleaning import LARGEST_RATING

# The global mean, the xs' biases and the ys' biases.
Baselines = tuple[float, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Profiles:
    """`xr` holds the xs to compare, each row in ascending order of y.

    Statistics of the ys and of the whole set come from `known`. It is `xr` itself, except that a
    new user is one more row of `xr` alone, and so changes nothing for anyone else.
    """

    xr: Rows
    known: Rows
    scale: tuple[float, float]
    baselines: Baselines | None = None

    def fresh(self) -> Profiles:
        """A copy without the cached statistics."""
        return replace(self)

    def with_newcomer(self, row: Rows, bias: float) -> Profiles:
        baselines = self.baselines
        if baselines:
            baselines = baselines[0], np.append(baselines[1], bias), baselines[2]
        return replace(self, xr=stack([self.known, row]), baselines=baselines)

    @cached_property
    def y_counts(self) -> np.ndarray:
        return np.maximum(np.bincount(self.known.indices, minlength=self.known.n_columns), 1)

    @cached_property
    def y_means(self) -> np.ndarray:
        return statistics.exact_means(self.known.indices, self.known.values, self.known.n_columns)

    @cached_property
    def y_sds(self) -> np.ndarray:
        squares = (self.known.values - self.y_means[self.known.indices]) ** 2
        return np.sqrt(np.bincount(self.known.indices, squares, len(self.y_counts)) / self.y_counts)

    @cached_property
    def x_means(self) -> np.ndarray:
        return statistics.exact_means(self.xr.owners(), self.xr.values, self.xr.n_rows)

    @cached_property
    def x_sds(self) -> np.ndarray:
        return statistics.sds(self.xr, self.x_means)

    @cached_property
    def noise(self) -> float:
        """The round-off that subtracting a mean can leave in a rating."""
        return statistics.ROUND_OFF * np.abs(self.known.values).max(initial=0)

    def coded(self) -> tuple[np.ndarray, np.ndarray]:
        """Each rating's index into the distinct ratings, and those, ascending."""
        return pd.factorize(self.xr.values + 0.0, sort=True)  # + 0.0 turns -0.0 into 0.0

    def mid_and_width(self) -> tuple[float, float]:
        low, high = self.scale
        if not max(abs(low), abs(high)) <= LARGEST_RATING:
            raise ValueError(
                f"This measure uses the rating scale, which is {self.scale}. Give finite bounds."
            )
        mid = (low + high) / 2
        # As with the means, a rating that is the midpoint but for round-off stands in for it.
        close = np.abs(self.known.values - mid) <= statistics.ROUND_OFF * max(abs(low), abs(high))
        return (self.known.values[close.argmax()] if close.any() else mid), high - low
