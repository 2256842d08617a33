"""`sim_options` as a frozen, checked value."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from .._core import checks
from .registry import MEASURES, Measure, known_name

LARGEST_AUTO_DENSE = 16_000  # xs; a matrix of 1.9 GiB


@dataclass(frozen=True, eq=False)
class Options:
    name: Any  # a registry name, a function or a DataFrame
    user_based: bool
    min_support: int
    shrinkage: float
    significance: float
    overlap_weight: float
    means: str
    common_ratings_only: bool
    storage: str

    @property
    def is_custom(self) -> bool:
        return not isinstance(self.name, str)

    @property
    def measure(self) -> Measure:
        return MEASURES[self.name]

    @property
    def label(self) -> str:
        return getattr(self.name, "__name__", "custom") if self.is_custom else self.name

    @property
    def discounts_small_overlaps(self) -> bool:
        return bool(self.shrinkage or self.significance)

    @property
    def weighs_overlap(self) -> bool:
        if self.is_custom or self.discounts_small_overlaps:
            return True
        if "overlap_weight" in self.measure.options:
            return self.overlap_weight > 0
        if "common_ratings_only" in self.measure.options:
            return not self.common_ratings_only
        return self.measure.weighs_overlap

    def is_dense(self, n_x: int) -> bool:
        return self.storage == "dense" or (self.storage == "auto" and n_x <= LARGEST_AUTO_DENSE)


KEYS = [field.name for field in fields(Options)]


def parse_user_based(given: Mapping[str, Any]) -> bool:
    return given.get("user_based") is None or checks.flag("user_based", given["user_based"])


def parse_sim_options(given: Mapping[str, Any]) -> Options:
    """Check every known key, and fill in the defaults. `None` means the default."""

    def get(key: str, default: Any) -> Any:
        return default if given.get(key) is None else given[key]

    name = get("name", "msd")
    storage = checks.choice("storage", get("storage", "auto"), ["auto", "dense", "on_demand"])
    if isinstance(name, str):
        name = known_name(name)
        min_support, shrinkage = MEASURES[name].min_support, MEASURES[name].shrinkage
    elif not (callable(name) or isinstance(name, pd.DataFrame)):
        raise ValueError(
            f"sim_options['name'] is a {type(name).__name__}. Give a measure's name, a function "
            "f(n_x, yr, min_support), or a square DataFrame labelled with raw ids."
        )
    elif storage == "on_demand":
        raise ValueError(
            "storage='on_demand' is not possible with a function or a DataFrame as the measure: "
            "they need dense storage. Give storage='dense', or name a built-in measure."
        )
    else:
        min_support, shrinkage, storage = int(callable(name)), 0, "dense"

    return Options(
        name=name,
        user_based=parse_user_based(given),
        min_support=checks.whole_number("min_support", get("min_support", min_support), 0),
        shrinkage=checks.number("shrinkage", get("shrinkage", shrinkage)),
        significance=checks.number("significance", get("significance", 0)),
        overlap_weight=checks.number("overlap_weight", get("overlap_weight", 0.5), 0, 1),
        means=checks.choice("means", get("means", "common"), ["common", "all"]),
        common_ratings_only=checks.flag("common_ratings_only", get("common_ratings_only", True)),
        storage=storage,
    )


def warn_of_likely_mistakes(given: Mapping[str, Any], options: Options) -> None:
    checks.warn_of_unknown_keys("sim_options", given, KEYS)
    needs_no_overlap = not options.is_custom and options.measure.min_support == 0
    if needs_no_overlap and options.discounts_small_overlaps:
        checks.warn(
            f"shrinkage and significance give 0 to every pair without co-ratings, which undoes "
            f"the point of {options.name} on sparse data. Leave both at 0 to keep those pairs."
        )
