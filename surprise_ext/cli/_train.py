"""A nightly job's commands: train, with the backtest that says whether to trust it, and update."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
from surprise import dump

from .._core.lazy import pd
from .._data.dataset import ArrayDataset, rows_of
from .._data.ids import Ids, objects
from .._judging.fold import Fold
from .._judging.plan import AUTO, Plan
from .._model.knn import KNN
from ..auto import KNNAuto
from ..evaluation._backtest import Backtest, backtest
from ..knns import KNNBaseline
from ..model_selection.split import ShuffleSplit, folds_of
from ..ridge import KNNRidge
from . import _inputs as inputs
from . import _models as models
from ._output import check_destination, note, show, write_whole

SPLITS = {"random": "a random fifth", "time": "the latest fifth", "last": "each user's last item"}
SHOWN_METRICS = ["precision", "recall", "ndcg", "coverage", "map", "mrr", "hit"]

Results = dict[bool, Backtest | str]  # by `include_seen`; a text says why there is none


def train(args: Namespace) -> None:
    check_destination(args.output, *inputs.input_files(args))
    earlier = inputs.read_model(args.settings_from) if args.settings_from else None
    algo, data = _model(args, earlier), inputs.read_data(args)
    split = models.split_of(args, data)
    results: Results = {}
    plan = Plan(args.threshold, getattr(algo, "include_seen", False), args.n)
    fold = _fold(args, split, data) if args.period else None  # a period that cannot be is a mistake
    inputs.describe(args, data)

    try:
        results = backtest(type(algo).__name__, algo, fold or _fold(args, split, data), plan)
    except ValueError as error:
        note(f"The held-out quality cannot be measured. {error}")
    del fold
    try:
        if args.require_gain:
            _require_gain(results.get(plan.include_seen))
        model = models.fitted(algo, data)
        if hasattr(model, "best_params_"):
            settings = {
                key: value for key, value in model.best_params_.items() if key != "features"
            }
            note("Settings: " + ", ".join(f"{key}={value}" for key, value in settings.items()))
        save_model(model, args.output)
    finally:
        _report(results, args, f"the last {args.period}" if args.period else SPLITS[split])


def update(args: Namespace) -> None:
    check_destination(args.output, *inputs.input_files(args))  # it may be MODEL itself
    model, features = inputs.read_model(args.earlier), inputs.read_features(args)
    before, data = model._fit.ratings, None
    if args.data is None and features is None:
        raise ValueError("There is nothing to add. Give DATA, --features, or both.")
    if features is not None:
        features.index = pd.Index(objects(inputs.typed(features.index, before.items)), name="id")
    if args.data is not None:
        args.weights = args.weights or before.schema.weights
        if not (before.are_events or args.events):
            args.duplicates = args.duplicates or "last"
        more = rows_of(inputs.read_data(args, before.schema.kind))
        users, items = (
            Ids(known.kind, objects(inputs.typed(ids.raw.tolist(), known)))
            for ids, known in ((more.users, before.users), (more.items, before.items))
        )
        data = ArrayDataset(replace(more, users=users, items=items))
    model = model.updated(data, features)
    if data is not None:
        inputs.describe(args, data)
    n_users, n_items = np.subtract(model._fit.ratings.shape, before.shape)
    note(f"{n_users:,} users and {n_items:,} items are new.")
    save_model(model, args.output)


def save_model(model: Any, path: str) -> None:
    model.verbose = False
    write_whole(path, lambda draft: dump.dump(draft, algo=model))
    note(f"Wrote the model to {path}.")


def _model(args: Namespace, earlier: Any) -> Any:
    """Return the unfitted model that the flags ask for, or one with an earlier model's settings."""
    settings = {} if args.threshold == AUTO else {"threshold": args.threshold}
    if earlier is None:
        model = models.list_model(args, include_seen=args.include_seen, **settings)
    else:
        model = _like(earlier, args, settings)
    if args.include_seen and not getattr(model, "include_seen", False):
        raise ValueError(
            "--include-seen tunes a KNNRidge for repeats. Leave out --algo and --settings-from, or "
            "give the flag to recommend."
        )
    return model


def _like(earlier: Any, args: Namespace, settings: dict[str, Any]) -> Any:
    """Return an unfitted model with an earlier one's settings, and with today's features."""
    if args.algo not in (None, type(earlier).__name__) or args.measure or args.k or args.user_based:
        raise ValueError(
            "--settings-from gives the model. Leave out --algo, --measure, --user-based and -k."
        )
    features: Any = {} if (table := inputs.read_features(args)) is None else {"features": table}
    if features and "features" not in (
        earlier.best_params_ if isinstance(earlier, KNNRidge) else earlier.sim_options
    ):
        raise ValueError(
            f"{args.settings_from} was fitted without features. Leave out --features or "
            "--settings-from."
        )
    if isinstance(earlier, KNNRidge):
        return KNNRidge(**earlier.best_params_ | settings | features, verbose=False)
    if isinstance(earlier, KNN):
        cls = KNNBaseline if isinstance(earlier, KNNAuto) else type(earlier)
        same = {name: getattr(earlier, name) for name in ("k", "min_k", "damping", "bsl_options")}
        return cls(**same, sim_options=earlier.sim_options | features, verbose=False)
    raise ValueError(
        f"{args.settings_from} holds a {type(earlier).__name__}, which has no search to reuse. "
        "Leave out --settings-from, or renew that model with surprise-ext update."
    )


def _fold(args: Namespace, split: str, data: Any) -> Fold:
    by_chance = ShuffleSplit(1, models.TEST_SHARE, random_state=args.seed)
    return folds_of(by_chance if split == "random" else models.splitter(args, split), data).first


def _require_gain(result: Backtest | str | None) -> None:
    if not isinstance(result, Backtest):
        cause = "the backtest cannot be measured"
    elif rows := result.not_beaten():
        cause = f"its top_ndcg does not beat {' and '.join(rows)} by over two standard errors"
    else:
        return
    raise ValueError(
        f"No model was written, as --require-gain was given and {cause}. Check the data."
    )


def _report(results: Results, args: Namespace, held_out: str) -> None:
    """Print each backtest, and say in words if a reference row wins."""
    if results and args.settings_from:
        note("The settings come from an earlier search, which may have seen what is held out here.")
    for include_seen, result in results.items():
        which = ", of all items" if include_seen else ", of new items"
        which = which if len(results) > 1 else ""
        if isinstance(result, str):
            note(
                f"The held-out quality of the lists{which and which + ','} cannot be measured. "
                f"{result}"
            )
            continue
        print(end="\n" if include_seen else "")
        note(f"Lists of {args.n}{which}, with {held_out} held out")
        show(result.table(SHOWN_METRICS))
        sys.stdout.flush()
        if winners := [label for label, (gain, _) in result.gains().items() if gain < 0]:
            note(
                f"A reference row wins: {result.label} has a lower top_ndcg than "
                f"{' and '.join(winners)}."
            )
        elif close := result.not_beaten():
            note(f"{result.label} is no better than {' and '.join(close)} beyond chance.")
