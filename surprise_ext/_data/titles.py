"""The titles of items: from a table of features, or from a column of the log itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._core.lazy import pd
from .feature_kinds import WORDS
from .features import Vectors, feature_vectors
from .ids import Ids, index_of
from .names import TITLES, columns_named


def titles_of(data: Any) -> dict[Any, str]:
    """Return the titles that a Dataset's source has beside its rows. They are read only now."""
    read_titles = getattr(data, "_read_titles", None)
    return {} if read_titles is None else read_titles()


def title_columns(header: list[str]) -> list[int]:
    """Return the places of the columns that are named like titles, the likeliest first."""
    tiers = (columns_named(header, {"title": (tier,)}).get("title", []) for tier in TITLES["title"])
    return list(dict.fromkeys(place for tier in tiers for place in tier))


def titles_in_features(features: pd.DataFrame, items: Ids) -> dict[Any, str]:
    """Return each item's cell of the column that is named like titles, or else holds words."""
    header = [str(name) for name in features.columns]
    kinds = features.attrs.get("kinds", {})
    worded = [place for place, name in enumerate(features.columns) if kinds.get(name) == WORDS]
    for place in [*title_columns(header), *worded]:
        cells = features.iloc[::-1, place].items()  # so that an item's first row wins
        if titles := {items.match(item): cell for item, cell in cells if isinstance(cell, str)}:
            return titles
    return {}


def title_vectors(titles: Mapping[Any, str], items: Ids) -> Vectors:
    """Return the items' vectors, with the words of their titles as the features."""
    table = pd.DataFrame(
        {"title": pd.Series(list(titles.values()), index_of(list(titles)), object)}
    )
    table.attrs["kinds"] = {"title": WORDS}
    return feature_vectors(table, items)
