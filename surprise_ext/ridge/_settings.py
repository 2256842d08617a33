"""KNNRidge's settings. Each is declared once, with all that the model and its search must know."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from typing import Any

from .._core import checks


@dataclass(frozen=True)
class Declared:
    """What is known of one setting."""

    bounds: tuple[float, float]  # within these, no weight overflows
    axis: tuple[Any, ...]  # the values that a search tries, ascending
    changes: str  # what must be computed again when it changes: "regressions" or "scores"
    off: float | None = None  # the value at which its term has no effect
    needs: str = ""  # what a search must have to tell its values apart


def _setting(start: float, *arguments: Any, **keywords: Any) -> Any:
    return field(default=start, metadata={"declared": Declared(*arguments, **keywords)})


@dataclass(frozen=True)
class RidgeSettings:
    """One value of each setting. The defaults are where a search starts."""

    reg: float = _setting(
        50, (0, 1e30), (1, 3, 8, 20, 50, 125, 300, 750, 2000, 5000), "regressions"
    )
    reg_scale: float = _setting(2, (0, 1e30), (0, 0.125, 0.25, 0.5, 1, 2, 4, 8, 16), "regressions")
    activity: float = _setting(0.5, (-4, 4), (0, 0.25, 0.5, 0.75, 1), "regressions")
    popularity: float = _setting(
        0.1,
        (-4, 4),
        (-0.7, -0.5, -0.4, -0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7),
        "scores",
    )
    rank: int = _setting(0, (0, math.inf), (4, 8, 16, 32, 64, 128, 256, 448, 896), "scores", off=0)
    broad: float = _setting(0, (0, 1e6), (0.03, 0.06, 0.125, 0.25, 0.5, 1, 2), "scores", off=0)
    half_life: float = _setting(
        math.inf,
        (1e-3, math.inf),
        (1, 3, 10, 30, 100, math.inf),
        "scores",
        off=math.inf,
        needs="time",
    )
    trend: float = _setting(0, (-4, 4), (0, 0.25, 0.5, 0.75, 1, 1.5), "scores", off=0, needs="time")


DECLARED: dict[str, Declared] = {
    one.name: one.metadata["declared"] for one in fields(RidgeSettings)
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
