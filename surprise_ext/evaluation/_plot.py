"""Curves of a metric: over the sparsity, k, the number of ratings or any parameter."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.lazy import pd
from . import _figures as figures
from ._curves import Curve, Panel, panels_of_rows
from ._search_curves import is_search, panels_of_search

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

MOST_BANDS = 6  # more would hide each other, and the curves
MOST_TICKS = 10


def plot_sweep(
    frame: pd.DataFrame | Mapping[str, Any],
    metric: str | None = None,
    ax: Any = None,
    *,
    over: str | None = None,
    by: str | Iterable[str] | None = None,
    band: bool | None = None,
    maths: bool = False,
) -> Any:
    """Draw a metric over the sparsity, k, the number of ratings or a parameter of a search.

    Each data set in a column dataset gets a panel. It needs the plot extra.

    Args:
        frame: The rows of `sweep`; those of `compare` or `study` with `ks`, `by="user"` or
            `by="item"`; or a search's `cv_results`, as the dict or as a frame.
        metric: A column, such as "rmse" or "top_ndcg", or one of the search's measures. By default
            "mae", or the first measure of a search that lacks it.
        ax: Matplotlib axes to draw on, one for each panel. By default a new figure's.
        over: The horizontal axis. For rows, it is "sparsity", "k" or "train_ratings": by default
            the first that varies. An algorithm without a k is a level line. For a search, it is
            any parameter, such as "k" or the "shrinkage" of `sim_options`: by default the numeric
            one with the most values. A measure that does not take it is a level line.
        by: The parameters of a search whose values get a curve each. A point is the best score
            over the remaining ones. By default all others, if that gives at most 12 curves, or 6
            with several measures. Otherwise each measure gets one curve.
        band: Shade one standard deviation over the seeds or folds; or, over the number of ratings,
            one standard error of the mean. By default it is shaded for up to six curves.
        maths: Set $...$ in labels as maths. By default a label is plain text.

    Returns:
        The axes, or an array of them if there are several panels.

    Raises:
        ValueError: If the frame is no such table or has no values of the metric, `over` or `by`
            is not in it, `ax` does not match the panels, or Matplotlib cannot set a label's maths.

    >>> from surprise_ext.evaluation import compare, plot_sweep
    >>> plot_sweep(compare({"jaccard": model}, ratings, cv=2, ks=[1, 2]), "rmse").get_xlabel()
    'Neighbours (k)'
    """
    if isinstance(frame, Mapping) and "params" in frame:
        frame = pd.DataFrame({name: pd.Series(list(values)) for name, values in frame.items()})
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(
            f"plot_sweep cannot draw a {type(frame).__name__}. Give the rows of sweep, compare or "
            "study, or a fitted search's cv_results."
        )
    metric = None if metric is None else str(metric).lower()
    if is_search(frame):
        panels = panels_of_search(frame, metric, over, by)
    elif by is None:
        panels = panels_of_rows(frame, metric or "mae", over)
    else:
        raise checks.invalid("by", by, "it only with cv_results. Each algorithm has a curve")
    return figures.one_or_all(draw_panels(panels, ax, band=band, maths=maths))


def draw_panels(
    panels: list[Panel],
    given_axes: Any = None,
    *,
    band: bool | None = None,
    maths: bool = False,
    new_figure: Callable[..., Figure] | None = None,
) -> list[Axes]:
    """Draw the panels with one legend. A label has the same look in each."""
    labels = list(dict.fromkeys(curve.label for panel in panels for curve in panel.curves))
    if band is None:
        band = len(labels) <= MOST_BANDS
    if len(panels) == 1:
        n_columns, height = 1, max(3.6, 0.2 * len(labels))
    elif len(panels) in (2, 4) or len(labels) > MOST_BANDS:  # many curves need wide panels
        n_columns, height = 2, 2.8
    else:
        n_columns, height = 3, 2.4
    axes = figures.axes_for(len(panels), given_axes, n_columns, height, new_figure)

    n_earlier = len(axes[0].lines)  # curves that are added to a plot get looks of their own
    styles = {label: figures.line_style(n_earlier + index) for index, label in enumerate(labels)}
    lines = {}
    for ax, panel in zip(axes, panels, strict=True):
        for index, curve in enumerate(panel.curves):
            shift = 0.0
            if panel.scale == "names":  # side by side, so that no bar hides another
                shift = 0.6 * ((index + 0.5) / len(panel.curves) - 0.5)
            lines[curve.label] = _draw_curve(ax, curve, styles[curve.label], shift, band)
        _draw_axes(ax, panel, maths)
    if given_axes is None and len({panel.y_title for panel in panels}) == 1:
        for place, ax in enumerate(axes):
            ax.yaxis.label.set_visible(place % n_columns == 0)

    if labels != [""]:  # the only curve of a search needs no legend
        if len(axes) > 1 and given_axes is None:
            figures.add_legend_below(axes[0].figure, lines, maths)
        else:
            figures.add_legend_beside(axes[-1], lines, maths)
    axes[0].figure.figure.draw_without_rendering()
    for ax in axes:
        figures.slant_crowded_ticks(ax)
    return axes


def _draw_curve(ax: Axes, curve: Curve, style: dict[str, Any], shift: float, band: bool) -> Line2D:
    points = curve.points.astype(float).replace([np.inf, -np.inf], np.nan)  # a fit that diverged
    places, mean = points.index.to_numpy(float) + shift, points["mean"].to_numpy()
    low, high = mean - points["spread"].to_numpy(), mean + points["spread"].to_numpy()
    if curve.is_joined:
        style = style | {"markevery": max(1, len(places) // MOST_TICKS)}
    else:
        style = style | {"linestyle": "none"}
    (line,) = ax.plot(places, mean, label=checks.printable(curve.label), **style)
    if band and curve.is_joined and len(places) > 1:
        ax.fill_between(places, low, high, color=style["color"], alpha=0.13, linewidth=0)
    elif band and np.isfinite(low).any():
        ax.vlines(places, low, high, color=style["color"], linewidth=0.9, zorder=1.5)
    return line


def _draw_axes(ax: Axes, panel: Panel, maths: bool) -> None:
    places = sorted({place for curve in panel.curves for place in curve.points.index})
    if panel.scale == "sparsity":
        _spread_sparsities(ax, places)
    elif panel.scale == "numbers":
        _spread_numbers(ax, places)
    else:
        figures.write_ticks(ax.xaxis, panel.ticks, maths)
        ax.set_xlim(-0.5, len(panel.ticks) - 0.5)
    figures.write_title(ax, panel.title, maths)
    figures.write(ax.xaxis.label, panel.x_title, maths)
    ax.set_ylabel(panel.y_title)
    if ax.get_yscale() == "linear":
        ax.ticklabel_format(axis="y", useOffset=False)
    ax.grid(axis="y", color="0.9", linewidth=0.6)


def _spread_numbers(ax: Axes, numbers: list[float]) -> None:
    """Use a logarithmic axis where that spaces the values more evenly, as with 5, 10, 20 and 40."""
    positive = [number for number in numbers if number > 0]
    if len(numbers) > 2 and numbers[0] > 0:
        if _widest_gap(np.log(numbers)) < _widest_gap(numbers):
            ax.set_xscale("log")
    elif len(numbers) > 2 and numbers[0] == 0 and positive[-1] >= 10 * positive[0]:
        logarithms = np.log10(positive)
        if _widest_gap([logarithms[0] - 1, *logarithms]) < _widest_gap(numbers):
            ax.set_xscale("symlog", linthresh=positive[0])  # 0 lies one step before the others
    if len(numbers) <= MOST_TICKS:
        ax.set_xticks(numbers, [f"{number:g}" for number in numbers])
        ax.set_xticks([], minor=True)


def _widest_gap(places: Any) -> float:
    return np.diff(places).max() / np.ptp(places)


def _spread_sparsities(ax: Axes, percents: list[float]) -> None:
    """From 99.5 to 99.9%, four fifths of the ratings go. So the axis is their logarithm."""

    def place_of(percent: Any) -> Any:
        return -np.log(np.maximum(100 - percent, 1e-12))

    ax.set_xscale("function", functions=(place_of, lambda place: 100 - np.exp(-place)))
    ax.set_xticks(percents, [f"{percent:.5g}" for percent in percents])
    first, last = place_of(np.array([percents[0], percents[-1]]))
    margin = max(0.05 * (last - first), 0.05)
    ax.set_xlim(100 - np.exp(margin - first), 100 - np.exp(-margin - last))
