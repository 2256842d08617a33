"""What a measure is: how it declares its options and traits, and the profiles that it is given."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np

from .._core import checks, statistics
from .._core.lazy import cached_property, pd
from .._core.rows import Rows, stack
from .._data.entries import LARGEST_RATING
from .._data.ids import Ids
from .._data.ratings import Ratings
from .._data.times import Times, as_seconds
from .._kernels.similarities import Kernel


@dataclass(frozen=True)
class Option:
    default: Any
    check: Callable[[str, Any], Any]  # (key, value) -> the value to use


def number(default: float, most: float = math.inf) -> Option:
    return Option(default, partial(checks.number, most=most))


def choice(default: str, *others: str) -> Option:
    return Option(default, partial(checks.choice, allowed=[default, *others]))


def flag(default: bool) -> Option:
    return Option(default, checks.flag)


@dataclass(frozen=True, eq=False)
class Measure:
    """A similarity measure: how to prepare its kernel, its options and its traits."""

    name: str
    prepare: Callable[..., Any]  # takes Profiles and the options as keywords; gives a Kernel
    summary: str = ""
    source: str = ""
    options: Mapping[str, Option] = field(default_factory=dict)
    min_support: int = 1  # the default
    zero_below: int = 1  # the measure is 0 with fewer co-ratings, whatever min_support says
    shrinkage: float = 0  # the default
    needs_baselines: bool = False
    centred: bool = False  # 0 for every pair if all ratings are equal
    # Whether it decides itself what overlap counts for; or a function of the options. If not,
    # lists multiply it by the Jaccard index.
    weighs_overlap: bool | Callable[..., bool] = False


def measure(source: str, **traits: Any) -> Callable[[Callable[..., Kernel]], Measure]:
    """Turns a preparation into a Measure of its name. Its docstring's first line is the summary."""

    def declare(prepare: Callable[..., Kernel]) -> Measure:
        summary = (prepare.__doc__ or "").partition("\n")[0].removesuffix(".")
        return Measure(prepare.__name__, prepare, summary, source, **traits)

    return declare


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
    # For the measures that read ids or times: the trainset, any new users' ratings, and the side.
    sources: tuple[Ratings, ...] = ()
    user_based: bool = True

    def with_new_users(self, ratings: Ratings, biases: Any) -> Profiles:
        """Return profiles in which the users of these ratings are further xs, after the known
        ones."""
        baselines, xr = self.baselines, stack([self.known, ratings.by_user])
        if baselines:
            baselines = baselines[0], np.append(baselines[1], biases), baselines[2]
        return replace(self, xr=xr, baselines=baselines, sources=(*self.sources, ratings))

    @cached_property
    def x_ids(self) -> Ids:
        sides = [ratings.ids(self.user_based) for ratings in self.sources]
        return (
            sides[0] if len(sides) == 1 else Ids("user", np.concatenate([ids.raw for ids in sides]))
        )

    @property
    def y_ids(self) -> Ids:
        return self.sources[0].ids(not self.user_based)

    @cached_property
    def timed(self) -> Rows:
        """`xr` with times as its values: Unix seconds, or else the numbers as given."""

        def of(ratings: Ratings) -> Rows:
            if ratings.stamps is None:
                ratings.times_for("co.ti or co.tj")
            values = as_seconds(cast(Times, ratings.stamps).moments())
            return replace(ratings, values=values).sorted_xr(self.user_based)

        return stack(list(map(of, self.sources)))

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
        """Return each rating's index into the distinct ratings, and those, ascending."""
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
