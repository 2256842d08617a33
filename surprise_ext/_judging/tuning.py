"""What the models that tune themselves share: their folds, and the walk to better settings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._core import checks
from .._data.ratings import Ratings
from .fold import Fold

Settings = TypeVar("Settings", bound=Any)  # a frozen dataclass

FOLDS = 10  # each holds out a tenth; as many are used as it takes to reach ENOUGH_HELD_OUT
ENOUGH_HELD_OUT = 20_000  # ratings, over all folds
MOST_HELD_OUT = 50_000  # by one fold
FEWEST_RATINGS = 200  # with fewer, a search would fit noise

# A side is lopsided if it has over so many times the other's co-ratings, and that factor times its
# own co-ratings is over the limit. So the more lopsided it is, the fewer it may have.
LOPSIDED_FACTOR, LOPSIDED_LIMIT = 10, 6e9
# A side is thin if it has over so many times the other's co-ratings, over so many in all, and
# fewer than so many ratings for each of its members.
THIN_FACTOR, THIN_CO_RATINGS, THIN_PROFILE = 3, 1e8, 10


def random_folds(
    ratings: Ratings,
    rng: np.random.RandomState,
    enough: float = ENOUGH_HELD_OUT,
    most: int | None = MOST_HELD_OUT,
) -> Iterator[Fold]:
    """Yield folds that hold out disjoint random tenths, until `enough` ratings have been held out.

    They depend on `ur` alone, which is all that a Trainset tells. Both parts keep the inner ids of
    the whole, so a user or an item may be left without ratings.
    """
    n_held_out, order = 0, ratings.user_order
    for part in np.array_split(rng.permutation(len(ratings)), FOLDS):
        if n_held_out < enough:
            is_held = np.zeros(len(ratings), bool)
            is_held[part[:most]] = True
            yield Fold(ratings.select(order[~is_held]), ratings.select(order[is_held]))
            n_held_out += len(part)


def affordable_sides(ratings: Ratings, model: str, strict: bool = False) -> list[bool]:
    """The values of `user_based` worth a try, items first.

    The more lopsided the two sides' co-ratings are, the fewer the larger may have. With `strict`,
    a costly side also goes if its profiles are too short to be compared well.
    """
    costs = {side: ratings.co_ratings(side) for side in (False, True)}
    dear = costs[True] > costs[False]
    factor = costs[dear] / costs[not dear]
    is_lopsided = factor > LOPSIDED_FACTOR and factor * costs[dear] > LOPSIDED_LIMIT
    has_short_profiles = len(ratings) < THIN_PROFILE * len(ratings.ids(dear))
    is_thin = factor > THIN_FACTOR and costs[dear] > THIN_CO_RATINGS and has_short_profiles
    if not (is_lopsided or (strict and is_thin)):
        return [False, True]
    checks.warn(
        f"{model} leaves out the {'user' if dear else 'item'}-based side. It has "
        f"{costs[dear]:,.0f} co-ratings, {factor:,.0f} times as many as the other side, and would "
        "cost far more than it gains."
    )
    return [not dear]


def walk(
    start: Settings,
    axes: Mapping[str, Sequence[Any]],
    merit: Callable[[Settings], float],
    beats: Callable[[Settings, Settings], bool] | None = None,
    patience: int = 0,
) -> Settings:
    """Along each axis in turn, step to the next value for as long as the merit rises.

    The walk turns back after more than `patience` values in a row that do worse. It moves to a
    value that `beats` the best so far, which by default any higher merit does.
    """
    best = start
    for name, axis in axes.items():
        origin, place = best, axis.index(getattr(best, name))
        for direction in (axis[place + 1 :], axis[:place][::-1]):
            highest, n_worse = merit(origin), 0
            for step in (replace(origin, **{name: value}) for value in direction):
                if beats(step, best) if beats else merit(step) > merit(best):
                    best = step
                n_worse = n_worse + 1 if merit(step) < highest else 0
                highest = max(highest, merit(step))
                if n_worse > patience:
                    break
            if best != origin:
                break
    return best


def trials_table(
    columns: Sequence[str], rows: Iterable[Sequence[Any]], lower_is_better: bool
) -> dict[str, np.ndarray]:
    """Return the rows by column, best first by their last value."""
    ranked = sorted(rows, key=lambda row: row[-1] if lower_is_better else -row[-1])
    return {name: np.array([row[place] for row in ranked]) for place, name in enumerate(columns)}


def paired_gain(values: np.ndarray, base: np.ndarray) -> tuple[float, float]:
    """Return the mean of values - base over the users, and its standard error."""
    gains = values - base
    error = gains.std(ddof=1) / len(gains) ** 0.5 if len(gains) > 1 else np.inf
    return float(gains.mean()), float(error)
