"""How a measure declares itself: its preparation, its options and its traits."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from .._core import checks
from .._kernels.similarities import Kernel


@dataclass(frozen=True)
class Option:
    default: Any
    check: Callable[[str, Any], Any]  # (key, value) -> the value to use


def number(default: float, most: float = math.inf) -> Option:
    return Option(default, partial(checks.number, most=most))


def choice(default: str, *others: str) -> Option:
    return Option(default, partial(checks.choice, allowed=[default, *others]))


def flag(default: bool) -> Option:
    return Option(default, checks.flag)


@dataclass(frozen=True, eq=False)
class Measure:
    name: str
    prepare: Callable[..., Any]  # takes Profiles and the options as keywords; gives a Kernel
    summary: str = ""
    source: str = ""
    options: Mapping[str, Option] = field(default_factory=dict)
    min_support: int = 1  # the default
    zero_below: int = 1  # the measure is 0 with fewer co-ratings, whatever min_support says
    shrinkage: float = 0  # the default
    needs_baselines: bool = False
    centred: bool = False  # 0 for every pair if all ratings are equal
    # Whether a larger overlap counts for more, as ranking needs; or a function of the options.
    weighs_overlap: bool | Callable[..., bool] = False


def measure(source: str, **traits: Any) -> Callable[[Callable[..., Kernel]], Measure]:
    """Turns a preparation into a Measure of its name. Its docstring's first line is the summary."""

    def declare(prepare: Callable[..., Kernel]) -> Measure:
        summary = (prepare.__doc__ or "").partition("\n")[0].removesuffix(".")
        return Measure(prepare.__name__, prepare, summary, source, **traits)

    return declare
