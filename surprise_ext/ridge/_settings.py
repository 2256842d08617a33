"""KNNRidge's settings. Each is declared once, with all that the model and its search must know."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

from .._core import checks

OF_HISTORIES = ("together", "broad", "again", "content", "bestsellers")  # the terms that read h
WEIGHTS = (0, 0.03, 0.06, 0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32)
PENALTIES = (1, 3, 8, 20, 50, 125, 300, 750, 2000, 5000)
EXPONENTS = (-0.7, -0.5, -0.4, -0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7)


@dataclass(frozen=True)
class Declared:
    """All that the model and its search must know of one setting."""

    start: float  # of a search
    axis: tuple[Any, ...]  # the values that a search tries, ascending
    bounds: tuple[float, float] = (0, 1e6)  # within these, no weight overflows
    off: float | None = None  # the value at which it has no effect
    changes: tuple[str, ...] = ()  # what must be computed again; without, it only reweighs scores
    told_by: tuple[str, ...] = ()  # a search tries it only if it has one of these, if any are named


def _setting(**keywords: Any) -> Any:
    return field(default=keywords["start"], metadata={"declared": Declared(**keywords)})


_of_regressions = partial(_setting, changes=("regressions", "together"))
_term_weight = partial(_setting, start=0, axis=WEIGHTS, off=0)


@dataclass(frozen=True)
class RidgeSettings:
    """One value of each setting. docs/models.md has the formulas."""

    # The penalty on a link: a constant, and a multiple of the item's count.
    reg: float = _of_regressions(start=50, axis=PENALTIES, bounds=(0, 1e30))
    reg_scale: float = _of_regressions(start=2, axis=(0, *WEIGHTS[3:-1]), bounds=(0, 1e30))
    # How much less a user with many items counts.
    activity: float = _of_regressions(start=0.5, axis=(0, 0.25, 0.5, 0.75, 1), bounds=(-4, 4))
    # How much popular items are favoured.
    popularity: float = _setting(start=0.1, axis=EXPONENTS, bounds=(-4, 4), changes=("together",))
    # How many singular vectors link items that share no user, and their weight.
    rank: int = _setting(start=0, axis=(4, 8, 16, 32, 64, 128, 256, 448, 896), off=0)
    broad: float = _term_weight(axis=WEIGHTS[1:8])
    # After this many later events of the user's, an event counts half.
    half_life: float = _setting(
        start=math.inf,
        axis=(1, 3, 10, 30, 100, 300, 1000, math.inf),
        bounds=(1e-3, math.inf),
        off=math.inf,
        changes=OF_HISTORIES,
        told_by=("time",),
    )
    # How much lately rising items are favoured.
    trend: float = _term_weight(
        axis=(0, 0.25, 0.5, 0.75, 1, 1.5), bounds=(-4, 4), told_by=("time",)
    )
    # The weights of what the user had before, what sells now, what comes next, and what is alike.
    again: float = _term_weight(told_by=("repeats",))
    bestsellers: float = _term_weight(told_by=("time", "repeats"))
    order: float = _term_weight(axis=(0, *WEIGHTS[4:], 64), told_by=("time",))
    content: float = _term_weight(start=1, axis=WEIGHTS[3:], told_by=("features",))

    def key_of(self, result: str) -> tuple[Any, ...]:
        """Return what one result, such as a term's scores, depends on."""
        names = [name for name in DECLARED if result in DECLARED[name].changes]
        return result, *(getattr(self, name) for name in names)


DECLARED: dict[str, Declared] = {
    setting.name: setting.metadata["declared"] for setting in fields(RidgeSettings)
}


def given_settings(model: Any) -> dict[str, Any]:
    """Return the settings that the caller has fixed, checked."""
    given = {name: getattr(model, name) for name in DECLARED if getattr(model, name) is not None}
    for name, value in given.items():
        if name == "rank":
            given[name] = checks.whole_number(name, value, 0)
        elif not value == DECLARED[name].off == math.inf:
            given[name] = checks.number(name, value, *DECLARED[name].bounds)
    if given.get("rank") == 0 or given.get("broad") == 0:  # either turns the other off
        return {"rank": 0, "broad": 0.0} | given
    return given


def settled(given: Mapping[str, Any], evidence: Mapping[str, bool]) -> dict[str, Any]:
    """Return the settings that need no search: those given, and those that no evidence can tell."""
    untold = {
        name: setting.off
        for name, setting in DECLARED.items()
        if setting.told_by and not any(map(evidence.get, setting.told_by))
    }
    return untold | dict(given)
