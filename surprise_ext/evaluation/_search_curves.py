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
MOST_CURVES_OF_MEASURES = 6  # with more, one measure's settings would hide the other measures
ABSENT = object()  # the value of a parameter that a setting lacks. Its name is missing.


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

    scale = "numbers"
    ticks: tuple[str, ...] = ()
    is_placed = names[over].notna()
    if _are_numbers(parameters[over]):
        places = pd.Series(parameters[over])[is_placed].astype(float)
    else:
        codes, distinct = pd.factorize(names[over])
        scale, ticks, places = "names", tuple(distinct), pd.Series(codes)[is_placed]
    # A setting that lacks the parameter stands at every place, which makes a level line.
    every_place = list(places.unique())
    places = pd.Series([places.get(row, every_place) for row in frame.index]).explode()
    frame = frame.loc[places.index].reset_index(drop=True)
    names = names.loc[places.index].reset_index(drop=True)

    if by is None:
        by = _usual_curves(names[others])
    elif by != []:
        by = [_find("by", key, names.drop(columns=over)) for key in several("by", by)]
    rows = frame.assign(
        place=places.tolist(),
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
            rest = [key for key in others if names.loc[own.index, key].nunique() > 1]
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
        path[-1] if uses[path[-1]] == 1 else ".".join(path): [
            setting.get(path, ABSENT) for setting in settings
        ]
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
        return n_values > 1 and _are_numbers(parameters[key]), n_values

    return max(parameters, key=fitness)


def _usual_curves(settings: pd.DataFrame) -> list[str]:
    """Return the parameters that get curves unasked: all, if their distinct settings are few and
    each has the two points of a line. Otherwise each measure gets one."""
    if settings.columns.empty:
        return []
    has_measures = "name" in settings
    n_points = settings.fillna("").value_counts()
    most = MOST_CURVES_OF_MEASURES if has_measures else MOST_CURVES
    if len(n_points) <= most and n_points.min() > 1:
        return list(settings.columns)
    return ["name"] if has_measures else []


def _are_numbers(values: list[Any]) -> bool:
    return all(_is_number(value) for value in values if value is not ABSENT)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _names_of(values: list[Any]) -> list[str | None]:
    """Return each value as text. Different objects of one name, such as frames, are numbered."""
    objects: dict[str, list[int]] = {}
    names: list[str | None] = []
    for value in values:
        if value is ABSENT:
            names.append(None)
            continue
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


def _label(setting: Mapping[Any, Any], by: list[str]) -> str:
    words = []
    for key in by:
        if not pd.isna(setting[key]):
            words.append(setting[key] if key == "name" else f"{key}={setting[key]}")
        elif "name" not in by:  # nothing else says which settings these are
            words.append(f"no {key}")
    return ", ".join(words)
