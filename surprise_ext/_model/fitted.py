"""The result of a fit as one immutable value, and Surprise's k-NN attributes as views of it."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np
from surprise import Trainset

from .._core import checks, saved
from .._core.lazy import cached_property
from .._core.neighbors import Estimator
from .._core.rows import Rows
from .._core.tuples import flatten
from .._data.feedback import check_threshold
from .._data.ratings import Ratings
from .._data.saved_ratings import check_fitted_ratings, ratings_from_plain, ratings_to_plain
from .._data.trainset import ArrayTrainset, extras_of, is_rated
from .._measures.options import FEATURES
from .._neighbors.graph import Neighbors
from .._neighbors.votes import Votes
from .by_hand import edits_from_plain, edits_to_plain, has_gained_ids

Self = TypeVar("Self", bound="FitWithValues")

NO_BASKETS = (
    "This model has learned no baskets. Fit a KNNRidge to events that have a column such as "
    "invoice or order, or that share their times, with several items in a basket. Without "
    "baskets, use recommend_for(items) (--history), or similar without by."
)

# What each axis of Surprise's attributes counts. Axes of one name have one length.
_AXES = {
    "bu": ("users",),
    "bi": ("items",),
    "bx": ("xs",),
    "by": ("ys",),
    "means": ("xs",),
    "sigmas": ("xs",),
    "flat": ("xs",),
    "pu": ("users", "factors"),
    "qi": ("items", "factors"),
    "yj": ("items", "factors"),
    "freq": ("items", "items"),
    "dev": ("items", "items"),
    "user_mean": ("users",),
    "item_mean": ("items",),
    "cltr_u": ("users",),
    "cltr_i": ("items",),
    "avg_cltr_u": ("user clusters",),
    "avg_cltr_i": ("item clusters",),
    "avg_cocltr": ("user clusters", "item clusters"),
}


@dataclass(frozen=True, eq=False)
class Fitted:
    """What every model keeps. Each adds its own fields, and their part of the save format."""

    trainset: Trainset  # the caller's own object; nothing is computed from it after the fit
    ratings: Ratings
    _jaccard: dict[bool, Neighbors] = field(default_factory=dict, kw_only=True)
    # The latest candidates and exclusions, with their Ids and their flags.
    _known_filters: deque[Any] = field(default_factory=partial(deque, maxlen=4), init=False)
    _latest_votes: dict[Any, Votes] = field(default_factory=dict, init=False)

    include_seen: ClassVar[bool] = False  # the default of the list methods

    @property
    def catalogue(self) -> Ratings:
        """The ratings among all items that can be listed. Those that nobody has come last."""
        return self.ratings

    @property
    def item_features(self) -> Any:
        """The table of the items' features, if the model has one."""
        return None

    @property
    def estimating_neighbors(self) -> list[Neighbors]:
        """The similarities that estimates read."""
        return []

    def votes(self, threshold: Any) -> Votes:
        """Return what the ratings count for in lists. Those of the latest threshold are kept."""
        check_threshold(threshold)
        votes = self._latest_votes.get(threshold)
        if votes is None:
            self._latest_votes.clear()
            votes = self._latest_votes[threshold] = Votes(self.catalogue, threshold)
        return votes

    def jaccard(self, user_based: bool) -> Neighbors:
        """For lists, where the model has no similarities of its own that would serve."""
        if user_based not in self._jaccard:
            self._jaccard.setdefault(user_based, Neighbors.jaccard(self.catalogue, user_based))
        return self._jaccard[user_based]

    @cached_property
    def basket_neighbors(self) -> Neighbors:
        """What is bought together."""
        raise ValueError(NO_BASKETS)

    def refuse_mistyped_ids(self, uid: Any, iid: Any) -> None:
        """The user 1 beside the trainset's "1" would get the estimate of a stranger."""
        for ids, raw_id in ((self.ratings.users, uid), (self.ratings.items, iid)):
            if raw_id not in ids.inner_of and ids.type_hint(raw_id):
                raise ids.unknown(raw_id)

    def check(self) -> None:
        """Refuse arrays that do not suit the ids or each other, and values that no fit gives.

        The model file is checked so when it is written and when it is opened. Sizes by which
        memory is taken cannot wait for this, and are checked in `from_plain`.
        """
        check_fitted_ratings(self.ratings)
        checks.scale("rating_scale", self.trainset.rating_scale)
        for user_based, neighbors in list(self._jaccard.items()):
            neighbors.check(user_based)

    def to_plain(self) -> dict[str, Any]:
        """Return the `_fit_` of the save format."""
        trainset = self.trainset
        if type(trainset) in (Trainset, ArrayTrainset):
            own = {"rating_scale": trainset.rating_scale, **extras_of(trainset)}
            trainset = own | edits_to_plain(trainset, self.ratings)
        return {
            "ratings": ratings_to_plain(self.ratings),
            "trainset": trainset,
            "jaccard": [neighbors.to_plain() for neighbors in list(self._jaccard.values())],
        } | self._own_to_plain()

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Fitted:
        ratings, trainset = ratings_from_plain(plain["ratings"]), plain["trainset"]
        if isinstance(trainset, dict):
            trainset = ArrayTrainset(ratings)
            trainset.__dict__.update(edits_from_plain(plain["trainset"]))
        fit = cls(trainset, ratings, **cls._own_from_plain(plain, ratings))
        for side in plain["jaccard"]:
            fit._jaccard[side["user_based"]] = Neighbors.from_plain(side, fit.catalogue)
        return fit

    def _own_to_plain(self) -> dict[str, Any]:
        """Return the subclass's fields. One that is no array or built-in value needs an
        override."""
        return {name: getattr(self, name) for name in self._own_names()}

    @classmethod
    def _own_names(cls) -> list[str]:
        return [own.name for own in fields(cls)[len(fields(Fitted)) :] if own.init]

    @classmethod
    def _own_from_plain(cls, plain: dict[str, Any], ratings: Ratings) -> dict[str, Any]:
        return {name: plain[name] for name in cls._own_names()}


