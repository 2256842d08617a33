"""Whether one algorithm is better than another by more than chance."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from .._core import checks
from .._core.lazy import pd

KEYS = ["dataset", "algorithm", "k", "fold", "user", "train_ratings", "best_params"]
KEYS += ["sparsity", "ranked_by", "test_to_train"]
USUAL_TEST_TO_TRAIN = 0.25  # of an 80/20 split, as `sweep` makes


def paired_test(frame: pd.DataFrame, metric: str, against: Hashable) -> pd.DataFrame:
    """Test whether each other algorithm differs from one by more than chance: a paired t-test.

    Args:
        frame: The rows of `compare` or `study` with `by="user"`. A user counts once, by the plain
            mean of their folds' rows. With a column k, like is compared with like, and with a
            column dataset, each data set has its own tests. With their rows `by="fold"`, folds are
            paired; and with the rows of `sweep`, seeds are paired at each sparsity. Splits of one
            data set share most of their ratings, so these tests have Nadeau and Bengio's
            correction.
        metric: A column, such as "rmse" or "top_ndcg".
        against: The label of the algorithm to compare with.

    Returns:
        The columns algorithm; difference (the mean of its value minus that of `against`); low and
            high (its 95% interval); and p_value, with Holm's correction for the number of rows.

    Raises:
        ValueError: If the rows are of another kind, one occurs twice, or `against` is not among
            them.

    >>> from surprise_ext import BaselineOnly
    >>> from surprise_ext.evaluation import compare, paired_test
    >>> algos = {"jaccard": model, "baseline": BaselineOnly()}
    >>> rows = compare(algos, ratings, cv=3, random_state=0, by="user")
    >>> paired_test(rows, "rmse", against="baseline")[["algorithm", "difference"]].round(2)
      algorithm  difference
    0   jaccard        0.18
    """
    columns = set(frame.columns) if isinstance(frame, pd.DataFrame) else set()
    unit = "user" if "user" in columns else "fold"
    is_by_split = bool(columns & {"fold", "seed"}) and not columns & {"item", "train_ratings"}
    if not ("algorithm" in columns and (unit == "user" or is_by_split)):
        raise ValueError(
            "paired_test needs a row for each user, fold or seed. Give it the rows of compare or "
            "study with by='user' or by='fold', or those of sweep."
        )
    tables = []
    for keys, rows in parts_of(frame):
        table = paired_over(unit, rows, metric, against)
        labels = {name: [key] * len(table) for name, key in keys.items()}
        tables.append(table.assign(**labels)[[*keys, *table.columns]])
    tests = pd.concat(tables, ignore_index=True)
    tests.attrs = {  # for `plot_differences`
        "metric": metric,
        "against": str(against),
        "unit": unit,
        "is_by_k": has_several_ks(frame, against),
    }
    return tests


def has_several_ks(frame: pd.DataFrame, algorithm: Hashable) -> bool:
    return "k" in frame and frame.loc[frame["algorithm"].isin([algorithm]), "k"].nunique() > 1


def parts_of(frame: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield the rows of each data set and sparsity, after those keys. A seed counts as a fold."""
    frame = frame if "fold" in frame else frame.rename(columns={"seed": "fold"})
    groups = [name for name in ("dataset", "sparsity") if name in frame]
    keys = [*groups, *(name for name in ("algorithm", "k", "fold", "user") if name in frame)]
    if "fold" in keys and (is_repeated := frame.duplicated(keys)).any():
        row = frame[keys][is_repeated].iloc[0].to_dict()
        raise ValueError(
            f"The row {checks.shown(row)} occurs twice. If the rows are from several data sets, "
            "tell them apart by a column named dataset, as study does."
        )
    for values, rows in frame.groupby(groups, sort=False) if groups else [((), frame)]:
        yield dict(zip(groups, values, strict=True)), rows


def paired_over(unit: str, frame: pd.DataFrame, metric: str, against: Hashable) -> pd.DataFrame:
    """Return the table of `paired_test` for one data set, with pairs by "user" or by "fold"."""
    metric = checks.choice("metric", metric, [str(name) for name in frame if name not in KEYS])
    overlap = 0.0
    if unit == "fold":
        if frame["fold"].nunique() < 2:
            raise ValueError(
                "One fold or seed cannot tell a difference from chance. Give rows with by='user', "
                "or more folds or seeds."
            )
        overlap = frame["test_to_train"].mean() if "test_to_train" in frame else USUAL_TEST_TO_TRAIN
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
        {"algorithm": label, "k": k or base_k or math.nan, **_t_test(values, base_values, overlap)}
        for label, by_k in means.items()
        for k, values in by_k.items()
        for base_k, base_values in base.items()
        if k == base_k or not (k and base_k) or len(base) == 1
    )
    table["p_value"] = _holm(table["p_value"])
    return table if "k" in frame else table.drop(columns="k")


def _t_test(values: pd.Series, base: pd.Series, overlap: float) -> dict[str, float]:
    """Return the mean difference, its 95% interval and the p-value.

    The mean's variance is (1 / n + overlap) times that of the differences. For folds, Nadeau and
    Bengio (2003) take the size of the testset over that of the trainset as the overlap.
    """
    from scipy.stats import t

    values, base = values.align(base, join="inner")
    gaps = values - base
    mean, margin, p_value = gaps.mean(), math.nan, math.nan
    if len(gaps) > 1 and np.ptp(gaps.to_numpy()) <= 1e-12 * abs(mean):  # no spread to divide by
        margin, p_value = 0, float(mean == 0)
    elif len(gaps) > 1:
        error, freedom = gaps.std() * math.sqrt(1 / len(gaps) + overlap), len(gaps) - 1
        margin, p_value = t.ppf(0.975, freedom) * error, 2 * t.sf(abs(mean) / error, freedom)
    return {"difference": mean, "low": mean - margin, "high": mean + margin, "p_value": p_value}


def _holm(p_values: pd.Series) -> pd.Series:
    ordered = p_values.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)
