"""The curves of a sweep."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from .._core import checks

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METRICS = {"mae": "MAE", "rmse": "RMSE", "coverage": "Coverage", "seconds": "Seconds"}
MARKERS = "osD^vPX"


def plot_sweep(frame: pd.DataFrame, metric: str = "mae", ax: Axes | None = None) -> Axes:
    """Draw each algorithm's mean over the seeds, in a band of one standard deviation.

    The horizontal axis is the sparsity, or k if the frame has several ks at one sparsity.
    Needs the plot extra.
    """
    metric = checks.choice("metric", str(metric).lower(), METRICS)
    if frame.empty or not {"algorithm", "sparsity", "k", metric} <= set(frame.columns):
        raise ValueError(
            f"The frame has {len(frame)} rows and the columns {list(frame.columns)}. Give one "
            "that sweep returned."
        )
    if ax is None:
        pyplot = checks.import_extra("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=(7, 4.2), layout="constrained")[1]

    many_ks = frame.groupby("algorithm", sort=False)["k"].nunique().max() > 1
    by_k = many_ks and frame["sparsity"].nunique() == 1
    labels = frame["algorithm"].map(str)
    if many_ks and not by_k:
        labels += ", k=" + frame["k"].map(str)
    position = frame["k"] if by_k else 100 * frame["sparsity"]

    lines = []
    for index, label in enumerate(labels.unique()):
        runs = frame[metric][labels == label].groupby(position[labels == label].to_numpy())
        mean, spread = runs.mean(), runs.std(ddof=0)
        marker = MARKERS[index % len(MARKERS)]
        (line,) = ax.plot(mean.index, mean, marker=marker, markersize=4, label=label)
        band = mean - spread, mean + spread
        ax.fill_between(mean.index, *band, color=line.get_color(), alpha=0.15, linewidth=0)
        lines.append(line)

    # Labels are the user's text. Matplotlib would read $...$ as maths and hide a leading _.
    legend = ax.legend(lines, ["-"] * len(lines), frameon=False)
    for text, label in zip(legend.get_texts(), labels.unique(), strict=True):
        text.set(text=label, parse_math=False)
    ax.set(xlabel="Neighbours (k)" if by_k else "Sparsity (%)", ylabel=METRICS[metric])
    ax.grid(alpha=0.25)
    return ax