@dataclass(frozen=True, eq=False)
class FitWithValues(Fitted):
    """The fit of one of Surprise's classes, which keeps what it learned in attributes."""

    values: Mapping[str, Any]  # `means`, `bu` and so on, by name

    @property
    def has_ids_by_hand(self) -> bool:
        return has_gained_ids(self.trainset, self.ratings)

    def _counts_by_axis(self) -> dict[str, np.ndarray]:
        """Return the number of ratings of each id along an axis of `_AXES`."""
        return {"users": self.ratings.user_counts, "items": self.ratings.item_counts}

    def check(self) -> None:
        super().check()
        counts = self._counts_by_axis()
        lengths = {axis: len(of_ids) for axis, of_ids in counts.items()}
        arrays = {}
        for name, axes in _AXES.items():
            if not isinstance(self.values.get(name), list | np.ndarray):
                continue
            array = np.asarray(self.values[name])
            saved.check_shape(name, array, (None,) * len(axes), "biuf")
            shape = tuple(map(lengths.setdefault, axes, array.shape))
            if self.has_ids_by_hand:
                array = array[tuple(map(slice, shape))]
            saved.check_shape(name, array, shape, "biuf")
            arrays[name] = array
        for name, array in arrays.items():
            # As in Surprise, a mean of no ratings is NaN.
            if name == "dev" and "freq" in arrays:
                array = array[arrays["freq"] != 0]
            elif (of_ids := counts.get(_AXES[name][0])) is not None and not of_ids.all():
                array = array[of_ids > 0]
            saved.check_finite(name, array)
            if name in ("sigmas", "freq"):
                saved.require(array.min(initial=0) >= 0, f"{name} holds a negative number")
        for name, axis in (("cltr_u", "user clusters"), ("cltr_i", "item clusters")):
            if name in arrays and axis in lengths:
                saved.check_codes(name, arrays[name], len(arrays[name]), lengths[axis])

    def get(self, name: str) -> Any:
        """One of Surprise's attributes."""
        if name in self.values or name in ("bu", "bi"):
            return self.values.get(name)
        raise AttributeError(f"This fit has no {name!r}.")

    def assigned(self, name: str, value: Any) -> FitWithValues:
        """Return a copy in which one of Surprise's attributes has this value."""
        return self.with_values(**{name: value})

    def with_values(self: Self, **values: Any) -> Self:
        return replace(self, values={**self.values, **values})

    def without(self: Self, name: str) -> Self:
        return replace(self, values={key: v for key, v in self.values.items() if key != name})


