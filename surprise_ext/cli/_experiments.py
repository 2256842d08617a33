"""The commands that score algorithms: compare, sparsity and measures."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from .. import evaluation
from .._core import checks
from .._core.lazy import pd
from .._core.parallel import Processes
from .._data.dataset import ratings_of
from .._judging.plan import USUAL_TOP_N, Plan, Split
from .._judging.references import references_for
from .._measures.built_in import MEASURES
from ..classic import BaselineOnly
from ..evaluation._comparison import run_comparison
from ..evaluation._curves import panels_of_rows
from ..evaluation._plot import draw_panels
from ..model_selection._folds import folds_of
from . import _models as models
from ._inputs import describe, input_files, read_data, read_features
from ._output import (
    check_destination,
    check_table_destination,
    note,
    save,
    show,
    stage,
    write_safely,
)

FOR_RATINGS = [
    *("msd", "cosine", "pearson", "pearson_baseline", "ratio_sparse", "adjusted_cosine"),
    *("jaccard", "variance_weighted_pearson", "KNNAuto", "KNNBlend"),
]
FOR_ONE_CLASS = ["jaccard", "binary_cosine", "rp3beta"]
# The five measures that Feng et al. compare, each with the k that they found best.
PAPER_KS = {"ratio_sparse": 20, "pearson": 20, "jaccard": 10, "cjacmd": 50, "tmj": 20}


class Outcome(NamedTuple):
    """What `compare` found on one data set."""

    table: pd.DataFrame  # with the spreads and the tests
    summary: pd.DataFrame
    shown: list[pd.DataFrame]
    metric: str  # of the plot and the tests


def compare(args: Namespace) -> None:
    features = read_features(args)
    given = _algorithms(args, args.measures or [], {}, features)
    if args.plot and not args.ks:
        raise ValueError("--plot draws curves over k. Give --ks too, such as --ks 10,20,40.")
    draw = _plotter(args)
    check_table_destination(args.output, *input_files(args))
    flags = {name: Namespace(**vars(args), data=name) for name in args.datasets or [None]}
    datasets = {name: read_data(flags[name]) for name in flags}
    outcomes = [_outcome(flags[name], datasets[name], given, features) for name in flags]

    def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        if len(tables) == 1:
            return tables[0]
        table = pd.concat(tables, keys=list(flags), names=["dataset", None])
        return table.reset_index("dataset").reset_index(drop=True)

    tables, summaries, shown, metrics = zip(*outcomes, strict=True)
    printed = [joined(parts) for parts in zip(*shown, strict=True)]
    if len(tables) > 1:
        titled = [table.assign(dataset=name) for name, table in zip(flags, tables, strict=True)]
    else:
        titled = list(tables)
    _deliver(args, joined(tables), joined(summaries), printed, lambda: draw(titled, metrics))


def _outcome(args: Namespace, data: Any, given: dict[Any, Any], features: Any) -> Outcome:
    """Compare the given algorithms, or those that suit this data set."""
    folds = folds_of(models.splitter(args, data, Plan(), args.folds), data)
    first, n_folds = folds.first, folds.number or 1
    top_n = args.top_n or (USUAL_TOP_N if (args.metric or "").startswith("top_") else None)
    plan = Plan(args.threshold, args.include_seen, top_n, cutoff=10).resolved(first.train)
    if (not args.measures or "all" in args.measures) and args.algo not in models.SELF_TUNING:
        usual = FOR_RATINGS if plan.judges_estimates else FOR_ONE_CLASS
        usual = [name for name in usual if name in models.SELF_TUNING or not args.measures]
        if args.top_n or not plan.judges_estimates:
            usual.append("KNNRidge")
        given = given | _algorithms(args, usual, {}, features)
    models.refuse_unused_features(args, given.values())
    plan = plan.resolved(first.train, given.values())
    lists_only = _judges_only_lists(plan, given)
    metric = args.metric or ("top_ndcg" if lists_only else "rmse")
    references = references_for(first.train, plan) if plan.top_n else {}
    against = _label(args.against, [*given, *references]) if args.against else None

    views = ["fold", "user"] if against else ["fold"]
    processes = Processes(args.jobs, "Comparing", True, log=True)
    with stage("the comparison"):
        comparison = run_comparison(given, folds, plan, args.ks, views, processes, None, args.seed)
    table = comparison.table(None)
    if args.ks:
        table["k"] = table["k"].astype("Int64")
    describe(args, data)
    if plan.threshold is None and args.threshold is not None and not first.is_one_class:
        note("These look like counts, so only lists are judged. For ratings, give --scale.")
    kind, _ = cast(Split, first.train.schema.split)
    method = f"mean of {n_folds} folds" if n_folds > 1 else f"--split {kind}"
    if plan.top_n:
        n_judged = len(first.relevant(plan.threshold, plan.include_seen).users)
        method += f"; lists of {plan.top_n}, for {n_judged:,} users"
    note(f"{_setting(args)}, {method}")
    hidden = [name for name in table.columns if name.endswith("_std")]
    hidden += [name for name in table.columns if lists_only and table[name].isna().all()]
    shown = [table.drop(columns=hidden)]
    if against:
        tests = evaluation.paired_test(comparison.table("user"), metric, against)
        note(f"Below: {metric} minus that of {against}, by a paired t-test over users")
        shown.append(tests.astype({"k": "Int64"}) if args.ks else tests)
        table = table.merge(shown[1], "left", on=["algorithm", "k"] if args.ks else "algorithm")
    return Outcome(table, table.drop(columns=hidden), shown, metric)


def _judges_only_lists(plan: Plan, algos: dict[Any, Any]) -> bool:
    return not plan.judges_estimates or list(algos) == ["KNNRidge"]


def sparsity(args: Namespace) -> None:
    usual = [] if args.algo in models.SELF_TUNING else list(PAPER_KS)
    algos = _algorithms(args, args.measures or usual, PAPER_KS, read_features(args))
    models.refuse_unused_features(args, algos.values())
    draw = _plotter(args)
    check_table_destination(args.output, *input_files(args))
    data = read_data(args)
    plan = Plan().resolved(ratings_of(data))
    lists_only = _judges_only_lists(plan, algos)
    metric = args.metric or ("top_ndcg" if lists_only else "mae")
    if lists_only and not metric.startswith("top_"):
        raise ValueError(
            f"Only lists can be judged here, so there is no {metric}. Give --metric top_ndcg."
        )
    if usual and not (args.measures or lists_only):
        algos["baseline"] = BaselineOnly()
    runs = evaluation.sweep(
        algos,
        data,
        args.sparsities,
        seeds=args.seeds,
        n_jobs=args.jobs,
        verbose=True,
        top_n=USUAL_TOP_N if metric.startswith("top_") else None,
    )
    describe(args, data)
    note(f"{metric.upper()} of {_setting(args)}, mean of {args.seeds} seed(s)")
    means = runs.pivot_table(metric, "sparsity", "algorithm", sort=False)
    means = means.rename(index=lambda level: f"{100 * level:g}%").reset_index()
    _deliver(args, runs, means, [means], lambda: draw([runs], [metric]))


def measures(args: Namespace) -> None:
    check_table_destination(args.output)
    rows = [(name, m.summary, ", ".join(m.options), m.source) for name, m in MEASURES.items()]
    note("Every measure also takes user_based, min_support, shrinkage, significance and storage.")
    note(
        "The measure features compares what --features says of the items or users, and no ratings."
    )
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
        for place, frame in enumerate(shown):
            print(end="\n" if place else "")
            show(frame)


def _plotter(args: Namespace) -> Callable[[Sequence[pd.DataFrame], Sequence[str]], None]:
    """Check --plot now, and return the function that draws each table by its own metric."""
    if not args.plot:
        return lambda tables, metrics: None
    check_destination(args.plot, args.output, *input_files(args))
    new_figure = checks.import_extra("matplotlib.figure", "plot").Figure  # it needs no display
    formats = [f".{name}" for name in new_figure().canvas.get_supported_filetypes()]
    checks.choice("The ending of --plot", Path(args.plot).suffix.lower(), formats)

    def draw(tables: Sequence[pd.DataFrame], metrics: Sequence[str]) -> None:
        panels = []
        for table, metric in zip(tables, metrics, strict=True):
            panels += panels_of_rows(table, metric, over=None)
        figure: Any = draw_panels(panels, new_figure=new_figure)[0].figure
        write_safely(args.plot, lambda draft: figure.savefig(draft, dpi=300))

    return draw


def _algorithms(
    args: Namespace, given: list[str], ks: dict[str, int], features: Any
) -> dict[Any, Any]:
    """Return the algorithms of --measures and --algo, by label. `ks` are the measures' usual k."""
    names = [name for word in given for name in (MEASURES if word == "all" else [word])]
    tuned = {key.lower(): name for name in models.SELF_TUNING for key in (name, name[3:])}
    algos = {}
    for name in [*names, args.algo] if args.algo in models.SELF_TUNING else names:
        if own := tuned.get(name.lower()):
            include_seen = getattr(args, "include_seen", False)
            algos[own] = models.self_tuning(own, args, features=features, include_seen=include_seen)
        else:
            label, measure = models.measure_named(name)
            k, user_based = args.k or ks.get(name, 40), not args.item_based
            label = name if label in algos or label in MEASURES else label
            algos[label] = models.knn(_knn_class(args), measure, k, features, user_based=user_based)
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
