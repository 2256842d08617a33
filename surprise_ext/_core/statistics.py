"""Statistics of rows with Surprise's bits: means, deviations, histograms and baselines."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import checks
from .biases import refit_biases, sgd_epoch
from .rows import Rows

ROUND_OFF = 4 * float(np.finfo(np.float64).eps)


def means(rows: Rows) -> np.ndarray:
    """Return each row's `np.mean`, to the bit; 0 for an empty row."""
    return rows.sums(rows.values) / np.maximum(rows.counts, 1)


def sds(rows: Rows, row_means: np.ndarray) -> np.ndarray:
    """Return each row's `np.std`, to the bit, given its `np.mean`."""
    return np.sqrt(means(rows.with_values((rows.values - rows.spread(row_means)) ** 2)))


def exact_means(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """Return the mean of each group. One that is a member of its group but for round-off becomes
    that
    member, so that subtracting it gives exactly 0.
    """
    counts = np.maximum(np.bincount(groups, minlength=n_groups), 1)
    result = np.bincount(groups, values, n_groups) / counts
    tolerance = ROUND_OFF * np.bincount(groups, np.abs(values), n_groups)
    close = np.abs(values - result[groups]) <= tolerance[groups]
    result[groups[close]] = values[close]
    return result


def histograms(rows: Rows, codes: np.ndarray, n_levels: int) -> Rows:
    """Return how often each row holds each level, in ascending order. `codes` gives each
    entry's."""
    ordered = Rows(rows.indptr, codes, rows.values, n_levels).sorted()
    starts = ordered.run_starts()
    return ordered.where(starts).with_values(np.diff(np.flatnonzero(starts), append=len(codes)))


BSL_DEFAULTS: dict[str, dict[str, float]] = {
    "als": {"n_epochs": 10, "reg_u": 15, "reg_i": 10},
    "sgd": {"n_epochs": 20, "reg": 0.02, "learning_rate": 0.005},
}
BSL_KEYS = ["method", *{**BSL_DEFAULTS["als"], **BSL_DEFAULTS["sgd"]}]


def parse_bsl_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the method and all of its settings, checked."""
    given = {key: value for key, value in given.items() if value is not None}
    method = checks.choice("bsl_options method", given.get("method", "als"), BSL_DEFAULTS)
    settings = {
        key: checks.number(key, given.get(key, default))
        for key, default in BSL_DEFAULTS[method].items()
    }
    n_epochs = checks.whole_number("n_epochs", settings["n_epochs"], 0)
    return {"method": method, **settings, "n_epochs": n_epochs}


def fit_biases(
    ur: Rows, ir: Rows, mean: float, settings: Mapping[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the users' and the items' biases."""
    bu, bi = np.zeros(ur.n_rows), np.zeros(ir.n_rows)
    for _ in range(settings["n_epochs"]):
        if settings["method"] == "als":
            bi = refit_biases(ir, mean, bu, settings["reg_i"])
            bu = refit_biases(ur, mean, bi, settings["reg_u"])
        else:
            sgd_epoch(ur, mean, bu, bi, settings["learning_rate"], settings["reg"])
    largest_rating = max(1, ur.values.max(initial=0), -ur.values.min(initial=0))
    if checks.has_diverged([bu, bi], limit=1e6 * largest_rating):
        raise checks.DivergedError(
            f"The baselines diverged with learning_rate={settings['learning_rate']} and "
            f"reg={settings['reg']}. Lower them, or use the method 'als'."
        )
    return bu, bi


def new_biases(rows: Rows, mean: float, bi: Any, bsl_options: Mapping[str, Any]) -> np.ndarray:
    """Return new users' biases by one ALS step, whichever method gave the items' biases."""
    reg_u = parse_bsl_options({"reg_u": bsl_options.get("reg_u")})["reg_u"]
    return refit_biases(rows, mean, np.ascontiguousarray(bi, np.float64), reg_u)
