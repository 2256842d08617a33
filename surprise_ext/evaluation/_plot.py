"""Curves over sparsity or over k."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.checks import printable
from .._core.lazy import pd
from ._comparison import METRICS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARKERS = "osD^vPX"


def plot_sweep(
    frame: pd.DataFrame, metric: str = "mae", ax: Axes | None = None, *, band: bool = True
) -> Axes:
    """Draw each algorithm's mean over the sparsity or over k. It needs the plot extra.

    Args:
        frame: From `sweep`, or from `compare` with `ks`. The horizontal axis is the sparsity, or k
            if there are several ks and at most one sparsity. An algorithm without a k is a level
            line. Equal steps along the sparsity keep equal shares of the ratings.
        metric: A column, such as "rmse" or "top_ndcg".
        ax: Matplotlib axes to draw on. By default a new figure's.
        band: Shade one standard deviation over the seeds or folds.

    Returns:
        The axes.

    Raises:
        ValueError: If the frame has no values of the metric, or is no such table.

    >>> from surprise_ext.evaluation import compare, plot_sweep
    >>> plot_sweep(compare({"jaccard": model}, ratings, cv=2, ks=[1, 2]), "rmse").get_xlabel()
    'Neighbours (k)'
    """
    metric = checks.choice("metric", str(metric).lower(), METRICS)
    if frame.empty or not {"algorithm", "k", metric} <= set(frame.columns):
        raise ValueError(
            f"The frame has {len(frame)} rows and the columns {checks.shown(list(frame.columns))}. "
            f"Give one with {metric}, from sweep or from compare(..., ks=[10, 20, 40])."
        )
    if (frame := frame.dropna(subset=metric)).empty:
        raise ValueError(f"No row has a value of {metric}. For lists, plot one such as 'top_ndcg'.")
    if "dataset" in frame and frame["dataset"].nunique() > 1:
        raise ValueError("The frame has several data sets. Plot the rows of one at a time.")
    if "user" in frame or "item" in frame:
        frame = (
            frame.groupby(["algorithm", "k", "fold"], sort=False, dropna=False)[metric]
            .mean()
            .reset_index()
        )
    if ax is None:
        pyplot = checks.import_extra("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=(7, 4.2), layout="constrained")[1]

    many_ks = frame.groupby("algorithm", sort=False)["k"].nunique().max() > 1
    by_k = "sparsity" not in frame or (many_ks and frame["sparsity"].nunique() == 1)
    labels = frame["algorithm"].map(str)
    if many_ks and not by_k:
        labels += ", k=" + frame["k"].map(str)
    position = frame["k"] if by_k else 100 * frame["sparsity"]

    lines = []
    for index, label in enumerate(labels.unique()):
        runs, places = frame[labels == label], position[labels == label].to_numpy()
        style: dict[str, Any] = {"marker": MARKERS[index % len(MARKERS)], "markersize": 4}
        if pd.isna(places).all():
            ends = position.agg(["min", "max"]).fillna({"min": 1, "max": 2}).to_numpy()
            runs, places, style = (
                pd.concat([runs, runs]),
                ends.repeat(len(runs)),
                {"linestyle": "--"},
            )
        mean, spread = runs[metric].groupby(places).mean(), runs[metric].groupby(places).std(ddof=0)
        if f"{metric}_std" in runs:
            spread = runs[f"{metric}_std"].groupby(places).mean()
        (line,) = ax.plot(mean.index, mean, label=printable(label), **style)
        if band:
            ax.fill_between(
                mean.index,
                mean - spread,
                mean + spread,
                color=line.get_color(),
                alpha=0.15,
                linewidth=0,
            )
        lines.append(line)

    # Labels are the user's text. Matplotlib would read $...$ as maths and hide a leading _.
    legend = ax.legend(lines, ["-"] * len(lines), frameon=False)
    for text, label in zip(legend.get_texts(), labels.unique(), strict=True):
        text.set(text=printable(label), parse_math=False)
    if not by_k:
        _spread_sparsities(ax, sorted(position.unique()))
    ax.set(xlabel="Neighbours (k)" if by_k else "Sparsity (%)", ylabel=METRICS[metric].title)
    ax.grid(alpha=0.25)
    return ax


def _spread_sparsities(ax: Axes, percents: list[float]) -> None:
    """From 99.5 to 99.9%, four fifths of the ratings go. So the axis is their logarithm."""

    def place_of(percent: Any) -> Any:
        return -np.log(np.maximum(100 - percent, 1e-12))

    ax.set_xscale("function", functions=(place_of, lambda place: 100 - np.exp(-place)))
    ax.set_xticks(percents, [f"{percent:g}" for percent in percents])
    first, last = place_of(np.array([percents[0], percents[-1]]))
    margin = max(0.05 * (last - first), 0.05)
    ax.set_xlim(100 - np.exp(margin - first), 100 - np.exp(-margin - last))
