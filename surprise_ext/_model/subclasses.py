"""What a user's subclass of one of our models has changed."""

from __future__ import annotations

import inspect
from functools import cache


def is_ours(model: object) -> bool:
    """Return whether the model is of one of our classes, and not of a user's subclass."""
    return type(model).__module__.startswith("surprise_ext.")


def overrides(model: object, *methods: str) -> bool:
    """Return whether a user's subclass, or the instance, has replaced one of these methods."""
    for method in methods:
        owner = next(cls for cls in type(model).__mro__ if method in vars(cls))
        if method in vars(model) or not owner.__module__.startswith("surprise_ext."):
            return True
    return False


@cache
def uses_attribute(cls: type, name: str) -> bool:
    """Return whether the methods of a user's subclass read or set an attribute of this name."""
    for owner in cls.__mro__:
        if owner.__module__.split(".")[0] in ("surprise", "surprise_ext"):
            continue
        for member in vars(owner).values():
            if inspect.isfunction(member) and name in inspect.unwrap(member).__code__.co_names:
                return True
    return False
