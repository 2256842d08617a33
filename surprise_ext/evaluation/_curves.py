"""The points of a plot, from the rows of `compare`, `study` or `sweep`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core import checks
from .._core.lazy import pd
from ._comparison import METRICS

AXIS_TITLES = {"k": "Neighbours (k)", "sparsity": "Sparsity (%)"}
SMALLEST_GROUP = 10  # users or items. The mean of fewer is mostly noise.


class Curve(NamedTuple):
    """One line of a plot. `points` has the columns mean and spread, by the horizontal place."""

    label: str
    points: pd.DataFrame
    is_joined: bool = True


class Panel(NamedTuple):
    """The curves of one data set."""

    title: str
    x_title: str
    y_title: str
    curves: list[Curve]
    scale: str = "numbers"  # or "sparsity"; or "ranges" or "names", whose places count from 0
    ticks: tuple[str, ...] = ()  # of ranges and names


def titled_parts(frame: pd.DataFrame, keys: list[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the title and the rows of each panel. `keys` may be "dataset" and "sparsity"."""
    keys = [key for key in keys if key in frame]
    if not keys:
        yield "", frame
        return
    for _, rows in frame.groupby(keys, sort=False, observed=True, dropna=False):
        values = {key: rows[key].iloc[0] for key in keys}
        words = [
            f"{100 * value:.4g}% sparse" if key == "sparsity" else str(value)
            for key, value in values.items()
        ]
        yield ", ".join(words), rows


def labels_with_k(rows: pd.DataFrame) -> list[str]:
    """Return each row's label. It names the k if the algorithm has several."""
    labels = rows["algorithm"].astype(object).map(str)
    if "k" not in rows:
        return labels.tolist()
    has_several = rows["k"].groupby(labels.to_numpy()).transform("nunique") > 1
    return [
        f"{label}, k={k:g}" if is_named else label
        for label, k, is_named in zip(labels, rows["k"], has_several, strict=True)
    ]


def panels_of_rows(frame: pd.DataFrame, metric: str, over: str | None) -> list[Panel]:
    """Return a panel for each data set that has the metric."""
    metric = checks.choice("metric", metric, METRICS)
    axes = [name for name in ("sparsity", "k", "train_ratings") if name in frame]
    if frame.empty or not axes or not {"algorithm", metric} <= set(frame.columns):
        raise ValueError(
            f"The frame has {len(frame)} rows and the columns {checks.shown(list(frame.columns))}. "
            f"Give one with {metric}, from sweep or from compare(..., ks=[10, 20, 40]) or "
            "compare(..., by='user'); or give a search's cv_results."
        )
    if (frame := frame.dropna(subset=metric).reset_index(drop=True)).empty:
        raise ValueError(f"No row has a value of {metric}. For lists, plot one such as 'top_ndcg'.")
    over = _usual_axis(frame, axes) if over is None else checks.choice("over", over, axes)

    keys = ["dataset"]
    if over != "sparsity" and "sparsity" in frame and frame["sparsity"].nunique() > 1:
        keys.append("sparsity")
    return [
        _panel_over_counts(title, rows, metric)
        if over == "train_ratings"
        else _panel_over_setting(title, rows, metric, over)
        for title, rows in titled_parts(frame, keys)
    ]


def _usual_axis(frame: pd.DataFrame, axes: list[str]) -> str:
    """Return the first of the sparsity and k that varies, or else the number of ratings."""
    if "sparsity" in axes and frame["sparsity"].nunique() > 1:
        return "sparsity"
    if "k" in axes and frame.groupby("algorithm", sort=False, observed=True).k.nunique().max() > 1:
        return "k"
    return "train_ratings" if "train_ratings" in axes else axes[0]


def _unit_of(rows: pd.DataFrame) -> str | None:
    """Return "user" or "item" if there is a row for each."""
    return next((name for name in ("user", "item") if name in rows), None)


def _panel_over_setting(title: str, rows: pd.DataFrame, metric: str, over: str) -> Panel:
    """Return the means over the folds or seeds, at each k or sparsity."""
    y_title = METRICS[metric].title
    if unit := _unit_of(rows):
        y_title += f" per {unit}"
        by_fold = rows.groupby(["algorithm", over, "fold"], sort=False, dropna=False, observed=True)
        rows = by_fold[metric].mean().reset_index()
    if over == "k":
        labels = [str(label) for label in rows["algorithm"]]
        rows = rows.assign(place=rows["k"].astype(float))
    else:
        labels = labels_with_k(rows)
        rows = rows.assign(place=100 * rows["sparsity"])
    every_place = sorted(rows["place"].dropna().unique()) or [1, 2]

    curves = []
    for label, runs in rows.groupby(np.array(labels, object), sort=False):
        if runs["place"].isna().all():  # an algorithm without a k is a level line
            runs = pd.concat([runs.assign(place=place) for place in every_place])
        by_place = runs.groupby("place")
        if f"{metric}_std" in runs:
            spread = by_place[f"{metric}_std"].mean()
        else:
            spread = by_place[metric].std(ddof=0)
        points = pd.DataFrame({"mean": by_place[metric].mean(), "spread": spread})
        curves.append(Curve(str(label), points))
    scale = "sparsity" if over == "sparsity" else "numbers"
    return Panel(title, AXIS_TITLES[over], y_title, curves, scale)


def _panel_over_counts(title: str, rows: pd.DataFrame, metric: str) -> Panel:
    """Return the means over users or items, in groups by their number of training ratings."""
    unit = _unit_of(rows)
    if unit is None:
        raise ValueError("The rows have no column user or item. Give them as compare made them.")
    counts = rows["train_ratings"].to_numpy()
    starts = _group_starts(counts, pd.factorize(rows[unit])[0])
    ends = [start - 1 for start in starts[1:]] + [int(counts.max())]
    ticks = tuple(
        f"{start}" if start == end else f"{start}\u2013{end}"
        for start, end in zip(starts, ends, strict=True)
    )
    rows = rows.assign(place=np.searchsorted(starts, counts, side="right") - 1)

    curves = []
    for label, own in rows.groupby(np.array(labels_with_k(rows), object), sort=False):
        # In a group, each user counts once, by the mean of their folds.
        means = own.groupby(["place", unit], sort=False, observed=True)[metric].mean()
        by_place = means.groupby(level="place")
        points = pd.DataFrame({"mean": by_place.mean(), "spread": by_place.sem()})
        curves.append(Curve(str(label), points))
    x_title, y_title = f"{unit.title()}'s training ratings", f"{METRICS[metric].title} per {unit}"
    return Panel(title, x_title, y_title, curves, "ranges", ticks)


def _group_starts(counts: np.ndarray, members: np.ndarray) -> list[Any]:
    """Return each group's least count. Groups double, and a small one joins its neighbour."""
    starts = [int(counts.min())]
    for power in range(int(counts.max()).bit_length()):
        edge = 2**power
        below, above = members[(starts[-1] <= counts) & (counts < edge)], members[counts >= edge]
        if min(len(np.unique(below)), len(np.unique(above))) >= SMALLEST_GROUP:
            starts.append(edge)
    return starts
