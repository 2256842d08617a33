"""The algorithms and splitters that the flags ask for."""

import contextlib
import io
import runpy
from argparse import Namespace
from collections.abc import Iterable
from typing import Any, cast

from .. import knns
from .._core import checks
from .._data.dataset import rows_of
from .._data.dates import UnreadableTimes
from .._data.feedback import AUTO
from .._judging.plan import LAST, RANDOM, TIME, Plan, Split
from .._measures.options import known_name
from ..auto import KNNAuto
from ..blend import KNNBlend
from ..model_selection._folds import splitter_of
from ..model_selection.split import TimeSplit
from ..ridge import KNNRidge
from ..ridge._findings import Findings
from ._inputs import formula_file, read_features
from ._output import stage

SELF_TUNING = {cls.__name__: cls for cls in (KNNAuto, KNNBlend, KNNRidge)}
ALGOS = [*knns.__all__, *SELF_TUNING]


def measure_named(name: str) -> tuple[str, Any]:
    """Its label, and what `sim_options` takes as the name."""
    if name.lower().endswith(".py"):
        raise ValueError(f"{name!r} names no formula. Give {name}:name.")
    if (path := formula_file(name)) is None:
        return known_name(name), known_name(name)
    label = name.rpartition(":")[2]
    try:
        found = runpy.run_path(path)
    except Exception as error:
        raise ValueError(f"{path} cannot be run: {type(error).__name__}: {error}") from None
    if not callable(found.get(label)):
        raise ValueError(
            f"{path} has no formula {label!r}.{checks.did_you_mean(label, found)} Define it there "
            "with @surprise_ext.formula."
        )
    return label, found[label]


def knn(algo: str, measure: Any, k: int, features: Any, **sim_options: Any) -> Any:
    if not isinstance(measure, str):
        sim_options.pop("storage", None)  # a plain function has no choice
    elif measure == "features":
        if features is None:
            raise ValueError("The measure features needs a file of them. Give --features.")
        sim_options["features"] = features
    return getattr(knns, algo)(k, sim_options={"name": measure, **sim_options}, verbose=False)


def refuse_unused_features(args: Namespace, algos: Iterable[Any]) -> None:
    if args.features and not any(
        isinstance(algo, KNNRidge) or "features" in algo.sim_options for algo in algos
    ):
        raise ValueError(
            "--features is for KNNRidge and for the measure features. Ask for one of them, or "
            "leave it out."
        )


def self_tuning(name: str, args: Namespace, **settings: Any) -> Any:
    """Return the model. `settings` are for KNNRidge, which is tuned by a split that was named."""
    seed, split = getattr(args, "seed", 0), named_split(args)
    if SELF_TUNING[name] is not KNNRidge:
        threshold = settings.get("threshold", AUTO)
        return SELF_TUNING[name](random_state=seed, threshold=threshold, verbose=False)
    cv = TimeSplit(args.period) if getattr(args, "period", None) else split
    return KNNRidge(args.k or 100, cv=cv, random_state=seed, verbose=False, **settings)


def named_split(args: Namespace) -> str | None:
    """Return the split of --split or --period, if either was given."""
    split, period = getattr(args, "split", None), getattr(args, "period", None)
    if period and split not in (None, "time"):
        raise ValueError(f"--period splits by time. Leave out --split {split}.")
    return "time" if period else split


def splitter(args: Namespace, data: Any, plan: Plan, n_folds: int | None = None) -> Any:
    """Return the splitter of --split or --period, or else that of the plan."""
    rows, kind = rows_of(data), named_split(args)
    try:
        if kind not in (None, RANDOM):
            rows.times_for("--period" if args.period else f"--split {kind}")
        split = cast(Split, plan.for_data(rows).split) if kind is None else Split.named(kind)
    except UnreadableTimes as error:
        raise ValueError(f"{error} Or do without times, by --split random.") from None
    if split.kind == LAST and (n_folds or 1) > 1:
        raise ValueError("--split last makes one split. Leave out --folds, or give --split random.")
    if args.period:
        return TimeSplit(args.period, n_folds or 1)
    if kind == TIME:
        return TimeSplit(min(split.size, 1 / (1 + (n_folds or 1))), n_folds or 1)
    return splitter_of(split, args.seed, n_folds)


def fitted(algo: Any, data: Any, findings: Findings | None = None) -> Any:
    """Fit with progress bars, but without the lines that `verbose` prints on stdout.

    `findings` are those of a KNNRidge's copy on a part of the data.
    """
    algo.verbose = True
    with stage("the fit"), contextlib.redirect_stdout(io.StringIO()):
        return algo.fit(data) if findings is None else algo._fit_with_findings_(data, findings)


def list_model(args: Namespace, storage: str = "on_demand", **settings: Any) -> Any:
    """Return the unfitted model that --algo, --measure, -k and --features ask for."""
    algo, features = args.algo or args.usual_algo, read_features(args)
    if algo not in SELF_TUNING:
        measure = measure_named(args.measure or "jaccard")[1]
        model = knn(
            algo, measure, args.k or 40, features, user_based=args.user_based, storage=storage
        )
        model.threshold = settings.get("threshold", AUTO)
    elif args.measure or args.user_based or (args.k and algo != "KNNRidge"):
        raise ValueError(
            f"{algo} picks its own settings. Leave out --measure, --user-based and -k, or give "
            "another --algo, such as KNNWithMeans."
        )
    else:
        model = self_tuning(algo, args, features=features, **settings)
    refuse_unused_features(args, [model])
    return model
