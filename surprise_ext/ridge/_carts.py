"""The score of an item for a cart, and how its links and its two weights are learned.

score(j) = sum of B_ij over the cart + again * the user's own share + bestsellers * the recent share
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from .._core import checks
from .._core.parallel import Workers
from .._core.rows import Rows, placed
from .._judging.tuning import paired_gain, walk
from .._neighbors.baskets import Baskets
from .._neighbors.estimates import Terms
from .._neighbors.scorers import Histories, Request, best_products
from ._held_carts import Carts
from ._links import diagonal
from ._regressions import Gram, Learner
from ._scorer import StackedLinks, join_columns, links_to

NEIGHBORS = 50  # of each item, at most
ACTIVITY = 0.5  # how much less a large basket counts in B
PENALTY = 20, 1  # reg and reg_scale of B
HALF_LIFE = 90 * 86_400  # seconds; of a basket's weight in B
MOST_HALVINGS = 4  # so that last year's season keeps its links
AXIS = (0, 0.03, 0.06, 0.09, 0.125, 0.18, 0.25, 0.35, 0.5, 0.7, 1, 1.5, 2, 4)  # of either weight
HELD_SHARE = 0.1  # of the baskets; the latest are held out to pick the weights
MOST_CARTS = 4000  # of those, on which a trial is judged
FEWEST_CARTS = 20  # with fewer, the weights keep their usual values
CUTOFF = 10  # of the NDCG


@dataclass(frozen=True)
class CartWeights:
    cart_again: float = 0.25
    cart_bestsellers: float = 0.35


def given_weights(model: Any) -> dict[str, float]:
    """Return the weights that the caller has fixed, checked."""
    values = {name: getattr(model, name) for name in vars(CartWeights())}
    return {
        name: checks.number(name, value, 0, 1e6)
        for name, value in values.items()
        if value is not None
    }


@dataclass(frozen=True, eq=False)
class CartScorer:
    """A history is a cart here, and `users` has the inner id of each cart's user, or -1."""

    baskets: Baskets
    links: StackedLinks
    users: np.ndarray

    has_several_terms = True

    @classmethod
    def of(cls, baskets: Baskets, together: Rows, weights: CartWeights) -> CartScorer:
        """Return the scorer of one cart without a user. `together` is B."""
        links: list[tuple[str, Rows | np.ndarray]] = [
            ("basket", together),
            ("again", diagonal(np.full(together.n_rows, float(weights.cart_again)))),
            ("bestsellers", weights.cart_bestsellers * baskets.recent_shares),
        ]
        return cls(baskets, StackedLinks(links), np.array([-1]))

    @property
    def basket_links(self) -> Rows:
        """B."""
        return self.links.parts[0]

    def _left(self, carts: Histories) -> Rows:
        in_cart, users, n = carts.rows(), self.users[carts.users], len(carts)
        known = np.flatnonzero(users >= 0)
        return join_columns(
            in_cart.with_values(np.ones(len(in_cart.values))),
            placed(self.baskets.own_shares.take(users[known]), known, n),
            Rows(np.arange(n + 1), np.zeros(n), np.ones(n), 1),
        )

    def best(self, request: Request, workers: Workers) -> Rows:
        left, rows = self._left(request.histories), np.arange(len(request))
        return best_products(left, rows, self.links.stacked, request, workers)

    def terms(self, histories: Histories, items: np.ndarray, workers: Workers) -> Terms:
        own = self._left(histories)
        return self.links.terms(own, links_to(self.links.stacked, own, items), histories, items)


def basket_links(baskets: Baskets, learner: Learner) -> Rows:
    """Return B. It is learned as W is, with baskets in the place of users. Old ones count less."""
    k = min(learner.k or NEIGHBORS, NEIGHBORS)
    gram = Gram.of_users(baskets.as_ratings, ACTIVITY, k)
    if baskets.are_dated:
        halvings = np.minimum((baskets.ages - baskets.ages.min()) / HALF_LIFE, MOST_HALVINGS)
        weights = gram.weights * 0.5**halvings
        gram = Gram(gram.columns, weights / weights.mean(), k)
    return learner.solved(gram, *PENALTY)


def best_weights(baskets: Baskets, given: dict[str, float], learner: Learner) -> CartWeights:
    """Return the weights that complete the latest baskets best, from the earlier ones."""
    start = CartWeights(**given)
    axes = {name: AXIS for name in vars(start) if name not in given}
    by_age, n_held = np.argsort(baskets.ages, kind="stable"), int(HELD_SHARE * len(baskets))
    held, train = baskets.take(by_age[:n_held]), baskets.take(by_age[n_held:])
    carts = Carts.of(held, train.users, train.items, MOST_CARTS, learner.seed) if axes else None
    if carts is None or len(carts.users) < FEWEST_CARTS:
        return start
    together = basket_links(train, learner)

    @cache
    def ndcgs(weights: CartWeights) -> np.ndarray:
        scorer = replace(CartScorer.of(train, together, weights), users=carts.users)
        return carts.judged(scorer.best(carts.request(CUTOFF), learner.workers), CUTOFF).ndcg()

    def beats(challenger: CartWeights, holder: CartWeights) -> bool:
        gain, error = paired_gain(ndcgs(challenger), ndcgs(holder))
        return gain > error

    return walk(start, axes, lambda weights: ndcgs(weights).mean(), beats, patience=1)
