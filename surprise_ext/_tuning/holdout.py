"""What every self-tuning model shares: held-out ratings, and the walk to better settings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._core import checks
from .._data.ratings import Ratings

Settings = TypeVar("Settings", bound=Any)  # a frozen dataclass

FOLDS = 10  # each holds out a tenth; as many are used as it takes to reach ENOUGH_HELD_OUT
ENOUGH_HELD_OUT = 20_000
MOST_HELD_OUT = 50_000  # by one fold
FEWEST_RATINGS = 200  # with fewer, a search would fit noise


class HoldOut(NamedTuple):
    """Both have the inner ids of the whole, so a user or an item may be left without ratings."""

    rest: Ratings
    held: Ratings


def random_hold_outs(
    ratings: Ratings,
    rng: np.random.RandomState,
    enough: float = ENOUGH_HELD_OUT,
    most: int | None = MOST_HELD_OUT,
) -> Iterator[HoldOut]:
    """Disjoint random tenths. They depend on `ur` alone, which is all that a Trainset tells."""
    n_held_out, order = 0, ratings.user_order
    for part in np.array_split(rng.permutation(len(ratings)), FOLDS):
        if n_held_out < enough:
            is_held = np.zeros(len(ratings), bool)
            is_held[part[:most]] = True
            yield HoldOut(ratings.select(order[~is_held]), ratings.select(order[is_held]))
            n_held_out += len(part)


def affordable_sides(ratings: Ratings, model: str, strict: bool = False) -> list[bool]:
    """The values of `user_based` worth a try, items first.

    The more lopsided the two sides' co-ratings are, the fewer the larger may have. With `strict`,
    a costly side also goes if its profiles are too short to be compared well.
    """
    costs = {side: ratings.co_ratings(side) for side in (False, True)}
    dear = costs[True] > costs[False]
    factor = costs[dear] / costs[not dear]
    is_lopsided = factor > 10 and factor * costs[dear] > 6e9
    is_thin = factor > 3 and costs[dear] > 1e8 and len(ratings) < 10 * len(ratings.ids(dear))
    if not (is_lopsided or (strict and is_thin)):
        return [False, True]
    checks.warn(
        f"{model} leaves out the {'user' if dear else 'item'}-based side. It has "
        f"{costs[dear]:,.0f} co-ratings, {factor:,.0f} times as many as the other side, and would "
        "cost far more than it gains."
    )
    return [not dear]


def descend(
    setting: Settings, axes: Mapping[str, Sequence[Any]], error: Callable[[Settings], float]
) -> Settings:
    """Along each axis in turn, step to the next value for as long as that lowers the error."""
    for field, values in axes.items():
        place = values.index(getattr(setting, field))
        for direction in (values[place + 1 :], values[:place][::-1]):
            before = setting
            for value in direction:
                step = replace(setting, **{field: value})
                if error(step) >= error(setting):
                    break
                setting = step
            if setting != before:
                break
    return setting
