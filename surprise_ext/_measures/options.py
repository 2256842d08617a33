"""`sim_options` as a frozen, checked value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .._core import checks
from .._core.lazy import pd
from .built_in import MEASURES
from .formula import SHARED_KEYS, Formula
from .measure import Measure, Option

LARGEST_AUTO_DENSE = 16_000  # xs; a matrix of 1.9 GiB


def _given_features(key: str, features: Any) -> Any:
    if features is None:
        raise ValueError(
            "The measure features needs a table of them. Give sim_options={'name': 'features', "
            "'features': frame}."
        )
    return features


# It compares no ratings, so it has no kernel and stands apart from the others.
FEATURES = Measure(
    "features",
    NotImplemented,
    "Cosine of categories, tags or vectors; needs no co-ratings",
    options={"features": Option(None, _given_features)},
    min_support=0,
    weighs_overlap=True,
)
NAMED = MEASURES | {FEATURES.name: FEATURES}
OWN_KEYS = {key: None for measure in NAMED.values() for key in measure.options}
DISCOUNTS = ["shrinkage", "significance"]
SIM_KEYS = [*SHARED_KEYS, *OWN_KEYS]


@dataclass(frozen=True, eq=False)
class Options:
    """The caller's `sim_options`, checked and with their defaults."""

    name: Any  # a registry name, a Formula, a function or a DataFrame
    user_based: bool
    min_support: int
    shrinkage: float
    significance: float
    storage: str
    own: Mapping[str, Any]  # the options that the measure declares
    is_min_support_given: bool = True
    is_discount_given: bool = True  # shrinkage or significance, even as 0

    @property
    def is_custom(self) -> bool:
        """Whether the user supplies the whole matrix."""
        return not isinstance(self.name, str | Formula)

    @property
    def measure(self) -> Measure:
        return _measure(self.name)

    @property
    def label(self) -> str:
        return self.name if isinstance(self.name, str) else getattr(self.name, "__name__", "custom")

    @property
    def needs_baselines(self) -> bool:
        return not self.is_custom and self.measure.needs_baselines

    @property
    def discounts_small_overlaps(self) -> bool:
        return bool(self.shrinkage or self.significance)

    @property
    def needs_overlap_in_lists(self) -> bool:
        """Whether lists multiply it by the Jaccard index. The caller's own discount is kept."""
        trait = self.measure.weighs_overlap
        weighs_overlap = trait(**self.own) if callable(trait) else trait
        return not (weighs_overlap or self.discounts_small_overlaps or self.is_discount_given)

    def is_dense(self, n_x: int) -> bool:
        is_small = n_x <= LARGEST_AUTO_DENSE and self.measure is not FEATURES
        return self.storage == "dense" or (self.storage == "auto" and is_small)

    def to_plain(self) -> dict[str, Any]:
        """As `sim_options`."""
        plain = {key: getattr(self, key) for key in SHARED_KEYS} | dict(self.own)
        return plain if self.is_discount_given else plain | dict.fromkeys(DISCOUNTS)


def _measure(name: str | Formula) -> Measure:
    return NAMED[name] if isinstance(name, str) else name.measure


def parse_user_based(given: Mapping[str, Any]) -> bool:
    """Surprise takes any text for True, which is right only if the text says so."""
    value = given.get("user_based")
    if value is None or (isinstance(value, str) and value.lower() == "true"):
        return True
    return checks.flag("user_based", value)


def parse_sim_options(given: Mapping[str, Any]) -> Options:
    """Check every known key, and fill in the defaults. `None` means the default."""

    def get(key: str, default: Any) -> Any:
        return default if given.get(key) is None else given[key]

    name, own = get("name", "msd"), {}
    storage = checks.choice("storage", get("storage", "auto"), ["auto", "dense", "on_demand"])
    if isinstance(name, str | Formula):
        name = known_name(name) if isinstance(name, str) else name
        measure = _measure(name)
        min_support, shrinkage = measure.min_support, measure.shrinkage
        own = {
            key: option.check(key, get(key, option.default))
            for key, option in measure.options.items()
        }
    elif not (callable(name) or isinstance(name, pd.DataFrame)):
        raise ValueError(
            f"sim_options['name'] is a {type(name).__name__}. Give a measure's name, a @formula, "
            "a function f(n_x, yr, min_support), or a square DataFrame labelled with raw ids."
        )
    elif storage == "on_demand":
        raise ValueError(
            "storage='on_demand' is not possible with a function or a DataFrame as the measure: "
            "they need dense storage. Give storage='dense', a built-in measure or a @formula."
        )
    else:
        min_support, shrinkage, storage = int(callable(name)), 0, "dense"

    return Options(
        name=name,
        user_based=parse_user_based(given),
        min_support=checks.whole_number("min_support", get("min_support", min_support), 0),
        shrinkage=checks.number("shrinkage", get("shrinkage", shrinkage)),
        significance=checks.number("significance", get("significance", 0)),
        storage=storage,
        own=own,
        is_min_support_given=given.get("min_support") is not None,
        is_discount_given=any(given.get(key) is not None for key in DISCOUNTS),
    )


def check_unused_options(given: Mapping[str, Any]) -> None:
    """A search hands every key to every measure. A value that none could use is a mistake."""
    name = given.get("name")
    own = name.measure.options if isinstance(name, Formula) else {}
    for key in OWN_KEYS:
        if key not in own and given.get(key) is not None:
            _check_for_any_measure(key, given[key])


def formula_keys(grid: Iterable[Any]) -> set[str]:
    """Return the arguments of all formulas that these `sim_options` name."""
    names = [given.get("name") for given in grid if isinstance(given, Mapping)]
    return {key for name in names if isinstance(name, Formula) for key in name.measure.options}


def without_unused(given: Mapping[str, Any], keys: set[str]) -> dict[str, Any]:
    """Return the `sim_options` without those of these keys that their measure does not take."""
    name = given.get("name")
    if isinstance(name, str):
        name = known_name(name)
    own = _measure(name).options if isinstance(name, str | Formula) else {}
    return {key: value for key, value in given.items() if key in own or key not in keys}


def _check_for_any_measure(key: str, value: Any) -> None:
    errors = []
    for option in (m.options[key] for m in NAMED.values() if key in m.options):
        try:
            option.check(key, value)
            return
        except ValueError as error:
            errors.append(error)
    raise errors[0]


def warn_if_discounts_undo(options: Options) -> None:
    if not options.is_custom and options.measure.min_support == 0:
        warn_of_discounts(options)


def warn_of_discounts(options: Options) -> None:
    """For a measure that needs no co-ratings."""
    if options.discounts_small_overlaps:
        checks.warn(
            f"shrinkage and significance give 0 to every pair without co-ratings, which undoes "
            f"the point of {options.label} on sparse data. Leave both at 0 to keep those pairs."
        )


def known_name(name: str) -> str:
    """Return the registry's spelling of a name. An unknown one is a NameError, as in Surprise."""
    if name.lower() not in NAMED:
        raise NameError(
            f"Wrong sim name {checks.shown(name)}.{checks.did_you_mean(name, NAMED)} "
            f"Allowed values are {', '.join(NAMED)}."
        )
    return name.lower()
