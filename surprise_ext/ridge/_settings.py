"""KNNRidge's settings. Each is declared once, with all that the model and its search must know."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from .._core import checks

OF_REGRESSIONS = ("reg", "reg_scale", "activity")  # another value of these needs new regressions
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
    # The kinds of evidence that can show its worth: "time", "repeats" or "features". If the
    # held-out data has none of them, the setting stays off. With no kind named, any data will do.
    evidence: tuple[str, ...] = ()
    # Its turn in a round over the settings that are cheap to try. Without one, the search has a
    # step of its own for it.
    turn: int | None = None


def _setting(**keywords: Any) -> Any:
    return field(default=keywords["start"], metadata={"declared": Declared(**keywords)})


@dataclass(frozen=True)
class RidgeSettings:
    """One value of each setting. docs/models.md has the formulas."""

    # The penalty on a link: a constant, and a multiple of the item's count.
    reg: float = _setting(start=50, axis=PENALTIES, bounds=(0, 1e30))
    reg_scale: float = _setting(
        start=2, axis=(0, 0.125, 0.25, 0.5, 1, 2, 4, 8, 16), bounds=(0, 1e30)
    )
    # How much less a user with many items counts.
    activity: float = _setting(start=0.5, axis=(0, 0.25, 0.5, 0.75, 1), bounds=(-4, 4))
    # How much popular items are favoured.
    popularity: float = _setting(start=0.1, axis=EXPONENTS, bounds=(-4, 4), turn=7)
    # How many singular vectors link items that share no user, and their weight.
    rank: int = _setting(start=0, axis=(4, 8, 16, 32, 64, 128, 256, 448, 896), off=0)
    broad: float = _setting(start=0, axis=(0.03, 0.06, 0.125, 0.25, 0.5, 1, 2), off=0)
    # After this many later events of the user's, an event counts half.
    half_life: float = _setting(
        start=math.inf,
        axis=(1, 3, 10, 30, 100, 300, 1000, math.inf),
        bounds=(1e-3, math.inf),
        off=math.inf,
        evidence=("time",),
        turn=3,
    )
    # How much lately rising items are favoured.
    trend: float = _setting(
        start=0,
        axis=(0, 0.25, 0.5, 0.75, 1, 1.5),
        bounds=(-4, 4),
        off=0,
        evidence=("time",),
        turn=5,
    )
    # The weight of what the user has had before.
    again: float = _setting(start=0, axis=WEIGHTS, off=0, evidence=("repeats",), turn=1)
    # The weight of what sells now.
    bestsellers: float = _setting(
        start=0, axis=WEIGHTS, off=0, evidence=("time", "repeats"), turn=4
    )
    # The weight of what usually comes next.
    order: float = _setting(
        start=0, axis=(0, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64), off=0, evidence=("time",), turn=2
    )
    # The weight of items with like features.
    content: float = _setting(
        start=1, axis=(0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32), off=0, evidence=("features",), turn=6
    )

    def values_of(self, names: Iterable[str]) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in names)


DECLARED: dict[str, Declared] = {
    setting.name: setting.metadata["declared"] for setting in fields(RidgeSettings)
}


def given_settings(model: Any) -> dict[str, Any]:
    """Return the settings that the caller has fixed, checked."""
    given = {name: getattr(model, name) for name in DECLARED if getattr(model, name) is not None}
    for name, value in given.items():
        if name == "rank":
            given[name] = checks.whole_number(name, value, 0)
        elif not (name == "half_life" and value == math.inf):
            given[name] = checks.number(name, value, *DECLARED[name].bounds)
    if given.get("rank") == 0 or given.get("broad") == 0:  # either turns the other off
        return {"rank": 0, "broad": 0.0} | given
    return given


def settled(given: Mapping[str, Any], evidence: Mapping[str, bool]) -> dict[str, Any]:
    """Return the settings that need no search: those given, and those that no evidence can tell."""
    without_evidence = {}
    for name, setting in DECLARED.items():
        has_evidence = any(evidence.get(kind) for kind in setting.evidence)
        if setting.evidence and not has_evidence:
            without_evidence[name] = setting.off
    return without_evidence | dict(given)
