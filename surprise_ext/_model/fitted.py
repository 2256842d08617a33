"""The result of a fit, as one immutable value."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from surprise import Trainset

from .._core import checks
from .._data.plain import ratings_from_plain, ratings_to_plain
from .._data.ratings import Ratings
from .._data.times import UnreadableTimes
from .._data.trainset import ArrayTrainset, extras_of
from .._scoring.filling import by_popularity
from .._weights.neighbors import Neighbors


@dataclass(frozen=True, eq=False)
class Fitted:
    """What every model keeps. Each adds its own fields, and their part of the save format."""

    trainset: Trainset  # the caller's own object; nothing is computed from it after the fit
    ratings: Ratings
    warned: set[str] = field(default_factory=set, kw_only=True)
    _jaccard: dict[bool, Neighbors] = field(default_factory=dict, kw_only=True)

    @property
    def least_liked(self) -> float:
        """A lower rating is no sign of interest."""
        return -math.inf

    def jaccard(self, user_based: bool) -> Neighbors:
        """For lists, where the model has no similarities of its own that would serve."""
        if user_based not in self._jaccard:
            self._jaccard.setdefault(user_based, Neighbors.jaccard(self.ratings, user_based))
        return self._jaccard[user_based]

    @cached_property
    def popular(self) -> np.ndarray:
        liked = self.ratings.at_least(self.least_liked)
        try:
            return by_popularity(liked, liked.times)
        except UnreadableTimes as error:
            checks.warn(f"Lists are filled with the items that are popular overall. {error}")
            return by_popularity(liked)

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self.warned:
            self.warned.add(topic)
            checks.warn(message)

    def warn_of_id_types(self, uid: Any, iid: Any) -> None:
        if uid in self.ratings.users.inner_of and iid in self.ratings.items.inner_of:
            return  # asked on every predict
        for ids, raw_id in ((self.ratings.users, uid), (self.ratings.items, iid)):
            if raw_id not in ids.inner_of and (hint := ids.type_hint(raw_id)):
                self.warn_once("id type", f"The {ids.kind} {raw_id!r} is unknown. {hint}")

    def to_plain(self) -> dict[str, Any]:
        trainset = self.trainset
        is_ours = type(trainset) in (Trainset, ArrayTrainset)
        return {
            "ratings": ratings_to_plain(self.ratings),
            "trainset": {"rating_scale": trainset.rating_scale, **extras_of(trainset)}
            if is_ours
            else trainset,
            "jaccard": [neighbors.to_plain() for neighbors in list(self._jaccard.values())],
        } | self._own_to_plain()

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Fitted:
        ratings, trainset = ratings_from_plain(plain["ratings"]), plain["trainset"]
        if isinstance(trainset, dict):
            trainset = ArrayTrainset(ratings)
            trainset.__dict__.update(plain["trainset"])
        jaccard = {
            one["user_based"]: Neighbors.from_plain(one, ratings) for one in plain["jaccard"]
        }
        return cls(trainset, ratings, _jaccard=jaccard, **cls._own_from_plain(plain, ratings))

    def _own_to_plain(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def _own_from_plain(cls, plain: dict[str, Any], ratings: Ratings) -> dict[str, Any]:
        raise NotImplementedError
