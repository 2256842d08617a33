"""KNNRidge's second step: it ranks the first step's best items again, by a curve of each term.

    score(u, j) = sum over the terms of a * x + b * asinh(x) + c * asinh(10 x)

x is a term's score over its usual size. Each term is still a sum over the user's history, so its
curve's value can be shared among the items there.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.neighbors import Products, partial_dots, weighted_sums
from .._core.parallel import Workers, steps
from .._core.rows import Rows, joined_rows, look_up, placed, stack
from .._neighbors.estimates import Terms
from .._neighbors.scorers import Filters, Histories, Request
from ._links import Factors
from ._scorer import LinearScorer, links_to, named_terms
from ._terms import CURVE_INPUTS, Term

POOL = 200  # items beyond the number that the user has, which may all rank first
LEAST_SCORE = 0.01  # in a pool, so that there is room below for the other items
HALF_LIVES_KEPT = 8  # an older event weighs under 0.4% of the latest, and is left out
STEEPNESS = 10  # of the last part of a curve, which tells a little evidence from none
USERS_AT_ONCE = 256  # in one band

Curves = Mapping[str, Any]  # by a key of CURVE_INPUTS: the term's usual size, a, b and c


def terms_of(keys: Iterable[str]) -> list[Term]:
    """Return the terms that the curves of these keys read, each once."""
    return list(dict.fromkeys(CURVE_INPUTS[key].term for key in keys))


def check_curves(curves: Any) -> None:
    if curves is None or isinstance(curves, bool | np.bool_):
        return
    if not (isinstance(curves, Mapping) and curves and set(curves) <= set(CURVE_INPUTS)):
        raise checks.invalid("curves", curves, "None, True, False or best_params_['curves']")
    for name, curve in curves.items():
        numbers = checks.listed(name, curve)
        if len(numbers) != 4:
            raise checks.invalid(name, curve, "four numbers: a size, a, b and c")
        for number, least in zip(numbers, (1e-30, -1e6, -1e6, -1e6), strict=True):
            checks.number(f"curves[{name!r}]", number, least, 1e30)


def basis(x: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return what a, b and c are multiplied by."""
    return x, np.arcsinh(x), np.arcsinh(STEEPNESS * x)


