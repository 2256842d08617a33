"""A blend's estimate: the terms of a (user, item) pair, and their weighted sum."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from .._core import saved
from .._core.lazy import cached_property
from .._core.parallel import Workers
from .._core.rows import Rows, stack
from .._core.statistics import new_biases, parse_bsl_options
from .._data.ratings import Ratings
from .._model.fitted import Fitted
from .._neighbors.estimates import Terms
from .._neighbors.graph import Neighbors
from .._neighbors.scorers import Histories
from ._parts import Part, PartEstimates
from ._times import TIME_LABELS, NearInTime

# What a short profile is shrunk by, in ratings' worth.
PRIOR, PRIOR_OF_POPULARITY = 5, 30
EXAMPLES = 100_000  # ratings; there are about a hundred weights to learn
FEWEST_EXAMPLES = 50  # of those; of fewer, nothing can be learned

Column = tuple[str, np.ndarray]


class Traits(NamedTuple):
    """Of each user, or each item. Ratings count in standard deviations of the whole set."""

    trust: np.ndarray  # 1, or less for a shorter profile than the weights were learned on
    bias: np.ndarray
    count: np.ndarray  # type: ignore[assignment]  # ln(1 + n), less its mean over the ratings
    spread: np.ndarray  # of the ratings about their baselines; 1 is usual
    peers_bias: np.ndarray  # the mean over what was rated, or who rated
    peers_count: np.ndarray
    slope_on_bias: np.ndarray  # how the ratings, less their baselines, rise with the peer's
    slope_on_count: np.ndarray

    def at(self, ids: np.ndarray) -> Traits:
        return Traits(*(values[ids] for values in self))


class Lengths(NamedTuple):
    """Of one side's profiles."""

    usual: float  # the mean of ln(1 + n) over the ratings
    shortest: int  # of which there are enough examples, not counting the held-out rating

    @classmethod
    def of(cls, rows: Rows) -> Lengths:
        counts = rows.spread(rows.counts)
        place = min(FEWEST_EXAMPLES * max(1, len(counts) // EXAMPLES), len(counts) - 1)
        return cls(np.log1p(counts).mean(), np.partition(counts, place)[place] - 1)


@dataclass(frozen=True, eq=False)
class Background:
    """The traits of every user and item, from which a pair's terms are computed.

    The last entry of each array is that of an unknown id, so that -1 finds it.
    """

    mean: float
    unit: float
    noise: float  # the variance about the baselines
    user_lengths: Lengths
    users: Traits
    items: Traits

    @classmethod
    def of(cls, ratings: Ratings, bsl_options: dict[str, Any]) -> Background:
        """Return the baselines and the traits of these ratings' users and items."""
        unit, (bu, bi) = float(ratings.values.std()) or 1, ratings.biases(bsl_options)
        residuals = (
            ratings.values - ratings.mean - bu[ratings.inner_users] - bi[ratings.inner_items]
        ) / unit
        lengths = Lengths.of(ratings.ur)
        users = _plain_traits(ratings.ur, bu / unit, lengths)
        items = _plain_traits(ratings.ir, bi / unit, Lengths.of(ratings.ir))
        draft = cls(ratings.mean, unit, residuals.var() + 1e-6, lengths, users, items)
        users, items = (
            draft._whole(ratings.ur, users, items),
            draft._whole(ratings.ir, items, users),
        )
        return replace(draft, users=users, items=items)

    def of_users(self, histories: Histories, bsl_options: dict[str, Any]) -> Background:
        """Return the background whose users are those of these histories."""
        if (rows := histories.new_rows) is None:
            return self
        biases = new_biases(rows, self.mean, self.unit * self.items.bias[:-1], bsl_options)
        own = _plain_traits(rows, biases / self.unit, self.user_lengths)
        return replace(self, users=self._whole(rows, own, self.items))

    def _whole(self, rows: Rows, own: Traits, peers: Traits) -> Traits:
        """Return one side's traits, with those that depend on the other side's."""
        rows = stack([rows, Rows([0, 0], [], [], rows.n_columns)])
        bias, count, n = peers.bias[rows.indices], peers.count[rows.indices], rows.counts
        residuals = (rows.values - self.mean) / self.unit - rows.spread(own.bias) - bias
        return own._replace(
            spread=np.sqrt((rows.sums(residuals**2) / self.noise + PRIOR) / (n + PRIOR)),
            peers_bias=rows.sums(bias) / (n + PRIOR),
            peers_count=rows.sums(count) / (n + PRIOR),
            slope_on_bias=rows.sums(residuals * bias) / (rows.sums(bias**2) + PRIOR * self.noise),
            slope_on_count=rows.sums(residuals * count)
            / (rows.sums(count**2) + PRIOR_OF_POPULARITY),
        )

    def baseline(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.mean + self.unit * (self.users.bias[users] + self.items.bias[items])

    def trust(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.users.trust[users] * self.items.trust[items]

    def columns(
        self, users: np.ndarray, items: np.ndarray, parts: Iterable[PartEstimates]
    ) -> Iterator[tuple[Any, np.ndarray, bool]]:
        """Each term's label and values, and whether it is a gate.

        A gate lets a part count for more, or less, where there is more to go by.
        """
        user, item = self.users.at(users), self.items.at(items)
        baseline = self.baseline(users, items)
        gates = {
            "user count": user.count,
            "item count": item.count,
            "biases": user.bias + item.bias,
        }
        for label, est, sum_sim in parts:
            shift = est - baseline
            yield label, shift, False
            for name, gate in gates.items():
                yield f"{label} x {name}", shift * gate, True
            if sum_sim is not None:
                yield f"{label}: similarity", np.log1p(sum_sim), True
        for label, values in (
            *_of_side("user", user, "item", item),
            *_of_side("item", item, "user", user),
            ("user bias x item bias", user.bias * item.bias),
            ("user count x item count", user.count * item.count),
        ):
            yield label, values, False
        yield "constant", np.ones(len(users)), False


def _plain_traits(rows: Rows, biases: np.ndarray, lengths: Lengths) -> Traits:
    """Return those that do not depend on the other side's."""
    n, pending = np.append(rows.counts, 0), np.empty(0)
    trust = np.minimum(n / lengths.shortest, 1) if lengths.shortest else np.ones(len(n))
    return Traits(trust, np.append(biases, 0), np.log1p(n) - lengths.usual, *[pending] * 5)


def _of_side(name: str, own: Traits, peer_name: str, peer: Traits) -> Iterator[Column]:
    """Yield the labelled terms of the users' traits, or of the items'."""
    bias, count = f"{peer_name} bias", f"{peer_name} count"
    yield f"{name} bias", own.bias
    yield f"{name} bias squared", own.bias * own.bias
    yield f"{name} count", own.count
    yield f"{name} bias x {name} count", own.bias * own.count
    yield f"{name} bias x {count}", own.bias * peer.count
    yield f"{name} spread", own.spread - 1
    yield f"{name} spread x {bias}", (own.spread - 1) * peer.bias
    yield f"{name}'s usual {bias}", own.peers_bias
    yield f"{name}'s usual {count}", own.peers_count
    yield f"{name}'s usual {bias} x {bias}", own.peers_bias * peer.bias
    yield f"{name}'s usual {count} x {count}", own.peers_count * peer.count
    yield f"{name}'s slope on {bias}", own.slope_on_bias * (peer.bias - own.peers_bias)
    yield f"{name}'s slope on {count}", own.slope_on_count * (peer.count - own.peers_count)


@dataclass(frozen=True, eq=False)
class BlendFit(Fitted):
    """est = baseline + sum(weight * term)"""

    bsl_options: dict[str, Any]
    parts: Sequence[Part]
    labels: Sequence[Any]
    weights: np.ndarray  # for each label; none where the baseline stands alone
    sums_by_user: bool  # the side of `score="sum"`
    time_weights: np.ndarray  # for each of TIME_LABELS; none without `times`

    @property
    def all_labels(self) -> list[Any]:
        return [*self.labels, *TIME_LABELS[: len(self.time_weights)]]

    @property
    def estimating_neighbors(self) -> list[Neighbors]:
        fits = [getattr(algo, "_fitted_", None) for algo, _ in self.parts]
        return [
            side for fit in fits if isinstance(fit, Fitted) for side in fit.estimating_neighbors
        ]

    @property
    def all_weights(self) -> np.ndarray:
        return np.append(self.weights, self.time_weights)

    @cached_property
    def near_in_time(self) -> NearInTime:
        return NearInTime(self.ratings, self.background.baseline)

    @cached_property
    def background(self) -> Background:
        return Background.of(self.ratings, self.bsl_options)

    def _values(
        self, histories: Histories, items: np.ndarray, workers: Workers
    ) -> tuple[np.ndarray, Iterator[np.ndarray]]:
        """Return the baselines, and the values of each term."""
        background = self.background.of_users(histories, self.bsl_options)
        columns = term_columns(background, self.parts, histories, items, workers)
        trust = background.trust(histories.users, items)

        def values() -> Iterator[np.ndarray]:
            shifts = np.zeros(len(items))
            for weight, (_, column, _) in zip(self.weights, columns, strict=True):
                yield (trusted := trust * column)
                if len(self.time_weights):
                    shifts += weight * trusted
            if len(self.time_weights) and histories.moments is None:
                yield from np.zeros((len(self.time_weights), len(items)))
            elif len(self.time_weights):
                yield from self.near_in_time.columns(
                    histories.users, cast(Any, histories.moments), shifts
                )

        return background.baseline(histories.users, items), values() if self.parts else iter(())

    def estimates(self, histories: Histories, items: np.ndarray, workers: Workers) -> np.ndarray:
        est, columns = self._values(histories, items, workers)
        for weight, values in zip(self.all_weights, columns, strict=True):
            est += weight * values  # one at a time, so that a batch changes no digit
        return est

    def terms(self, histories: Histories, items: np.ndarray, workers: Workers) -> Terms:
        """Return the terms, with weights in place of similarities and values in place of
        ratings."""
        baselines, columns = self._values(histories, items, workers)
        n, width = len(items), len(self.all_weights)
        values, weights = np.array(list(columns)).T.ravel(), np.tile(self.all_weights, n)
        rows = Rows(np.arange(n + 1) * width, np.tile(np.arange(width), n), weights * values, width)
        return Terms(baselines, rows, weights, values)

    def check(self) -> None:
        super().check()
        parse_bsl_options(self.bsl_options)
        saved.check_numbers("the weights", self.weights, (len(self.labels),))
        n_in_time = len(TIME_LABELS) if len(self.time_weights) else 0
        saved.check_numbers("the weights in time", self.time_weights, (n_in_time,))
        saved.require(bool(self.parts) == bool(self.labels), "the parts or the terms are missing")
        for algo, settings in self.parts:
            saved.require(algo._fit_.ratings.shape == self.ratings.shape, "a part has other ids")
            saved.require(set(settings) <= set(self.labels), "a part has no weight")
            for voting in filter(None, settings.values()):
                saved.require(all(0 <= n < np.inf for n in voting), "a part has a bad setting")

    def _own_to_plain(self) -> dict[str, Any]:
        return super()._own_to_plain() | {"parts": list(map(tuple, self.parts))}

    @classmethod
    def _own_from_plain(cls, plain: dict[str, Any], ratings: Ratings) -> dict[str, Any]:
        return super()._own_from_plain(plain, ratings) | {
            "parts": [Part(*part) for part in plain["parts"]]
        }


def term_columns(
    background: Background,
    parts: Iterable[Part],
    histories: Histories,
    items: np.ndarray,
    workers: Workers,
) -> Iterator[tuple[Any, np.ndarray, bool]]:
    """Yield each term's label, its value for each pair, and whether it is a gate."""
    estimates = (
        found for part in parts for found in part.estimates(histories, items, workers.quiet)
    )
    return background.columns(histories.users, items, estimates)
