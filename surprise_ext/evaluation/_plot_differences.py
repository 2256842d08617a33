"""The picture of a paired test: each difference with its interval."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

from .._core import checks
from .._core.lazy import pd
from . import _figures as figures
from ._comparison import METRICS
from ._curves import labels_with_k, titled_parts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = {"algorithm", "difference", "low", "high", "p_value"}
LEVEL = 0.05
LINE_HEIGHT = 0.15  # inches, for one line of a label


def plot_differences(tests: pd.DataFrame, ax: Any = None, *, maths: bool = False) -> Any:
    """Draw each algorithm's difference from the one that it was tested against, with its interval.

    A dot is filled if its p-value, which stands at the right, is below 0.05. The p-values have
    Holm's correction and the 95% intervals do not, so a hollow dot's interval may miss 0. Each data
    set and sparsity gets a panel. It needs the plot extra.

    Args:
        tests: The result of `paired_test`. The rows are drawn in their order, from the top.
        ax: Matplotlib axes to draw on, one for each panel. By default a new figure's.
        maths: Set $...$ in labels as maths. By default a label is plain text.

    Returns:
        The axes, or an array of them if there are several panels.

    Raises:
        ValueError: If `tests` is no such table, `ax` does not match the panels, or Matplotlib
            cannot set a label's maths.

    >>> from surprise_ext import BaselineOnly
    >>> from surprise_ext.evaluation import compare, paired_test, plot_differences
    >>> rows = compare({"jaccard": model, "baseline": BaselineOnly()}, ratings, cv=3, by="user")
    >>> plot_differences(paired_test(rows, "rmse", against="baseline")).get_xlabel()
    'RMSE per user minus that of baseline; 95% interval (lower is better)'
    """
    if not (isinstance(tests, pd.DataFrame) and len(tests) and set(tests.columns) >= COLUMNS):
        raise ValueError(
            "plot_differences needs at least one row with the columns "
            f"{checks.shown(sorted(COLUMNS))}. Give it the result of paired_test."
        )
    x_title = _axis_title(tests.attrs)
    tests = tests.assign(label=labels_with_k(tests))
    parts = list(titled_parts(tests, ["dataset", "sparsity"]))
    n_lines = max(len(textwrap.wrap(label, figures.LABEL_WIDTH)) for label in tests["label"])
    height = 0.75 + max(len(rows) for _, rows in parts) * (0.06 + LINE_HEIGHT * n_lines)
    axes = figures.axes_for(len(parts), ax, n_columns=1, row_height=height)
    for own, (title, rows) in zip(axes, parts, strict=True):
        _draw_intervals(own, rows, maths)
        figures.write_title(own, title, maths)
        if ax is not None or own is axes[-1]:
            figures.write(own.xaxis.label, x_title, maths, width=72)
    return figures.one_or_all(axes)


def _axis_title(tested: dict[Any, Any]) -> str:
    """`paired_test` notes what it tested in the frame's `attrs`, which a CSV file does not keep."""
    if not {"metric", "against"} <= set(tested):
        return "Difference, with its 95% interval"
    metric = METRICS.get(tested["metric"])
    name = metric.title if metric else tested["metric"]
    if tested.get("unit") == "user":
        name += " per user"
    against = tested["against"] + (" at the same k" if tested.get("is_by_k") else "")
    title = f"{name} minus that of {against}; 95% interval"
    if metric:
        title += " (lower is better)" if metric.lower_is_better else " (higher is better)"
    return title


def _draw_intervals(ax: Axes, rows: pd.DataFrame, maths: bool) -> None:
    places, colour = range(len(rows)), figures.COLOURS[0]
    ax.axvline(0, color="black", linewidth=0.8, zorder=1)
    if rows["low"].notna().any():  # one user or seed gives no interval
        ax.hlines(places, rows["low"], rows["high"], color=colour, linewidth=1.4)
    for place, difference, p_value in zip(places, rows["difference"], rows["p_value"], strict=True):
        fill = colour if p_value < LEVEL else "white"
        ax.plot(difference, place, "o", color=colour, markerfacecolor=fill, markersize=4.5)
        ax.annotate(
            _p_value_text(p_value),
            (1, place),
            xycoords=ax.get_yaxis_transform(),
            xytext=(6, 0),
            textcoords="offset points",
            verticalalignment="center",
            fontsize=figures.SMALL_FONT_SIZE,
        )
    figures.write_ticks(ax.yaxis, rows["label"].tolist(), maths)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=6)
    ax.grid(axis="y", color="0.9", linewidth=0.6)


def _p_value_text(p_value: float) -> str:
    if pd.isna(p_value):
        return "no test"
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
