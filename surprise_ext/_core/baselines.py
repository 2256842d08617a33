"""Surprise's baselines, computed from arrays, with the same bits."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import checks
from .biases import descend, refit_biases
from .rows import Rows

DEFAULTS: dict[str, dict[str, float]] = {
    "als": {"n_epochs": 10, "reg_u": 15, "reg_i": 10},
    "sgd": {"n_epochs": 20, "reg": 0.02, "learning_rate": 0.005},
}
KEYS = ["method", *{**DEFAULTS["als"], **DEFAULTS["sgd"]}]


def parse_bsl_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The method and all of its settings, checked."""
    given = {key: value for key, value in given.items() if value is not None}
    method = checks.choice("bsl_options method", given.get("method", "als"), DEFAULTS)
    settings = {
        key: checks.number(key, given.get(key, default))
        for key, default in DEFAULTS[method].items()
    }
    n_epochs = checks.whole_number("n_epochs", settings["n_epochs"], 0)
    return {"method": method, **settings, "n_epochs": n_epochs}


def fit_biases(
    ur: Rows, ir: Rows, mean: float, settings: Mapping[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """The users' and the items' biases."""
    bu, bi = np.zeros(ur.n_rows), np.zeros(ir.n_rows)
    for _ in range(settings["n_epochs"]):
        if settings["method"] == "als":
            bi = refit_biases(ir, mean, bu, settings["reg_i"])
            bu = refit_biases(ur, mean, bi, settings["reg_u"])
        else:
            descend(ur, mean, bu, bi, settings["learning_rate"], settings["reg"])
    if not math.isfinite(max(np.abs(bu).max(), np.abs(bi).max())):
        raise ValueError(
            f"The baselines diverged with learning_rate={settings['learning_rate']} and "
            f"reg={settings['reg']}. Lower them, or use the method 'als'."
        )
    return bu, bi


def new_bias(row: Rows, mean: float, bi: np.ndarray, bsl_options: Mapping[str, Any]) -> float:
    """A new user's bias: the ALS step for one row, whichever method gave the items' biases."""
    reg_u = parse_bsl_options({"reg_u": bsl_options.get("reg_u")})["reg_u"]
    return refit_biases(row, mean, np.ascontiguousarray(bi, np.float64), reg_u)[0]
