"""Users and items that a script adds to the trainset after the fit, as some web apps do.

A fit is a snapshot, so its kernels know nothing of them. Surprise's own `estimate` reads the
trainset and the model's attributes as they are now, and so gives what such a script expects.
"""

from __future__ import annotations

from collections import defaultdict
from types import SimpleNamespace
from typing import Any

import numpy as np
from surprise import Trainset

from .._data.ratings import Ratings
from .._data.trainset import FIELDS

WAY_OUT = (
    "model.updated(ratings) gives a model that knows more users and items, and "
    "model.recommend_for(ratings) gives a new user's list at once."
)


def is_added_by_hand(trainset: Trainset, fitted: Ratings, u: Any, i: Any) -> bool:
    """Return whether the trainset has gained this inner user id or item id since the fit."""
    n_users, n_items = fitted.shape
    if isinstance(u, int | np.integer) and u >= n_users and trainset.knows_user(u):
        return True
    return bool(isinstance(i, int | np.integer) and i >= n_items and trainset.knows_item(i))


class _AsEdited:
    """A model as Surprise's `estimate` must see it: as it is now, but with its fit's mean."""

    def __init__(self, model: Any, mean: float) -> None:
        edited = model.trainset
        self.model = model
        self.trainset = SimpleNamespace(
            ur=edited.ur,
            knows_user=edited.knows_user,
            knows_item=edited.knows_item,
            global_mean=mean,
        )

    def __getattr__(self, name: str) -> Any:
        value = vars(self)[name] = getattr(self.model, name)
        return value


def stock_estimate(model: Any, fitted: Ratings, u: Any, i: Any) -> Any:
    """Return the estimate of the class of Surprise's that the model is built on."""
    stock: Any = next(
        cls
        for cls in type(model).__mro__
        if "estimate" in vars(cls) and cls.__module__.startswith("surprise.")
    )
    try:
        return stock.estimate(_AsEdited(model, fitted.mean), u, i)
    except IndexError:
        raise IndexError(
            f"The inner user {u} or the inner item {i} was added to the trainset after the fit, "
            f"and the model's arrays have no place for it. {WAY_OUT}"
        ) from None


def has_gained_ids(trainset: Trainset, fitted: Ratings) -> bool:
    held = vars(trainset)
    has_new_users = len(held.get("_raw2inner_id_users", ())) > len(fitted.users)
    has_new_items = len(held.get("_raw2inner_id_items", ())) > len(fitted.items)
    return has_new_users or has_new_items


def edits_to_plain(trainset: Trainset, fitted: Ratings) -> dict[str, Any]:
    """Return the trainset's attributes if it has gained ids, so that a saved model keeps those."""
    if not has_gained_ids(trainset, fitted):
        return {}
    held = vars(trainset)
    edits = {name: held[name] for name in FIELDS if name in held}
    return edits | {name: dict(edits[name]) for name in ("ur", "ir") if name in edits}


def edits_from_plain(plain: dict[str, Any]) -> dict[str, Any]:
    """Return a saved trainset's attributes, with its lists in the form that Surprise has them."""
    return plain | {name: defaultdict(list, plain[name]) for name in ("ur", "ir") if name in plain}
