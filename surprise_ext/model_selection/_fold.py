"""One trainset and its testset, as arrays for our models and as tuples for any other."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from surprise import Trainset

from .._core.tuples import encode
from .._data.columns import ANY_SCALE
from .._data.ratings import Ratings, ratings_of_tuples
from .._data.trainset import ArrayTrainset, snapshot
from .._model.base import Model
from .._scoring.metrics import Relevant


class Fold:
    """Each side is given in one form. The other is built if it is needed."""

    def __init__(self, train: Ratings | Trainset, test: Ratings | list[Any]) -> None:
        self._train, self._test = train, test
        self._relevant: dict[float | None, Relevant] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Fold, (self._train, self._test)

    @cached_property
    def trainset(self) -> Trainset:
        return ArrayTrainset(self._train) if isinstance(self._train, Ratings) else self._train

    def trainset_for(self, algo: Any) -> Trainset:
        """Other algorithms share one Trainset and its lists. Ours would have to read those back."""
        is_ours = isinstance(algo, Model) and isinstance(self._train, Ratings)
        return ArrayTrainset(self.train) if is_ours else self.trainset

    @cached_property
    def train(self) -> Ratings:
        return self._train if isinstance(self._train, Ratings) else snapshot(self._train)

    @cached_property
    def testset(self) -> list[Any]:
        return (
            self._test.tuples(with_stamps=False) if isinstance(self._test, Ratings) else self._test
        )

    @cached_property
    def held(self) -> Ratings:
        """The testset, with inner ids of its own."""
        if isinstance(self._test, Ratings):
            return self._test
        return ratings_of_tuples([(*query, None) for query in self._test], ANY_SCALE)

    @cached_property
    def inner_users(self) -> np.ndarray:
        """The trainset's inner id of each user of `held`; -1 for an unknown one."""
        return self.train.users.find(self.held.users.raw)

    @cached_property
    def item_codes(self) -> dict[Any, int]:
        """The trainset's inner ids, and further numbers for the items that only `held` has."""
        code_of = dict(self.train.items.inner_of)
        encode(self.held.items.raw.tolist(), code_of)
        return code_of

    @cached_property
    def _codes(self) -> tuple[np.ndarray, np.ndarray]:
        its = encode(self.held.items.raw.tolist(), self.item_codes)
        return self.inner_users[self.held.us], its[self.held.its]

    @cached_property
    def queries(self) -> tuple[np.ndarray, np.ndarray]:
        """The testset by the trainset's inner ids, with -1 for an unknown one."""
        us, its = self._codes
        return us, np.where(its < len(self.train.items), its, -1)

    def relevant(self, threshold: float | None) -> Relevant:
        if threshold not in self._relevant:
            self._relevant[threshold] = Relevant.of(*self._codes, self.held.values, threshold)
        return self._relevant[threshold]

    @property
    def is_one_class(self) -> bool:
        return bool(len(self.held)) and self.held.all_equal and self.train.all_equal

    @cached_property
    def on_itself(self) -> Fold:
        """With the trainset as the testset."""
        return Fold(self._train, self.train.select(self.train.user_order))
