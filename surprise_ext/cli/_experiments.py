"""The commands that score algorithms: compare, sparsity and measures."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import evaluation
from .._core import checks
from .._core.parallel import Processes
from .._data.dataset import ratings_of
from .._judging.references import references_for
from .._measures.built_in import MEASURES
from ..evaluation._comparison import Wanted, compared
from . import _models as models
from ._inputs import describe, input_files, read_data
from ._output import check_destination, note, save, show, write_whole

FOR_RATINGS = [
    *("msd", "cosine", "pearson", "pearson_baseline", "ratio_sparse", "adjusted_cosine"),
    *("jaccard", "variance_weighted_pearson", "KNNAuto", "KNNBlend"),
]
FOR_ONE_CLASS = ["jaccard", "binary_cosine", "rp3beta"]
# The five measures that Feng et al. compare, each with the k that they found best.
PAPER_KS = {"ratio_sparse": 20, "pearson": 20, "jaccard": 10, "cjacmd": 50, "tmj": 20}
ONE_CLASS = "None"  # as --threshold


def compare(args: Namespace) -> None:
    args.split = args.split or ("time" if args.period else "random")
    given = _algorithms(args, args.measures or [], {})
    if args.plot and not args.ks:
        raise ValueError("--plot draws curves over k. Give --ks too, such as --ks 10,20,40.")
    cv, draw = models.splitter(args, args.split, args.folds), _plotter(args)
    check_destination(args.output, *input_files(args))
    data = read_data(args, merge_now=args.split == "random")
    threshold, top_threshold, remark = _thresholds(args, data)
    if not args.measures or "all" in args.measures:
        usual = FOR_ONE_CLASS if threshold is None else FOR_RATINGS
        usual = [name for name in usual if name in models.SELF_TUNING or not args.measures]
        usual += ["KNNRidge"] * bool(threshold is None or args.top_n)
        if args.algo not in models.SELF_TUNING:
            given |= _algorithms(args, usual, {})
    lists_only = threshold is None or list(given) == ["KNNRidge"]
    metric = args.metric or ("top_ndcg" if lists_only else "rmse")
    top_n = args.top_n or (
        10 if metric.startswith("top_") or "KNNRidge" in given or args.include_seen else None
    )
    references = references_for(ratings_of(data), args.include_seen) if top_n else {}
    against = args.against and _label(args.against, [*given, *references])

    wanted = Wanted(10, threshold, 0, top_n, top_threshold, args.include_seen)
    views, processes = (
        ["fold", "user"] if against else ["fold"],
        Processes(args.jobs, "Comparing", True, log=True),
    )
    done = compared(given, data, cv, wanted, args.ks, views, processes)
    table = done.table(None)
    if args.ks:
        table["k"] = table["k"].astype("Int64")
    describe(args, data)
    if remark:
        note(remark)
    folds = f"mean of {cv.get_n_folds()} folds" if cv.get_n_folds() > 1 else f"--split {args.split}"
    note(f"{_setting(args)}, {folds}" + f"; lists of {top_n}" * bool(top_n))
    hidden = [name for name in table.columns if name.endswith("_std")]
    hidden += [name for name in table.columns if lists_only and table[name].isna().all()]
    shown = [table.drop(columns=hidden)]
    if against:
        tests = evaluation.paired_test(done.table("user"), metric, against)
        note(f"Below: {metric} less that of {against}, by a paired t-test over users")
        shown.append(tests.astype({"k": "Int64"}) if args.ks else tests)
        table = table.merge(shown[1], "left", on=["algorithm", "k"] if args.ks else "algorithm")
    _deliver(args, table, table.drop(columns=hidden), shown, lambda: draw(done.table(None), metric))


def sparsity(args: Namespace) -> None:
    usual = [] if args.algo in models.SELF_TUNING else list(PAPER_KS)
    algos, draw = _algorithms(args, args.measures or usual, PAPER_KS), _plotter(args)
    check_destination(args.output, *input_files(args))
    data = read_data(args)
    lists_only = ratings_of(data).all_equal or args.events or list(algos) == ["KNNRidge"]
    metric = args.metric or ("top_ndcg" if lists_only else "mae")
    if lists_only and not metric.startswith("top_"):
        raise ValueError(
            f"Only lists can be judged here, so there is no {metric}. Give --metric top_ndcg."
        )
    runs = evaluation.sweep(
        *(algos, data, args.sparsities),
        seeds=args.seeds,
        n_jobs=args.jobs,
        verbose=True,
        top_n=10 if metric.startswith("top_") else None,
        top_threshold=None if args.events else _places_on_scale(data)[1],
    )
    describe(args, data)
    note(f"{metric.upper()} of {_setting(args)}, mean of {args.seeds} seed(s)")
    means = runs.pivot_table(metric, "sparsity", "algorithm", sort=False)
    means = means.rename(index=lambda level: f"{100 * level:g}%").reset_index()
    _deliver(args, runs, means, [means], lambda: draw(runs, metric))


def measures(args: Namespace) -> None:
    check_destination(args.output)
    rows = [(name, m.summary, ", ".join(m.options), m.source) for name, m in MEASURES.items()]
    note("Every measure also takes user_based, min_support, shrinkage, significance and storage.")
    table = pd.DataFrame(rows, columns=["measure", "summary", "options", "source"])
    _deliver(args, table, table, [table], lambda: None)


def _deliver(
    args: Namespace,
    table: pd.DataFrame,
    summary: pd.DataFrame,
    shown: list[pd.DataFrame],
    plot: Callable[[], None],
) -> None:
    """The results are printed even if a file fails, and saved even if the printing does."""
    try:
        if args.output:
            save(table, args.output, summary)
        plot()
    finally:
        for at, frame in enumerate(shown):
            print(end="\n" * (at > 0))
            show(frame)


def _plotter(args: Namespace) -> Callable[[pd.DataFrame, str], None]:
    """Checks --plot now, and gives the function that draws it later."""
    if not args.plot:
        return lambda frame, metric: None
    check_destination(args.plot, args.output, *input_files(args))
    figure = checks.import_extra("matplotlib.figure", "plot").Figure((7, 4.2), layout="constrained")
    formats = [f".{name}" for name in figure.canvas.get_supported_filetypes()]
    checks.choice("The ending of --plot", Path(args.plot).suffix.lower(), formats)

    def draw(frame: pd.DataFrame, metric: str) -> None:
        evaluation.plot_sweep(frame, metric, figure.subplots())
        write_whole(args.plot, lambda draft: figure.savefig(draft, dpi=150))

    return draw


def _algorithms(args: Namespace, given: list[str], ks: dict[str, int]) -> dict[Any, Any]:
    names = [one for name in given for one in (MEASURES if name == "all" else [name])]
    tuned = {key.lower(): name for name in models.SELF_TUNING for key in (name, name[3:])}
    algos = {}
    for name in [*names, *[args.algo] * (args.algo in models.SELF_TUNING)]:
        if own := tuned.get(name.lower()):
            algos[own] = models.self_tuning(own, args, getattr(args, "split", None))
        else:
            label, measure = models.measure_named(name)
            k, user_based = args.k or ks.get(name, 40), not args.item_based
            label = name if label in algos or label in MEASURES else label
            algos[label] = models.knn(_knn_class(args), measure, k, user_based=user_based)
    return algos


def _knn_class(args: Namespace) -> str:
    return args.usual_algo if args.algo in models.SELF_TUNING else args.algo


def _setting(args: Namespace) -> str:
    if args.algo in models.SELF_TUNING and not args.measures:
        return args.algo
    return f"{_knn_class(args)}, {'item' if args.item_based else 'user'}-based"


def _label(wanted: str, labels: list[str]) -> str:
    names = wanted.lower(), wanted.lower().rpartition(":")[2]
    found = [label for name in names for label in labels if label.lower() == name]
    label = checks.choice("--against", found[0] if found else wanted, labels)
    if len(labels) < 2:
        raise ValueError("--against needs a second algorithm. Give more --measures.")
    return label


def _thresholds(args: Namespace, data: Any) -> tuple[float | None, float | None, str]:
    """`compare`'s threshold and top_threshold, and a note if they need one."""
    ratings = ratings_of(data)
    low, high = ratings.extremes
    if ratings.origin.are_events:
        return None, None if args.threshold == ONE_CLASS else args.threshold, ""
    if args.threshold == ONE_CLASS or ratings.all_equal:
        return None, None, ""
    if args.threshold is not None:
        return args.threshold, args.threshold, ""
    has_long_tail = low >= 0 and high > 10 and np.median(ratings.values) <= low + (high - low) / 5
    if args.scale is None and (has_long_tail or args.duplicates == "sum"):
        remark = "These look like counts, so only lists are judged. For ratings, give --scale."
        return None, None, remark
    return *_places_on_scale(data), ""


def _places_on_scale(data: Any) -> tuple[float, float]:
    """3.5 and 4 on a five-star scale, and the same places on any other."""
    low, high = data.reader.rating_scale
    low = 1 if high == 5 and 0 <= low <= 3 else low
    return low + 0.625 * (high - low), low + 0.75 * (high - low)
