"""A fitted KNNRidge: its settings, its learned links, and its part of the save format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.lazy import cached_property, pd
from .._core.parallel import Workers
from .._core.rows import Rows, joined_rows
from .._data.features import feature_vectors
from .._data.ratings import Ratings
from .._data.trainset import ArrayTrainset
from .._measures.rows import storage_of_rows
from .._model.fitted import NO_BASKETS, Fitted
from .._neighbors.graph import Neighbors
from ._activity import Activity
from ._baskets import Baskets
from ._carts import CartScorer, CartWeights
from ._curves import CurveScorer
from ._links import Links, content_links
from ._scorer import LinearScorer
from ._settings import DECLARED, RidgeSettings


@dataclass(frozen=True, eq=False)
class RidgeFit(Fitted):
    """The settings and the links. Histories, counts and trends follow from the ratings."""

    params: dict[str, Any]  # `best_params_`
    links: Links  # among the items of the catalogue
    trials: Mapping[str, np.ndarray]

    @cached_property
    def catalogue(self) -> Ratings:
        return catalogue_of(self.ratings, self.params.get("features"))

    @property
    def least_like(self) -> float:
        return self.ratings.feedback.least_value(self.params["threshold"])

    @property
    def include_seen(self) -> bool:  # type: ignore[override]
        return self.params["include_seen"]

    @cached_property
    def liked(self) -> Ratings:
        return self.catalogue.at_least(self.least_like)

    @cached_property
    def scorer(self) -> LinearScorer | CurveScorer:
        curves = self.params["curves"]
        return CurveScorer(self.first_step, curves) if curves else self.first_step

    @cached_property
    def first_step(self) -> LinearScorer:
        settings = RidgeSettings(**{name: self.params[name] for name in DECLARED})
        return LinearScorer(Activity(self.liked), self.least_like, self.links, settings)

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
        links = storage_of_rows(scorer.basket_links)
        return Neighbors(scorer.baskets.as_ratings, False, sim=links)

    @cached_property
    def neighbors(self) -> Neighbors:
        """For each item, the links to it: what goes together with it, and what is alike."""
        scorer = self.first_step
        links = [
            rows
            for term, rows in zip(scorer.sparse_terms, scorer.links.parts, strict=True)
            if term.in_sum.gives_neighbors
        ]
        both = links[0] if len(links) == 1 else joined_rows(*links).summed()
        return Neighbors(self.catalogue, False, sim=storage_of_rows(both.transpose()))

    def updated(
        self, ratings: Ratings, features: pd.DataFrame | None, workers: Workers
    ) -> RidgeFit:
        """Return the fit of more ratings, or of fewer, with the same regressions.

        `features` are those of all items, if any are new.
        """
        params = dict(self.params) | ({} if features is None else {"features": features})
        catalogue = catalogue_of(ratings, params.get("features"))
        # An item that gets its first event moves up among the rated ones.
        links = self.links.moved(
            catalogue.items.find(self.catalogue.items.raw), len(catalogue.items)
        )
        if features is not None and params["content"]:
            counts = catalogue.at_least(self.least_like).item_counts
            links = links._replace(
                alike=content_links(feature_vectors(features, catalogue.items), counts, workers)
            )
        fit = RidgeFit(ArrayTrainset(ratings), ratings, params, links, self.trials)
        vars(fit)["catalogue"] = catalogue
        fit.scorer  # noqa: B018 (now, so that the first answer is as quick as any)
        return fit

    def _own_to_plain(self) -> dict[str, Any]:
        links = {
            name: rows.arguments() if isinstance(rows, Rows) else rows
            for name, rows in self.links._asdict().items()
        }
        return {"params": dict(self.params), "trials": dict(self.trials), **links}

    @classmethod
    def _own_from_plain(cls, plain: dict[str, Any], ratings: Ratings) -> dict[str, Any]:
        links: Any = (
            Rows(*plain[name]) if isinstance(plain[name], tuple) else plain[name]
            for name in Links._fields
        )
        return {"params": plain["params"], "trials": plain["trials"], "links": Links(*links)}


def catalogue_of(ratings: Ratings, features: pd.DataFrame | None) -> Ratings:
    """Return the ratings among their own items and then those that have only features."""
    if features is None:
        return ratings
    items = ratings.items
    described = [items.match(item) for item in features.index.tolist()]
    return ratings.with_items(items.extended(described)[1])
