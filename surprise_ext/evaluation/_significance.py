"""Whether one algorithm is better than another by more than chance."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import pd

KEYS = ["dataset", "algorithm", "k", "fold", "user", "train_ratings", "best_params"]


def paired_test(frame: pd.DataFrame, metric: str, against: Hashable) -> pd.DataFrame:
    """Test whether each other algorithm differs from one by more than chance: a paired t-test.

    Args:
        frame: The rows of `compare` or `study` with `by="user"`. A user counts once, by the plain
            mean of their folds' rows. With a column k, like is compared with like, and with a
            column dataset, each data set has its own tests.
        metric: A column, such as "rmse" or "top_ndcg".
        against: The label of the algorithm to compare with.

    Returns:
        The columns algorithm; difference (the mean of its value less that of `against`); low and
            high (its 95% interval); and p_value, with Holm's correction for the number of rows.

    Raises:
        ValueError: If the rows are not by user, one occurs twice, or `against` is not among them.

    >>> from surprise_ext import BaselineOnly
    >>> from surprise_ext.evaluation import compare, paired_test
    >>> algos = {"jaccard": model, "baseline": BaselineOnly()}
    >>> rows = compare(algos, ratings, cv=3, random_state=0, by="user")
    >>> paired_test(rows, "rmse", against="baseline")[["algorithm", "difference"]].round(2)
      algorithm  difference
    0   jaccard        0.18
    """
    if not (isinstance(frame, pd.DataFrame) and {"algorithm", "user"} <= set(frame.columns)):
        raise ValueError("paired_test needs a row for each user. Give it compare(..., by='user').")
    if "dataset" not in frame:
        return paired_over("user", frame, metric, against)
    tests = {
        name: paired_over("user", rows, metric, against)
        for name, rows in frame.groupby("dataset", sort=False)
    }
    tables = (
        table.assign(dataset=[name] * len(table))[["dataset", *table.columns]]
        for name, table in tests.items()
    )
    return pd.concat(tables, ignore_index=True)


def refuse_repeated_rows(frame: pd.DataFrame) -> None:
    keys = [name for name in KEYS[:5] if name in frame]
    if "fold" in keys and (is_repeated := frame.duplicated(keys)).any():
        row = frame[keys][is_repeated].iloc[0].to_dict()
        raise ValueError(
            f"The row {checks.shown(row)} occurs twice. If the rows are from several data sets, "
            "tell them apart by a column named dataset, as study does."
        )


def paired_over(unit: str, frame: pd.DataFrame, metric: str, against: Hashable) -> pd.DataFrame:
    """Return the table of `paired_test` for one data set, with pairs by "user" or by "fold"."""
    metric = checks.choice("metric", metric, [str(name) for name in frame if name not in KEYS])
    refuse_repeated_rows(frame)
    ks = frame["k"].fillna(0) if "k" in frame else pd.Series(0, frame.index)  # 0 for none
    codes, distinct = pd.factorize(frame["algorithm"])
    labels: Any = distinct.tolist()
    means: dict[Any, dict[Any, pd.Series]] = {label: {} for label in labels}
    for (code, k), rows in frame.groupby([codes, ks.to_numpy()], sort=False):
        means[labels[code]][k] = rows.groupby(unit, sort=False)[metric].mean().dropna()
    if against not in means or len(means) < 2:
        raise ValueError(
            f"against={checks.shown(against)} is not valid: give one of at least two algorithms. "
            f"The frame has {checks.shown(labels)}."
        )
    base = means.pop(against)
    if all(values.empty for values in base.values()):
        raise ValueError(f"{checks.shown(against)} has no {metric}. Give a metric that it has.")

    table = pd.DataFrame(
        {"algorithm": label, "k": k or base_k or math.nan, **_t_test(values, base_values)}
        for label, by_k in means.items()
        for k, values in by_k.items()
        for base_k, base_values in base.items()
        if k == base_k or not (k and base_k) or len(base) == 1
    )
    table["p_value"] = _holm(table["p_value"])
    return table if "k" in frame else table.drop(columns="k")


def _t_test(values: pd.Series, base: pd.Series) -> dict[str, float]:
    """Return the mean difference, its 95% interval and the p-value."""
    from scipy.stats import ttest_rel

    values, base = values.align(base, join="inner")
    gaps = values - base
    mean, low, high, p_value = gaps.mean(), math.nan, math.nan, math.nan
    if len(gaps) > 1 and np.ptp(gaps.to_numpy()) <= 1e-12 * abs(mean):  # no spread to divide by
        low, high, p_value = mean, mean, float(mean == 0)
    elif len(gaps) > 1:
        result = ttest_rel(values.to_numpy(), base.to_numpy())
        (low, high), p_value = result.confidence_interval(0.95), result.pvalue
    return {"difference": mean, "low": low, "high": high, "p_value": p_value}


def _holm(p_values: pd.Series) -> pd.Series:
    ordered = p_values.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)