def curved(scores: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """Return each curve's values. Both arrays have a row for each term."""
    size, a, b, c = curves.T[:, :, None]
    straight, gentle, steep = basis(scores / size)
    return a * straight + b * gentle + c * steep


class TermScores:
    """The terms before their curves. A term has Rows, Factors, or a value for each item."""

    def __init__(self, first: LinearScorer, keys: list[str]) -> None:
        self.first = first
        self.inputs = [CURVE_INPUTS[key] for key in keys]
        self.links = {term.name: term.unweighted_links(first.learned) for term in terms_of(keys)}

    def pools(self, histories: Histories) -> Rows:
        """Return the first step's best items with their scores, seen or not, and without rules."""
        sizes = POOL + histories.ratings.user_counts[histories.users]
        everything = Filters(len(histories.ratings.items))
        # A request has one length for all, so users go with those whose pools are about as long.
        lengths, parts = np.ceil(2 * np.log2(sizes)), []
        for length in np.unique(lengths):
            users = np.flatnonzero(lengths == length)
            request = Request(histories.at(users), everything, sizes[users].max(), True)
            best = self.first.best(request, Workers())
            best = best.where(best.places() < best.spread(sizes[users]))
            parts.append(placed(best, users, len(sizes)))
        return joined_rows(*parts)

    def weights(self, histories: Histories) -> dict[float, Rows]:
        """Return, for each half-life, each user's events with weights that add up to 1."""
        activity = self.first.inputs(histories).activity
        events, n_later = activity.timeline_of(histories.users)
        owners, by_half_life = events.owners(), {}
        for half_life in {half_life for _, half_life in self.inputs}:
            weights = events.values * np.exp2(-n_later / half_life)
            weights /= np.bincount(owners, np.abs(weights))[owners]
            is_kept = n_later <= HALF_LIVES_KEPT * half_life
            by_half_life[half_life] = events.with_values(weights).where(is_kept)
        return by_half_life

    def at(self, weights: dict[float, Rows], wanted: Rows) -> np.ndarray:
        """Return the wanted items' scores, with a row for each term."""
        scores = np.empty((len(self.inputs), len(wanted.indices)))
        for row, (term, half_life) in zip(scores, self.inputs, strict=True):
            links, history = self.links[term.name], weights[half_life]
            if isinstance(links, Rows):
                row[:] = Products(history, links).at(wanted)
            elif isinstance(links, Factors):
                users = weighted_sums(history, links.sources).astype(np.float32)
                row[:] = partial_dots(users, links.targets, wanted, [users.shape[1]])[0]
            else:
                row[:] = links[wanted.indices]
        return scores

    def parts(self, term: Term, history: Rows, items: np.ndarray) -> Rows:
        """Return what one term's score of each row's item is the sum of."""
        links = self.links[term.name]
        if isinstance(links, Rows):
            return history.with_values(history.values * links_to(links, history, items))
        if isinstance(links, Factors):
            dots = partial_dots(
                links.targets[items], links.sources, history, [links.sources.shape[1]]
            )
            return history.with_values(history.values * dots[0])
        return Rows(np.arange(len(items) + 1), items, links[items], history.n_columns)


class Ranked(NamedTuple):
    """Some users' pools, after the second step."""

    pools: Rows  # with the final scores
    offsets: np.ndarray  # what was added to a user's curves to keep them positive; mostly 0
    factors: np.ndarray  # they bring the first step's scores of all other items below the pool's


class CurveScorer:
    """An item's score depends on the user alone, and not on a list's length or its rules."""

    has_several_terms = True

    def __init__(self, first: LinearScorer, curves: Curves) -> None:
        self.first, self.curves = first, np.array(list(curves.values()), float)
        self.scores = TermScores(first, list(curves))

    def _ranked(self, histories: Histories) -> Ranked:
        pools = self.scores.pools(histories)
        terms = self.scores.at(self.scores.weights(histories), pools)
        total = sum(curved(terms, self.curves), np.zeros(terms.shape[1]))
        lowest, cuts, has_pool = np.ones(len(histories)), np.ones(len(histories)), pools.counts > 0
        lowest[has_pool] = np.minimum.reduceat(total, pools.indptr[:-1][has_pool])
        cuts[has_pool] = pools.values[pools.indptr[1:][has_pool] - 1]
        offsets = np.maximum(LEAST_SCORE - lowest, 0)
        factors = 0.99 * (lowest + offsets) / cuts
        return Ranked(pools.with_values(total + pools.spread(offsets)), offsets, factors)

    def best(self, request: Request, workers: Workers) -> Rows:
        def work(first: int, stop: int) -> Rows:
            band = request.at(np.arange(first, stop))
            pools, _, factors = self._ranked(band.histories)
            lists = band.lists(0, len(band)).best_entries(pools)
            short = np.flatnonzero((lists.counts < band.n) & (pools.counts >= POOL))
            if not len(short):
                return lists
            rest = self.first.best(replace(band, listed=lists).at(short), Workers())
            rest = rest.with_values(rest.values * rest.spread(factors[short]))
            return joined_rows(lists, placed(rest, short, len(band)))

        return stack(workers.run_bands(work, steps(len(request), USERS_AT_ONCE), "Recommendations"))

    def _of_pairs(self, histories: Histories, items: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each pair's score in its user's pool, or NaN; and the user's offset and factor."""
        users, rows = np.unique(histories.users, return_inverse=True)
        pools, offsets, factors = self._ranked(replace(histories, users=users))
        pools = pools.sorted()
        scores = np.append(pools.values, np.nan)[look_up(pools, rows, items)]
        return scores, offsets[rows], factors[rows]

    def estimates(self, histories: Histories, items: np.ndarray, workers: Workers) -> np.ndarray:
        """Return the score of each user for the item in the same place."""
        order, scores = np.argsort(histories.users, kind="stable"), np.empty(len(items))
        starts = np.flatnonzero(np.diff(histories.users[order], prepend=-1))[::USERS_AT_ONCE]

        def work(first: int, stop: int) -> None:
            band = order[first:stop]
            scores[band], _, factors = self._of_pairs(histories.at(band), items[band])
            is_outside = np.isnan(scores[band])
            rest = band[is_outside]
            first_step = self.first.estimates(histories.at(rest), items[rest], Workers())
            scores[rest] = first_step * factors[is_outside]

        workers.run_bands(
            work, list(zip(starts, [*starts[1:], len(items)], strict=False)), "Scores"
        )
        return scores

    def terms(self, histories: Histories, items: np.ndarray, workers: Workers) -> Terms:
        """Each curve's value is shared among the history's items, in proportion to their parts."""
        scores, offsets, factors = self._of_pairs(histories, items)
        is_outside, weights = np.isnan(scores), self.scores.weights(histories)
        wanted = Rows(np.arange(len(items) + 1), items, scores, len(histories.ratings.items))
        shares: dict[str, list[Rows]] = {}
        values = curved(self.scores.at(weights, wanted), self.curves)
        for (term, half_life), value in zip(self.scores.inputs, values, strict=True):
            parts = self.scores.parts(term, weights[half_life], items)
            sums = parts.sums(parts.values)
            ratios = np.divide(value, sums, np.zeros(len(sums)), where=(sums != 0) & ~is_outside)
            parts = parts.with_values(parts.values * parts.spread(ratios))
            shares.setdefault(term.explained_as, []).append(parts)
        if is_outside.any():
            terms = self.first.terms(histories, items, workers)
            rows = terms.contributions
            rows = rows.with_values(rows.values * rows.spread(factors * is_outside))
            for name in dict.fromkeys(self.first.links.names):
                shares.setdefault(name, []).append(rows.where(np.asarray(terms.names) == name))
        by_term = {name: joined_rows(*parts).summed() for name, parts in shares.items()}
        return named_terms(by_term, histories)._replace(offsets=offsets * ~is_outside)
