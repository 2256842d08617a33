"""The links between items: those that a fit learns, and the forms that a term's links can take."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._core import saved
from .._core.parallel import Workers
from .._core.rows import Rows, grouped, joined_rows, placed
from .._data.features import Vectors
from .._measures.features import FeatureRows
from .._measures.rows import nearest_rows

CONTENT_LINKS = 100  # from each item
CONTENT_POPULARITY = 0.25  # the power of n_j + 1 in C: of like items, the popular come first
NEW_ITEM_BOOST = 0.25  # of a cosine, when the links to a new item pick among other new ones


class Links(NamedTuple):
    """What a fit has learned. Each has a row for each item i, and a column for each item j."""

    solved: Rows  # W, before `popularity`
    vectors: np.ndarray  # V
    following: Rows | None = None  # O
    alike: Rows | None = None  # the squared cosines of C
    in_baskets: Rows | None = None  # B
    # Only curves read these.
    next: Rows | None = None  # the share of j in what has followed i
    two_steps: Rows | None = None  # along O, in either direction
    flow: Any = None  # factors of `next`: each item's vector as a source, and then as a target

    @classmethod
    def from_plain(cls, plain: dict[str, Any], n_items: int) -> Links:
        """Return the links of a saved fit, which must be among so many items."""
        parts = {name: plain[name] for name in cls._fields}
        for name, part in parts.items():
            if part is not None and name in ("vectors", "flow"):
                saved.check_shape(name, part, (n_items, None), "f")
            elif part is not None:
                parts[name] = saved.open_rows(f"the links {name!r}", part, n_items, n_items)
        return cls(**parts)

    def check(self) -> None:
        """Refuse values that no fit gives."""
        for name, part in self._asdict().items():
            if isinstance(part, Rows):
                saved.check_finite(f"the links {name!r}", part.values)
                starts_row = np.zeros(len(part.indices) + 1, bool)
                starts_row[part.indptr] = True
                rises = (part.indices[1:] > part.indices[:-1]) | starts_row[1:-1]
                saved.require(rises.all(), f"the links {name!r} are out of order")
            elif part is not None:
                saved.require(part.dtype == np.float32, f"{name} has the type {part.dtype}")
                saved.check_finite(name, part)
        has_two_halves = self.flow is None or self.flow.shape[1] % 2 == 0
        saved.require(has_two_halves, "flow has an odd number of columns")

    def moved(self, new_ids: np.ndarray, n_items: int) -> Links:
        """Return the links in another catalogue, in which item i is new_ids[i], or gone at -1.

        A new item has no links.
        """
        stay = np.array_equal(new_ids, np.arange(len(new_ids)))
        is_kept = new_ids >= 0

        def move(links: Any) -> Any:
            if isinstance(links, np.ndarray):
                vectors = np.zeros((n_items, links.shape[1]), np.float32)
                vectors[new_ids[is_kept]] = links[is_kept]
                return vectors
            if stay:
                return links.padded(n_items, n_items)
            rows = links.where(is_kept[links.indices] & links.spread(is_kept))
            by_column = grouped(
                new_ids[rows.indices], rows.spread(new_ids), rows.values, n_items, n_items
            )
            return by_column.transpose()

        if stay and n_items == len(new_ids):
            return self
        return Links._make(None if links is None else move(links) for links in self)


class Factors(NamedTuple):
    """Links of low rank: that from i to j is sources[i] . targets[j]."""

    sources: np.ndarray
    targets: np.ndarray


def diagonal(values: np.ndarray) -> Rows:
    """Return links from each item to itself."""
    return Rows(np.arange(len(values) + 1), np.arange(len(values)), values, len(values))


def as_rows(links: Rows | np.ndarray) -> Rows:
    """Return links as sparse rows. A value for each item, whatever the history, is one row."""
    if isinstance(links, Rows):
        return links
    items = np.flatnonzero(links)
    return Rows([0, len(items)], items, links[items], len(links))


def content_links(vectors: Vectors, item_counts: np.ndarray, workers: Workers) -> Rows:
    """Return cos(f_i, f_j)^2 for the j with the largest C_ij of each i. Rows are ascending.

    Popular items outrank one that nobody has, so that one is also linked from its own nearest
    items, of which those that somebody has come first.
    """

    def squared_cosines(items: np.ndarray, boosts: np.ndarray) -> Rows:
        nearest = nearest_rows(FeatureRows(vectors, boosts), items, CONTENT_LINKS, workers)
        return nearest.with_values((nearest.values / boosts[nearest.indices]) ** 2)

    n_items, new_items = len(item_counts), np.flatnonzero(item_counts == 0)
    links = squared_cosines(np.arange(n_items), (item_counts + 1) ** (CONTENT_POPULARITY / 2))
    if len(new_items):
        to_new = squared_cosines(new_items, np.where(item_counts, 1, NEW_ITEM_BOOST))
        links = joined_rows(links, placed(to_new, new_items, n_items).transpose())
    links = links.sorted()
    return links.where(links.run_starts())