@dataclass(frozen=True, eq=False)
class KNNFit(FitWithValues):
    """The fit of a k-NN class: its similarities, and what Surprise keeps in attributes."""

    user_based: bool
    known_without_ratings: tuple[frozenset, frozenset]  # users and items
    bsl_options: dict[str, Any]  # as they were at the fit; they give a new user's bias
    neighbors: Neighbors | None = None  # None only while the fit is under way
    assigned_yr: Rows | None = None
    trials: Mapping[str, np.ndarray] = field(default_factory=dict)  # KNNAuto's, by column
    estimators: dict[float, Estimator] = field(default_factory=dict, init=False)  # by damping

    @cached_property
    def is_read_in_place(self) -> bool:
        """Whether an Estimator copies no attribute, and so would notice any edit to one."""
        names = {"means", "sigmas", "bu", "bi", "bx", "by"} & self.values.keys()
        arrays = [self.values[name] for name in names if self.values[name] is not None]
        if "sigmas" in names and "flat" not in self.values:  # which is then computed from them
            return False
        return all(np.ascontiguousarray(array, np.float64) is array for array in arrays)

    @property
    def item_features(self) -> Any:
        options = None if self.neighbors is None or self.user_based else self.neighbors.options
        return options.own["features"] if options and options.measure is FEATURES else None

    @property
    def estimating_neighbors(self) -> list[Neighbors]:
        return [] if self.neighbors is None else [self.neighbors]

    @property
    def yr(self) -> Rows:
        return self.assigned_yr or self.ratings.yr(self.user_based)

    def knows_user(self, u: Any) -> bool:
        return is_rated(u, self.ratings.user_counts) or u in self.known_without_ratings[0]

    def knows_item(self, i: Any) -> bool:
        return is_rated(i, self.ratings.item_counts) or i in self.known_without_ratings[1]

    def switch(self, of_users: Any, of_items: Any) -> tuple[Any, Any]:
        return (of_users, of_items) if self.user_based else (of_items, of_users)

    def get(self, name: str) -> Any:
        if name in ("n_x", "n_y") and name not in self.values:
            return len(self.ratings.ids(self.user_based == (name == "n_x")))
        if name in ("xr", "yr") and name not in self.values:
            return getattr(self.trainset, self._list_name(name))
        return super().get(name)

    def assigned(self, name: str, value: Any) -> KNNFit:
        fit = self.with_values(**{name: value})
        if name in ("xr", "yr") and value is vars(self.trainset).get(self._list_name(name)):
            fit = self.without(name)  # still a view, with no tuples to save
        if name == "yr" and value is not None:
            n_y, n_x = self.yr.n_rows, self.yr.n_columns
            lists = value if isinstance(value, Mapping) else dict(enumerate(value))
            fit = replace(fit, assigned_yr=flatten([lists.get(y, ()) for y in range(n_y)], n_x))
        return fit.without("flat") if name in ("means", "sigmas") else fit

    def _counts_by_axis(self) -> dict[str, np.ndarray]:
        counts = super()._counts_by_axis()
        xs, ys = self.switch(counts["users"], counts["items"])
        return counts | {"xs": xs, "ys": ys}

    def check(self) -> None:
        super().check()
        saved.check_finite("overall_sigma", self.values.get("overall_sigma", 0))
        saved.check_columns("the trials", self.trials)
        if self.assigned_yr is not None:
            saved.check_finite("yr", self.assigned_yr.values)
        if self.neighbors is not None:
            self.neighbors.check(self.user_based, may_be_larger=self.has_ids_by_hand)

    def _list_name(self, name: str) -> str:
        return "ur" if self.user_based == (name == "xr") else "ir"

    def _own_to_plain(self) -> dict[str, Any]:
        plain = super()._own_to_plain()
        yr = plain.pop("assigned_yr")
        return plain | {
            "neighbors": None if self.neighbors is None else self.neighbors.to_plain(),
            "yr": None if yr is None else yr.arguments(),
        }

    @classmethod
    def _own_from_plain(cls, plain: dict[str, Any], ratings: Ratings) -> dict[str, Any]:
        neighbors, yr = None, None
        if plain["neighbors"] is not None:
            neighbors = Neighbors.from_plain(plain["neighbors"], ratings)
        n_x, n_y = ratings.shape if plain["user_based"] else ratings.shape[::-1]
        if plain["yr"] is not None:
            yr = saved.open_rows("yr", plain["yr"], n_y, n_x)
        built = {"neighbors": neighbors, "assigned_yr": yr}
        return super()._own_from_plain(plain | built, ratings)


class FittedAttribute:
    """Reads from the model's fit. An assignment gives the model a changed copy of its fit."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        if model._fitted_ is None and self.name in vars(model):
            return vars(model)[self.name]
        return model._fit_.get(self.name)

    def __set__(self, model: Any, value: Any) -> None:
        if model._fitted_ is None:
            vars(model)[self.name] = value
        else:
            model._fitted_ = model._fitted_.assigned(self.name, value)

    def __delete__(self, model: Any) -> None:
        model._fitted_ = model._fit_.without(self.name)
