"""The terms of KNNRidge's score. Each is a user's weighted history times links between items.

    score(u, j) = t_j * (together + broad + again + order + content) + bestsellers

That is the first step. The second ranks its best items again, by curves of these terms and of
some more. Each term is one record in TERMS, which the scorer, the search and the curves all read.
A term that has a weight names its setting, which `_settings.py` declares.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from .._core.rows import Rows
from ._activity import Activity
from ._links import CONTENT_LINKS, CONTENT_POPULARITY, Factors, Links, diagonal
from ._settings import OF_REGRESSIONS, RidgeSettings


class Learned(NamedTuple):
    """What a fit has learned, from which each term makes its links."""

    links: Links
    activity: Activity  # of the users that it was fitted to
    settings: RidgeSettings

    @property
    def vectors(self) -> np.ndarray:
        """As many columns of V as the settings use."""
        rank = self.settings.rank if self.settings.broad else 0
        return np.ascontiguousarray(self.links.vectors[:, :rank])


@dataclass(frozen=True, kw_only=True)
class FirstStep:
    """How a term enters the weighted sum of the first step."""

    place: int  # in the sum; the last bits of a score depend on the order
    history: Callable[[Activity, RidgeSettings], Rows]  # the left side, with a row for each user
    depends_on: tuple[str, ...]  # the settings that change its scores, besides its weight and t
    follows_trend: bool = True  # whether it is multiplied by t
    strong_weight: float | None = None  # at which its own favourites enter the search's pool
    gives_neighbors: bool = False  # whether its links count in `get_neighbors`


@dataclass(frozen=True, kw_only=True)
class Term:
    """All that the scorer, the search and the curves must know of one term."""

    name: str  # saved curves are keyed by it, so it cannot change
    explained_as: str  # its name in explanations
    # The right side, with each item's column times that item's factor in the array. It is sparse
    # rows, Factors, or one value for each item, which then holds whatever the history.
    links: Callable[[Learned, np.ndarray], Any]
    half_lives: tuple[float, ...]  # there is a curve for each
    setting: str | None = None  # its weight in the first step; the caller's 0 switches it off
    first_step: FirstStep | None = None  # without, only curves read it
    curves_need_weight: bool = False  # whether a 0 that the search picks switches it off too
    is_low_rank: bool = False  # whether its links are Factors
    needs_sequences: bool = False  # whether it reads what `Learner.with_sequences` adds
    needs_features: bool = False

    @property
    def in_sum(self) -> FirstStep:
        """`first_step`, of a term that has one."""
        assert self.first_step is not None
        return self.first_step

    def weight(self, settings: RidgeSettings) -> float:
        return 1 if self.setting is None else getattr(settings, self.setting)

    def factors(self, settings: RidgeSettings, trends: np.ndarray) -> np.ndarray:
        """Return what the first step multiplies its score of each item by."""
        if self.in_sum.follows_trend:
            return self.weight(settings) * trends
        return self.weight(settings) * np.ones(len(trends))

    def unweighted_links(self, learned: Learned) -> Any:
        return self.links(learned, np.ones(learned.links.solved.n_rows))

    def has_curves(self, settings: RidgeSettings, given: Mapping[str, Any]) -> bool:
        """Return whether its curves are fitted, after a search that has ended at `settings`."""
        if self.setting is None:
            return True
        if self.curves_need_weight:
            return self.weight(settings) != 0
        return given.get(self.setting) != 0


def _whole_history(activity: Activity, settings: RidgeSettings) -> Rows:
    """Return h."""
    return activity.weights(settings.half_life)


def _latest_events(activity: Activity, settings: RidgeSettings) -> Rows:
    """Return q."""
    return activity.latest


def _history_total(activity: Activity, settings: RidgeSettings) -> Rows:
    """Return one column, with the sum of h. It goes with links that are a value for each item."""
    weights = activity.weights(settings.half_life)
    n_users = weights.n_rows
    return Rows(np.arange(n_users + 1), np.zeros(n_users), weights.sums(weights.values), 1)


def _scale_columns(links: Rows | None, factors: np.ndarray) -> Rows:
    rows = cast(Rows, links)  # a fit has learned the links of every term that is on
    if (factors == 1).all():
        return rows
    return rows.with_values(rows.values * factors[rows.indices])


def _scale_targets(sources: np.ndarray, targets: np.ndarray, factors: np.ndarray) -> Factors:
    scaled = targets * factors.astype(np.float32)[:, None]
    return Factors(np.ascontiguousarray(sources), np.ascontiguousarray(scaled))


def _together_links(learned: Learned, factors: np.ndarray) -> Rows:
    powers = learned.activity.counts**learned.settings.popularity
    rows = _scale_columns(learned.links.solved, factors * powers)
    return rows if (powers == 1).all() else rows.with_values(rows.values / rows.spread(powers))


def _broad_links(learned: Learned, factors: np.ndarray) -> Factors:
    vectors = learned.vectors
    roots = np.sqrt(learned.activity.counts, dtype=np.float32)[:, None]
    return _scale_targets(vectors / roots, vectors * roots, factors)


def _flow_links(learned: Learned, factors: np.ndarray) -> Factors:
    sources, targets = np.hsplit(learned.links.flow, 2)
    return _scale_targets(sources, targets, factors)


def _content_links(learned: Learned, factors: np.ndarray) -> Rows:
    counts = learned.activity.liked.item_counts
    boosts = (counts + 1) ** CONTENT_POPULARITY
    return _scale_columns(learned.links.alike, factors * boosts / CONTENT_LINKS)


def _shares_of_all_events(learned: Learned, factors: np.ndarray) -> np.ndarray:
    counts = learned.activity.liked.history.item_counts
    return factors * counts / counts.sum()


def _shares_of_recent_events(learned: Learned, factors: np.ndarray) -> np.ndarray:
    counts = learned.activity.recent
    return factors * counts / counts.sum()


# Curves are fitted, saved and added up in this order.
TERMS = (
    Term(
        name="together",
        explained_as="together",
        links=_together_links,
        half_lives=(1, 4, 20, math.inf),
        first_step=FirstStep(
            place=0,
            history=_whole_history,
            depends_on=(*OF_REGRESSIONS, "popularity", "half_life"),
            gives_neighbors=True,
        ),
    ),
    Term(
        name="broad",
        explained_as="together",
        links=_broad_links,
        half_lives=(1, 10),
        setting="broad",
        first_step=FirstStep(place=5, history=_whole_history, depends_on=("half_life",)),
        curves_need_weight=True,
        is_low_rank=True,
    ),
    Term(
        name="order",
        explained_as="order",
        links=lambda learned, factors: _scale_columns(learned.links.following, factors),
        half_lives=(0.3, 1.5, 5),
        setting="order",
        first_step=FirstStep(place=2, history=_latest_events, depends_on=(), strong_weight=16),
        needs_sequences=True,
    ),
    Term(
        name="next",
        explained_as="order",
        links=lambda learned, factors: _scale_columns(learned.links.next, factors),
        half_lives=(0.3, 1.5, 5),
        setting="order",
        needs_sequences=True,
    ),
    Term(
        name="two_steps",
        explained_as="order",
        links=lambda learned, factors: _scale_columns(learned.links.two_steps, factors),
        half_lives=(1.5, 5),
        setting="order",
        needs_sequences=True,
    ),
    Term(
        name="flow",
        explained_as="order",
        links=_flow_links,
        half_lives=(0.3, 1.5, 5),
        setting="order",
        is_low_rank=True,
        needs_sequences=True,
    ),
    Term(
        name="again",
        explained_as="again",
        links=lambda learned, factors: diagonal(factors),
        half_lives=(20, math.inf),
        setting="again",
        first_step=FirstStep(
            place=1, history=_whole_history, depends_on=("half_life",), strong_weight=2
        ),
        curves_need_weight=True,
    ),
    Term(
        name="content",
        explained_as="content",
        links=_content_links,
        half_lives=(1, 10),
        setting="content",
        first_step=FirstStep(
            place=3,
            history=_whole_history,
            depends_on=("half_life",),
            strong_weight=8,
            gives_neighbors=True,
        ),
        curves_need_weight=True,
        needs_features=True,
    ),
    Term(
        name="popular",
        explained_as="bestsellers",
        links=_shares_of_all_events,
        half_lives=(math.inf,),
        setting="bestsellers",
    ),
    Term(
        name="bestsellers",
        explained_as="bestsellers",
        links=_shares_of_recent_events,
        half_lives=(math.inf,),
        setting="bestsellers",
        first_step=FirstStep(
            place=4,
            history=_history_total,
            depends_on=("half_life",),
            follows_trend=False,
            strong_weight=4,
        ),
    ),
)

FIRST_STEP_TERMS = sorted(
    (term for term in TERMS if term.first_step), key=lambda term: term.in_sum.place
)
# The first step has room for one term of low rank. It multiplies that term's vectors by itself,
# since the scorer bounds their rounding errors and the search scores all ranks at once.
(LOW_RANK_TERM,) = (term for term in FIRST_STEP_TERMS if term.is_low_rank)


def sparse_terms(settings: RidgeSettings) -> list[Term]:
    """Return the first step's terms that are on, and are products of sparse rows."""
    return [term for term in FIRST_STEP_TERMS if term.weight(settings) and not term.is_low_rank]


class CurveInput(NamedTuple):
    """What one curve reads: a term, on histories that fade at one half-life."""

    term: Term
    half_life: float


# By the key in `best_params_["curves"]`, such as "order 1.5".
CURVE_INPUTS = {
    f"{term.name} {half_life:g}": CurveInput(term, half_life)
    for term in TERMS
    for half_life in term.half_lives
}
