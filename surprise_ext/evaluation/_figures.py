"""The one style of all plots: sizes, panels, marks, text and the legend."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.checks import printable
from ._styles import split_maths

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure
    from matplotlib.text import Text

PAGE_WIDTH = 6.3  # inches of text on an A4 page, so that a figure is printed at its own size
FONT_SIZE = 9
SMALL_FONT_SIZE = 8
LABEL_WIDTH = 30  # characters in one line of a label
# All are dark enough for a thin line in grey. The first few differ in lightness too.
COLOURS = [
    *("#0072b2", "#e07b00", "#000000", "#009e73", "#cc6699", "#7a7a7a"),
    *("#332288", "#b2182b", "#3aa6d9", "#8c8c1a", "#8c510a", "#9944bb"),
]
MARKERS = "os^Dv*"
MARKER_SCALES = {"*": 1.55, "D": 0.85, "s": 0.9}  # so that all look equally large
DASHES = ["-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2))]


def line_style(index: int) -> dict[str, Any]:
    """Return the look of a curve. Without colour, its marker and dashes tell it from 47 others."""
    colour = COLOURS[index % len(COLOURS)]
    marker = MARKERS[index % len(MARKERS)]
    is_hollow = index // len(MARKERS) % 2 == 1
    # Hollow markers are larger and lie below, so that both show where two curves agree.
    size = (5.8 if is_hollow else 4.0) * MARKER_SCALES.get(marker, 1)
    return {
        "color": colour,
        "linestyle": DASHES[(index + index // len(COLOURS)) % len(DASHES)],
        "linewidth": 1.2,
        "marker": marker,
        "markersize": size,
        "zorder": 2 if is_hollow else 2.1,
        "markeredgewidth": 0.9,
        "markerfacecolor": "white" if is_hollow else colour,
    }


def axes_for(
    n_panels: int,
    given: Any,
    n_columns: int,
    row_height: float,
    new_figure: Callable[..., Figure] | None = None,
) -> list[Axes]:
    """Return the axes of each panel in the common style: the caller's, or a new figure's."""
    if given is None:
        new_figure = new_figure or checks.import_extra("matplotlib.pyplot", "plot").figure
        n_rows = math.ceil(n_panels / n_columns)
        figure = new_figure(figsize=(PAGE_WIDTH, n_rows * row_height), layout="constrained")
        axes = [figure.add_subplot(n_rows, n_columns, place + 1) for place in range(n_panels)]
    else:
        axes = list(np.ravel(given))
        kind = checks.import_extra("matplotlib.axes", "plot").Axes
        if len(axes) != n_panels or not all(isinstance(ax, kind) for ax in axes):
            raise ValueError(
                f"ax={checks.shown(given)} is not valid: this plot has {n_panels} panel(s). Give "
                "Matplotlib axes for each, or leave ax out."
            )
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=SMALL_FONT_SIZE)
        ax.set_axisbelow(True)
        for axis in (ax.xaxis, ax.yaxis):
            axis.label.set_fontsize(FONT_SIZE)
            axis.get_offset_text().set_fontsize(SMALL_FONT_SIZE)
    return axes


def one_or_all(axes: list[Axes]) -> Any:
    """Return the axes as Matplotlib's `subplots` does: an array if there are several."""
    return axes[0] if len(axes) == 1 else np.array(axes, dtype=object)


def write(text: Text, label: str, maths: bool, width: int = LABEL_WIDTH) -> None:
    """Set a user's label, in lines of `width` characters. Only with `maths` is $...$ a formula."""
    parts = split_maths(printable(label), maths)
    if any(part.is_maths for part in parts):
        source = "".join(
            f"${part.text}$" if part.is_maths else part.text.replace("$", r"\$") for part in parts
        )
        if not text.get_usetex():
            _check_maths(label, source, text)
        text.set(text=source, parse_math=True)
    else:
        plain = "".join(part.text for part in parts)
        text.set(text=textwrap.fill(plain, width), parse_math=False, usetex=False)


def _check_maths(label: str, source: str, text: Text) -> None:
    """Matplotlib itself would parse the formulas only when it draws them."""
    from matplotlib.mathtext import MathTextParser

    try:
        MathTextParser("path").parse(source, prop=text.get_fontproperties())
    except ValueError as error:
        reason = str(error).strip().splitlines()[-1].split("Exception: ")[-1].split(", found")[0]
        raise ValueError(
            f"The label '{printable(label)}' cannot be drawn: {reason}. Plots take only "
            "Matplotlib's subset of TeX (mathtext), which has \\leq but no \\le, for example. "
            "Rewrite the label within that subset, or leave out maths=True."
        ) from None


def write_title(ax: Axes, title: str, maths: bool) -> None:
    if title:
        write(ax.set_title("", fontsize=FONT_SIZE, fontweight="bold"), title, maths)


def write_ticks(axis: Axis, labels: Sequence[str], maths: bool) -> None:
    """Put the labels at 0, 1, 2 and so on."""
    axis.set_ticks(range(len(labels)))
    texts = axis.get_ticklabels()
    for text, label in zip(texts, labels, strict=False):  # shared axes may show none
        write(text, label, maths)
    if texts:
        axis.set_ticklabels([text.get_text() for text in texts])


def slant_crowded_ticks(ax: Axes) -> None:
    """Slant the labels of the horizontal axis if they would touch. The layout must be final."""
    labels = ax.get_xticklabels()
    boxes = sorted((label.get_window_extent().padded(2) for label in labels), key=lambda b: b.x0)
    if any(left.x1 > right.x0 for left, right in pairwise(boxes)):
        for label in labels:
            label.set(rotation=50, horizontalalignment="right", rotation_mode="anchor")


def add_legend_beside(ax: Axes, handles: dict[str, Any], maths: bool) -> None:
    """Put the legend to the right of the axes, where it covers no curve."""
    had_legend = ax.get_legend() is not None
    legend = _legend(ax, handles, maths, loc="center left", bbox_to_anchor=(1, 0.5))
    if ax.figure.figure.get_layout_engine() is None and not had_legend:  # nothing else makes room
        share = legend.get_window_extent().width / ax.get_window_extent().width
        box = ax.get_position()
        ax.set_position((box.x0, box.y0, box.width * max(1 - share, 0.4), box.height))


def add_legend_below(figure: Any, handles: dict[str, Any], maths: bool) -> None:
    """Put one legend below all panels, in as many columns as fit, and make the figure taller."""
    for n_columns in range(min(len(handles), 4), 0, -1):
        legend = _legend(figure, handles, maths, loc="outside lower center", ncols=n_columns)
        if n_columns == 1 or legend.get_window_extent().width <= figure.bbox.width:
            break
        legend.remove()
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def _legend(owner: Any, handles: dict[str, Any], maths: bool, **place: Any) -> Any:
    # The labels are set afterwards, since Matplotlib would hide one with a leading underscore.
    blanks = ["-"] * len(handles)
    legend = owner.legend(
        handles.values(), blanks, frameon=False, fontsize=SMALL_FONT_SIZE, handlelength=3.6, **place
    )
    for text, label in zip(legend.get_texts(), handles, strict=True):
        write(text, label, maths)
    return legend
