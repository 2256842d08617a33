"""The points of a plot, from a search's `cv_results`."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import pd
from ..model_selection.validation import larger_is_better, title_of
from ._comparison import several
from ._curves import AXIS_TITLES, Curve, Panel, titled_parts

MOST_CURVES = 12  # that are drawn unasked


def is_search(frame: pd.DataFrame) -> bool:
    return any(str(name).startswith("mean_test_") for name in frame.columns)


def panels_of_search(
    frame: pd.DataFrame, metric: str | None, over: str | None, by: Any
) -> list[Panel]:
    """Return a panel for each data set, with a metric over one parameter."""
    columns = [str(name) for name in frame.columns if name != "mean_test_time"]
    metrics = [name.removeprefix("mean_test_") for name in columns if name.startswith("mean_test_")]
    frame = frame.reset_index(drop=True)
    parameters = _parameters(frame)
    if frame.empty or not (metrics and parameters):
        raise ValueError(
            f"These results have {len(frame)} rows and the columns {checks.shown(columns)}. Give a "
            "search's cv_results, with its columns that start with param_ and mean_test_."
        )
    if metric is None:
        metric = "mae" if "mae" in metrics else metrics[0]
    metric = checks.choice("metric", metric, metrics)

    names = pd.DataFrame({key: _names_of(values) for key, values in parameters.items()})
    over = _usual_parameter(parameters, names) if over is None else _find("over", over, names)
    others = [key for key in parameters if key != over and names[key].nunique() > 1]
    if by is None:
        by = others if others and _make_few_curves(names[others]) else []
    elif by != []:
        by = [_find("by", key, names.drop(columns=over)) for key in several("by", by)]
    rest = [key for key in others if key not in by]

    scale = "numbers"
    ticks: tuple[str, ...] = ()
    places = parameters[over]
    if not all(map(_is_number, places)):
        codes, distinct = pd.factorize(names[over])
        scale, ticks, places = "names", tuple(distinct), list(codes)
    rows = frame.assign(
        place=places,
        label=[_label(setting, by) for setting in names.to_dict("records")],
        mean=frame[f"mean_test_{metric}"],
        spread=frame.get(f"std_test_{metric}", math.nan),
    )
    # The best setting at each place comes first, and stands for the others.
    order = rows["mean"].sort_values(ascending=not larger_is_better(metric), kind="stable").index
    rows["rank"] = pd.Series(range(len(rows)), order)

    panels = []
    for title, part in titled_parts(rows, ["dataset"]):
        curves = []
        for label, own in part.groupby("label", sort=False):
            best = own.sort_values("rank").drop_duplicates("place").set_index("place").sort_index()
            # Random draws differ in other ways too, so a line between them would mean nothing.
            is_random = bool(rest) and len(best) == len(own)
            is_joined = scale == "numbers" and not is_random
            words = [str(label)] if label else []
            if rest:
                words.append(f"{'varying' if is_random else 'best'} {' and '.join(rest)}")
            curves.append(Curve(", ".join(words), best[["mean", "spread"]], is_joined))
        x_title = AXIS_TITLES["k"] if over == "k" else over
        panels.append(Panel(title, x_title, title_of(metric), curves, scale, ticks))
    return panels


def _parameters(frame: pd.DataFrame) -> dict[str, list[Any]]:
    """Return each parameter's values. A nested one has its own name, unless another has it too."""
    given = {
        str(name).removeprefix("param_"): frame[name].tolist()
        for name in frame.columns
        if str(name).startswith("param_")
    }
    settings = [
        dict(_flattened(dict(zip(given, values, strict=True))))
        for values in zip(*given.values(), strict=True)
    ]
    paths = list(dict.fromkeys(path for setting in settings for path in setting))
    uses = Counter(path[-1] for path in paths)
    return {
        path[-1] if uses[path[-1]] == 1 else ".".join(path): [one.get(path) for one in settings]
        for path in paths
    }


def _flattened(setting: Mapping[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in setting.items():
        if key.endswith("_options") and isinstance(value, Mapping):
            yield from (((key, str(inner)), option) for inner, option in value.items())
        else:
            yield (key,), value


def _find(argument: str, wanted: Any, names: pd.DataFrame) -> str:
    """Return the parameter that is meant. A nested one may be given as "sim_options.name" too."""
    path = str(wanted).removeprefix("param_")
    outer, _, inner = path.rpartition(".")
    if outer.endswith("_options") and path not in names and inner in names:
        return inner
    return checks.choice(argument, path, list(names.columns))


def _usual_parameter(parameters: dict[str, list[Any]], names: pd.DataFrame) -> str:
    """Return the numeric parameter with the most values, or without one, any with the most."""

    def fitness(key: str) -> tuple[bool, int]:
        n_values = names[key].nunique()
        return n_values > 1 and all(map(_is_number, parameters[key])), n_values

    return max(parameters, key=fitness)


def _make_few_curves(settings: pd.DataFrame) -> bool:
    """Return whether the distinct settings are few, and each has the two points of a line."""
    n_points = settings.value_counts()
    return len(n_points) <= MOST_CURVES and n_points.min() > 1


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _names_of(values: list[Any]) -> list[str]:
    """Return each value as text. Different objects of one name, such as frames, are numbered."""
    objects: dict[str, list[int]] = {}
    names = []
    for value in values:
        if isinstance(value, float | np.floating):  # a frame holds None as NaN
            name = "None" if math.isnan(value) else f"{value:.10g}"
        elif callable(value) or (hasattr(value, "shape") and not np.isscalar(value)):
            name = getattr(value, "__name__", type(value).__name__)
            namesakes = objects.setdefault(name, [])
            if id(value) not in namesakes:
                namesakes.append(id(value))
            if place := namesakes.index(id(value)):
                name += f" ({place + 1})"
        else:
            name = str(value)
        names.append(name)
    return names


def _label(setting: Mapping[Any, str], by: list[str]) -> str:
    return ", ".join(setting[key] if key == "name" else f"{key}={setting[key]}" for key in by)
