"""A user who is not in the trainset, described by their ratings."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from .._core import checks
from .._core.baselines import parse_bsl_options
from .._core.biases import refit_biases
from .._core.ratings import check_values, warn_if_off_scale
from .._core.rows import Rows
from .fitting import TrainsetView


@dataclass(frozen=True, eq=False)
class Newcomer:
    row: Rows  # one row of (inner item id, rating), in the order given

    @property
    def sorted_row(self) -> Rows:
        order = np.argsort(self.row.indices)
        row = self.row
        return Rows(row.indptr, row.indices[order], row.values[order], row.n_columns)

    def bias(self, mean: float, item_biases: np.ndarray, bsl_options: Mapping) -> float:
        """The ALS step for one user, whichever method gave the item biases."""
        reg_u = parse_bsl_options({"reg_u": bsl_options.get("reg_u")})["reg_u"]
        return refit_biases(self.row, mean, np.asarray(item_biases, np.float64), reg_u)[0]


def read_newcomer(ratings: Mapping[Hashable, float], view: TrainsetView) -> Newcomer:
    if not isinstance(ratings, Mapping | pd.Series):
        raise TypeError(
            f"ratings is a {type(ratings).__name__}. Give a dict of item: rating; for clicks or "
            "purchases, dict.fromkeys(items, 1)."
        )
    if isinstance(ratings, pd.Series) and not ratings.index.is_unique:
        raise ValueError("ratings has an item twice in its index. Give one rating for each item.")
    for item, rating in ratings.items():
        if not isinstance(rating, Real):
            raise ValueError(f"The rating of item {item!r} is {rating!r}. Give a number.")

    items = view.items
    known = {item: rating for item, rating in ratings.items() if item in items.inner_of}
    unknown = [item for item, _ in ratings.items() if item not in known]
    named = ", ".join(map(repr, unknown[:5])) + ", ..." * (len(unknown) > 5)
    hint = next(filter(None, map(items.type_hint, unknown)), "")
    if not known:
        raise NoKnownItemError(
            f"No rated item is in the trainset (given: {named or 'none'}). "
            + (hint or "Give at least one rating of a known item.")
        )
    if unknown:
        checks.warn(f"Ratings of items not in the trainset are ignored: {named}. {hint}".strip())

    inner = [items.inner_of[item] for item in known]
    row = Rows([0, len(known)], inner, list(known.values()), view.ratings.ur.n_columns)
    check_values(row, lambda _, i: f"item {items.raw.tolist()[i]!r}")
    warn_if_off_scale(row.values, view.ratings.scale)
    return Newcomer(row)


class NoKnownItemError(KeyError, ValueError):
    """An unknown id is a KeyError, and an empty dict is a ValueError."""
