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


@dataclass(frozen=True)
class Declared:
    """All that the model and its search must know of one setting."""

    start: float  # of a search
    axis: tuple[Any, ...]  # the values that a search tries, ascending
    bounds: tuple[float, float] = (0, 1e6)  # within these, no weight overflows
    off: float | None = None  # the value at which it has no effect
    changes: tuple[str, ...] = ()  # what must be computed again; without, it only reweighs scores
    told_by: tuple[str, ...] = ()  # a search tries it only if it has one of these, if any are named


def _setting(*arguments: Any, **keywords: Any) -> Any:
    declared = Declared(*arguments, **keywords)
    return field(default=declared.start, metadata={"declared": declared})


_of_regressions = partial(_setting, changes=("regressions", "together"))


@dataclass(frozen=True)
class RidgeSettings:
    """One value of each setting. docs/models.md says what each does."""

    reg: float = _of_regressions(50, (1, 3, 8, 20, 50, 125, 300, 750, 2000, 5000), (0, 1e30))
    reg_scale: float = _of_regressions(2, (0, 0.125, 0.25, 0.5, 1, 2, 4, 8, 16), (0, 1e30))
    activity: float = _of_regressions(0.5, (0, 0.25, 0.5, 0.75, 1), (-4, 4))
    popularity: float = _setting(
        0.1,
        (-0.7, -0.5, -0.4, -0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7),
        (-4, 4),
        changes=("together",),
    )
    rank: int = _setting(0, (4, 8, 16, 32, 64, 128, 256, 448, 896), off=0)
    broad: float = _setting(0, WEIGHTS[1:8], off=0)
    half_life: float = _setting(
        math.inf,
        (1, 3, 10, 30, 100, 300, 1000, math.inf),
        (1e-3, math.inf),
        math.inf,
        OF_HISTORIES,
        ("time",),
    )
    trend: float = _setting(0, (0, 0.25, 0.5, 0.75, 1, 1.5), (-4, 4), 0, told_by=("time",))
    again: float = _setting(0, WEIGHTS, off=0, told_by=("repeats",))
    bestsellers: float = _setting(0, WEIGHTS, off=0, told_by=("time", "repeats"))
    order: float = _setting(0, (0, *WEIGHTS[4:], 64), off=0, told_by=("time",))
    content: float = _setting(1, WEIGHTS[3:], off=0, told_by=("features",))

    def key_of(self, result: str) -> tuple[Any, ...]:
        """Return what one result, such as a term's scores, depends on."""
        return (
            result,
            *(getattr(self, name) for name in DECLARED if result in DECLARED[name].changes),
        )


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


def settled(
    given: Mapping[str, Any], evidence: Mapping[str, bool], include_seen: bool
) -> dict[str, Any]:
    """Return the settings that need no search: those given, and those that are turned off.

    A setting is off if the `evidence` cannot tell its values apart. The weights of further terms
    are also off if everything else is given, unless their own features or repeats were asked for.
    """
    untold = [
        name
        for name, setting in DECLARED.items()
        if setting.told_by and not any(map(evidence.get, setting.told_by))
    ]
    fixed = {name: DECLARED[name].off for name in untold} | dict(given)
    further = ["again", "bestsellers", "order", "content"]
    asked = ["content"] + ["again"] * include_seen
    if all(name in fixed for name in DECLARED if name not in further or name in asked):
        return dict.fromkeys(further, 0) | fixed
    return fixed
