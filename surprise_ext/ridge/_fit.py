"""A fitted KNNRidge: its settings, its learned links, and its part of the save format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._core import checks, saved
from .._core.lazy import cached_property, fill_cache, pd
from .._core.parallel import Workers
from .._core.rows import Rows
from .._data.features import Vectors, check_vectors, feature_vectors
from .._data.feedback import check_threshold
from .._data.ratings import Ratings
from .._data.trainset import ArrayTrainset
from .._model.fitted import NO_BASKETS, Fitted
from .._neighbors.baskets import Baskets
from .._neighbors.graph import LinkedNeighbors, Neighbors
from ._activity import Activity
from ._carts import CartScorer, CartWeights, basket_links, given_weights
from ._curves import Curves, CurveScorer, check_curves, terms_of
from ._findings import Findings
from ._links import Links, content_links
from ._regressions import Gram, Learner
from ._scorer import LinearScorer
from ._settings import DECLARED, RidgeSettings, given_settings
from ._vectors import singular_vectors


@dataclass(frozen=True, eq=False)
class RidgeFit(Fitted):
    """The settings and the links. Histories, counts and trends follow from the ratings."""

    params: dict[str, Any]  # `best_params_`
    links: Links  # among the items of the catalogue
    trials: Mapping[str, np.ndarray]
    findings: Findings | None = None  # of this fit's own search; they are not saved

    @cached_property
    def catalogue(self) -> Ratings:
        return catalogue_of(self.ratings, self.params.get("features"))

    @property
    def least_like(self) -> float:
        return self.ratings.feedback.least_value(self.params["threshold"])

    @property
    def include_seen(self) -> bool:  # type: ignore[override]
        return self.params["include_seen"]

    @property
    def settings(self) -> RidgeSettings:
        return RidgeSettings(**{name: self.params[name] for name in DECLARED})

    @cached_property
    def liked(self) -> Ratings:
        return self.catalogue.at_least(self.least_like)

    @cached_property
    def scorer(self) -> LinearScorer | CurveScorer:
        curves = self.params["curves"]
        return CurveScorer(self.first_step, curves) if curves else self.first_step

    @cached_property
    def first_step(self) -> LinearScorer:
        return LinearScorer(Activity(self.liked), self.least_like, self.links, self.settings)

    @cached_property
    def cart_scorer(self) -> CartScorer:
        if self.links.in_baskets is None:
            raise ValueError(NO_BASKETS)
        weights = CartWeights(**{name: self.params[name] for name in vars(CartWeights())})
        return CartScorer.of(Baskets.of(self.liked), self.links.in_baskets, weights)

    @cached_property
    def basket_neighbors(self) -> Neighbors:
        """For each item, the links from it to what is bought with it."""
        scorer = self.cart_scorer
        baskets = scorer.baskets
        return LinkedNeighbors(baskets.as_ratings, scorer.basket_links, customers=baskets.customers)

    @cached_property
    def neighbors(self) -> Neighbors:
        """For each item, the links to it: what goes together with it, and what is alike."""
        scorer = self.first_step
        by_features = {
            term.needs_features: rows.transpose()
            for term, rows in zip(scorer.sparse_terms, scorer.links.parts, strict=True)
            if term.in_sum.gives_neighbors
        }
        together, alike = by_features[False], by_features.get(True)
        return LinkedNeighbors(self.catalogue, together, alike)

    @property
    def item_features(self) -> Any:
        return self.params.get("features")

    def updated(
        self, ratings: Ratings, features: pd.DataFrame | None, workers: Workers
    ) -> RidgeFit:
        """Return the fit of more ratings, or of fewer, with the same settings.

        The regressions stay too, unless a user is gone: the links would go on showing what that
        user had together. `features` are those of all items, if any are new.
        """
        params = dict(self.params) | ({} if features is None else {"features": features})
        catalogue = catalogue_of(ratings, params.get("features"))
        # An item that gets its first event moves up among the rated ones.
        new_ids = catalogue.items.find(self.catalogue.items.raw)
        links = self.links.moved(new_ids, len(catalogue.items))
        if self._has_lost_a_user(ratings, new_ids):
            links = self._learn_again(catalogue, workers)._replace(alike=links.alike)
        if features is not None and params["content"]:
            counts = catalogue.at_least(self.least_like).item_counts
            links = links._replace(
                alike=content_links(feature_vectors(features, catalogue.items), counts, workers)
            )
        fit = RidgeFit(ArrayTrainset(ratings), ratings, params, links, self.trials)
        fill_cache(fit, "catalogue", catalogue)
        fit.scorer  # noqa: B018 (now, so that the first answer is as quick as any)
        return fit

    def _has_lost_a_user(self, ratings: Ratings, new_ids: np.ndarray) -> bool:
        """Return whether these ratings lack a user who had one of the items that stay."""
        earlier = self.ratings
        is_gone = ratings.users.find(earlier.users.raw) < 0
        if not is_gone.any():
            return False
        return bool((new_ids[earlier.inner_items[is_gone[earlier.inner_users]]] >= 0).any())

    def _learn_again(self, catalogue: Ratings, workers: Workers) -> Links:
        """Return the links that these settings give on other ratings, without those of content."""
        liked, n_items = catalogue.at_least(self.least_like), len(catalogue.items)
        if not len(liked):
            return self.links.moved(np.full(self.links.solved.n_rows, -1), n_items)
        learner = Learner(self.params["k"], self.params["random_state"], workers)
        links = learn_links(liked, self.settings, self.params["curves"], None, learner)
        if self.links.in_baskets is None:
            return links
        return links._replace(in_baskets=basket_links(Baskets.of(liked), learner))

    def check(self) -> None:
        super().check()
        params, links = self.params, self.links
        saved.require(None not in vars(self.settings).values(), "a setting is missing")
        given_settings(self.settings)
        check_curves(params["curves"])
        check_threshold(params["threshold"])
        checks.whole_number("random_state", params["random_state"], 0)
        if params["k"] is not None:
            checks.whole_number("k", params["k"], 1)
        if links.in_baskets is not None:
            given_weights(SimpleNamespace(**params))
        saved.check_columns("the trials", self.trials)
        if "features" in params:
            check_vectors(params["features"])
        links.check()
        terms = terms_of(params["curves"] or ())
        needed = [links.solved, links.vectors]
        if params["order"]:
            needed.append(links.following)
        if params["content"] or any(term.needs_features for term in terms):
            needed.append(links.alike)
        if any(term.needs_sequences for term in terms):
            needed += [links.following, links.next, links.two_steps, links.flow]
        saved.require(all(part is not None for part in needed), "some links are missing")

    def _own_to_plain(self) -> dict[str, Any]:
        links = {
            name: rows.arguments() if isinstance(rows, Rows) else rows
            for name, rows in self.links._asdict().items()
        }
        return {"params": dict(self.params), "trials": dict(self.trials), **links}

    @classmethod
    def _own_from_plain(cls, plain: dict[str, Any], ratings: Ratings) -> dict[str, Any]:
        n_items = len(catalogue_of(ratings, plain["params"].get("features")).items)
        links = Links.from_plain(plain, n_items)
        return {"params": plain["params"], "trials": plain["trials"], "links": links}


def learn_links(
    liked: Ratings,
    settings: RidgeSettings,
    curves: Curves | None,
    features: Vectors | None,
    learner: Learner,
) -> Links:
    """Return all links that these settings and curves read, apart from those of baskets."""
    activity, workers = Activity(liked), learner.workers
    gram = Gram.of_users(liked, settings.activity, learner.k)
    solved = learner.solved(gram, settings.reg, settings.reg_scale)
    del gram  # its table is large
    rank = settings.rank if settings.broad else 0
    links = Links(solved, singular_vectors(liked.by_item, rank, learner.seed, workers))
    if settings.order:
        links = links._replace(following=learner.following(activity))
    if features and settings.content:
        links = links._replace(alike=content_links(features, liked.item_counts, workers))
    if any(term.needs_sequences for term in terms_of(curves or ())):
        links = learner.with_sequences(links, activity)
    return links


def catalogue_of(ratings: Ratings, features: pd.DataFrame | None) -> Ratings:
    """Return the ratings among their own items, then those of guests, then those of features."""
    items, guests = ratings.items, None if ratings.source is None else ratings.source.guests
    others = [] if guests is None else guests.items.raw.tolist()
    if features is not None:
        others += [items.match(item) for item in features.index.tolist()]
    return ratings.with_items(items.extended(others)[1]) if others else ratings
