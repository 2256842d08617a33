"""Learning the curves: one convex fit to the held-out items, within each user's pool."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .._core.lazy import sparse
from .._core.neighbors import Lists
from .._core.parallel import Workers, one_blas_thread, steps
from .._core.rows import Rows, placed, stack
from .._judging.metrics import Listed
from .._judging.tuning import paired_gain
from ._curves import USERS_AT_ONCE, Curves, TermScores, basis, terms_of
from ._scorer import LinearScorer
from ._search import CUTOFF, Validation
from ._settings import RidgeSettings
from ._terms import CURVE_INPUTS
from ._vectors import column_products

FEWEST_USERS, MOST_USERS = 50, 4000  # who have a held-out item in their pool
PARTS = 3  # of the users; each is judged by curves that were fitted to the others
PENALTY = 3.0  # on the square of each weight
MOST_STEPS = 30  # of the optimiser
# The length of the gradient at which it stops. Under PENALTY, less than 0.05 of the log-likelihood
# is then left to gain.
FLAT_ENOUGH = 0.5


class Loss(NamedTuple):
    """The penalty less the log-likelihood, at some weights."""

    value: float
    gradient: np.ndarray
    hessian: np.ndarray


class Band(NamedTuple):
    """The pools of some users, of whom each has a held-out item there."""

    places: np.ndarray  # of the users, among those who are judged
    pools: Rows  # with the first step's scores
    shares: np.ndarray  # of each entry: 1 / the user's number of hits, or 0 for a miss
    columns: np.ndarray  # a row for each entry


def best_curves(
    validation: Validation, settings: RidgeSettings, given: Mapping[str, Any], is_forced: bool
) -> Curves | None:
    """Return the curves; or None, unless they gain beyond their error on other users."""
    workers = validation.learner.workers
    keys = [key for key, (term, _) in CURVE_INPUTS.items() if term.has_curves(settings, given)]
    needs_sequences = any(term.needs_sequences for term in terms_of(keys))
    links = validation.links_for_curves(settings, needs_sequences)
    first = LinearScorer(validation.activity, validation.least_like, links, settings)
    bands = _bands(TermScores(first, keys), validation, workers)
    fewest_users = 1 if is_forced else FEWEST_USERS
    if sum(len(band.places) for band in bands) < fewest_users:
        return None
    sums = np.sum([np.abs(band.columns).sum(axis=0, dtype=np.float64) for band in bands], axis=0)
    sizes = np.maximum(sums / sum(len(band.columns) for band in bands), 1e-20)
    for place, band in enumerate(bands):
        columns = np.hstack(basis(band.columns / sizes.astype(np.float32)))
        bands[place] = band._replace(columns=columns)
    with one_blas_thread:
        weights = _likeliest(bands, np.zeros(3 * len(keys)), workers)
        if not (is_forced or _gains(bands, weights, validation)):
            return None
    curves = np.vstack([sizes, weights.reshape(3, -1)]).T
    return {key: tuple(curve) for key, curve in zip(keys, curves.tolist(), strict=True)}


def _bands(scores: TermScores, validation: Validation, workers: Workers) -> list[Band]:
    """Return the pools that hold a held-out item, with each term's scores as the columns."""
    request, relevant = validation.request, validation.relevant

    def pools_of(first: int, stop: int) -> Rows:
        pools = scores.pools(request.histories.at(slice(first, stop)))
        seen = None if request.include_seen else request.histories.at(slice(first, stop)).rows()
        n = int(pools.counts.max())
        return Lists(stop - first, pools.n_columns, n, barred=seen).best_entries(pools)

    pools = stack(workers.run_bands(pools_of, steps(len(request), USERS_AT_ONCE), "Pools"))
    hits = pools.with_values(relevant.are_hits(pools))
    n_hits, rng = hits.sums(hits.values), np.random.RandomState(validation.learner.seed)
    users = rng.permutation(np.flatnonzero(n_hits))[:MOST_USERS]

    def band(first: int, stop: int) -> Band:
        places = np.sort(users[first:stop])
        own, own_hits = pools.take(places), hits.take(places)
        terms = scores.at(scores.weights(request.histories.at(places)), own)
        shares = own_hits.values / own.spread(n_hits[places])
        return Band(places, own, shares, np.ascontiguousarray(terms.T, np.float32))

    size = max(1, min(USERS_AT_ONCE, len(users) // (4 * PARTS)))
    return workers.run_bands(band, steps(len(users), size), "Terms") if len(users) else []


def _likeliest(bands: list[Band], start: np.ndarray, workers: Workers) -> np.ndarray:
    """Return the weights that maximise the softmax likelihood of the hits."""
    from scipy.optimize import minimize

    @cache  # SciPy asks for the three parts one by one, and one pass gives them all
    def loss_at(point: tuple[float, ...]) -> Loss:
        weights = np.array(point)
        parts = workers.run_bands(
            lambda first, _: _likelihood(bands[first], weights), steps(len(bands), 1), "Curves"
        )
        likelihood, slopes, bends = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
        return Loss(
            value=PENALTY * weights @ weights / 2 - likelihood,
            gradient=PENALTY * weights - slopes,
            hessian=PENALTY * np.eye(len(weights)) + bends,
        )

    return minimize(  # type: ignore[call-overload]
        lambda weights: loss_at(tuple(weights)).value,
        start,
        method="trust-exact",
        jac=lambda weights: loss_at(tuple(weights)).gradient,
        hess=lambda weights: loss_at(tuple(weights)).hessian,
        options={"gtol": FLAT_ENOUGH, "maxiter": MOST_STEPS},
    ).x


def _likelihood(band: Band, weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the log-likelihood, its gradient, and its Hessian with the sign turned."""
    pools, columns, starts = band.pools, band.columns, band.pools.indptr[:-1]
    scores = (columns @ weights.astype(np.float32)).astype(np.float64)
    scores -= pools.spread(np.maximum.reduceat(scores, starts))
    scores -= pools.spread(np.log(np.add.reduceat(np.exp(scores), starts)))
    chances = np.exp(np.maximum(scores, -40)).astype(np.float32)
    chances_by_user = sparse.csr_array((chances, np.arange(len(chances)), pools.indptr))
    spread = np.repeat(chances_by_user @ columns, pools.counts, axis=0)  # each pool's means
    np.subtract(columns, spread, out=spread)
    spread *= np.sqrt(chances)[:, None]
    slopes = (band.shares - chances).astype(np.float32) @ columns
    bends = column_products(spread, spread)
    return band.shares @ scores, slopes.astype(np.float64), bends.astype(np.float64)


def _gains(bands: list[Band], start: np.ndarray, validation: Validation) -> bool:
    """Return whether curves beat the first step, on users whom they were not fitted to."""
    scores, n_users = dict[int, np.ndarray](), len(validation.request)
    for part in range(PARTS):
        others = [band for place, band in enumerate(bands) if place % PARTS != part]
        weights = _likeliest(others, start, validation.learner.workers).astype(np.float32)
        scores |= {
            place: bands[place].columns @ weights for place in range(part, len(bands), PARTS)
        }
    pools = stack([band.pools for band in bands])
    curved = pools.with_values(np.hstack([scores[place] for place in range(len(bands))]))
    places = np.hstack([band.places for band in bands])
    order = places.argsort()

    def ndcgs(pools: Rows) -> np.ndarray:
        best = Lists(pools.n_rows, pools.n_columns, CUTOFF).best_entries(pools)
        lists = placed(best.take(order), places[order], n_users)
        return Listed(lists, CUTOFF, validation.relevant, validation.train).ndcg()[places]

    gain, error = paired_gain(ndcgs(curved), ndcgs(pools))
    return gain > error
