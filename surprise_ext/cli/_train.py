"""A nightly job's commands: train, with the backtest that says whether to trust it, and update."""

from __future__ import annotations

import json
import os
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._core import files
from .._data.dataset import ArrayDataset, ratings_of
from .._data.feedback import AUTO
from .._judging.fold import Fold
from .._judging.plan import Plan
from .._model.file import form_of, write_model
from .._model.knn import KNN
from ..auto import KNNAuto
from ..datasets._load import read_more
from ..evaluation._backtest import Report, backtest, described
from ..evaluation._guard import objections
from ..knns import KNNBaseline
from ..model_selection.split import ShuffleSplit, folds_of
from ..ridge import KNNRidge
from . import _inputs as inputs
from . import _models as models
from ._output import check_destination, note, write_safely
from ._report import not_beaten, print_report

SPLITS = {"random": "a random fifth", "time": "the latest fifth", "last": "each user's last item"}


def train(args: Namespace) -> None:
    check_destination(args.output, *inputs.input_files(args))
    check_destination(args.report, args.output, args.settings_from, *inputs.input_files(args))
    earlier = inputs.read_model(args.settings_from, args) if args.settings_from else None
    algo, replaced = _model(args, earlier), _replaced_model(args)
    data = inputs.read_data(args, earlier and earlier._fit_.ratings)
    if replaced and (signs := objections(replaced._fit_.ratings, ratings_of(data))):
        raise ValueError(
            f"{args.output} was not replaced, since the data looks broken: {'; '.join(signs)}. "
            "Check the export. If it is right, give --force."
        )
    del replaced, earlier
    report = _backtest(args, algo, data)
    try:
        if args.require_gain:
            _require_gain(report)
        model = models.fitted(algo, data)
        model.backtest_ = report
        if hasattr(model, "best_params_"):
            best = model.best_params_
            best = best | {"curves": True} if best.get("curves") else best
            settings = (pair for pair in best.items() if pair[0] != "features")
            note("Settings: " + ", ".join(f"{key}={value}" for key, value in settings))
        _save(model, args.output)
    finally:
        if args.report:
            text, mode = json.dumps(report, indent=1) + "\n", files.mode_of(args.data)
            write_safely(args.report, lambda draft: Path(draft).write_text(text), mode)
        print_report(report)


def _replaced_model(args: Namespace) -> Any:
    """Return the model that --output would replace, if it must be looked at."""
    if args.force or files.is_stream(args.output) or not os.path.exists(args.output):
        return None
    try:
        return inputs.read_model(args.output, args) if os.path.getsize(args.output) else None
    except ValueError as error:
        raise ValueError(f"{error} To replace it unseen, give --force.") from None


def _backtest(args: Namespace, algo: Any, data: Any) -> Report:
    """Return the report. A split that cannot be made is a mistake only if a period was given."""
    split, include_seen = models.split_of(args, data), getattr(algo, "include_seen", False)
    held_out = f"the last {args.period}" if args.period else SPLITS[split]
    report: Report = {"split": held_out, "include_seen": include_seen, "lists": [], "carts": None}
    fold = _fold(args, split, data) if args.period else None
    inputs.describe(args, data)
    if args.settings_from:
        note("The settings come from an earlier search, which may have seen what is held out here.")
    try:
        report |= described(fold := fold or _fold(args, split, data))
        if not report["problem"]:
            plan = Plan(args.threshold, include_seen, args.n)
            report |= backtest(type(algo).__name__, algo, fold, plan)
        elif isinstance(algo, KNNRidge) and args.period:
            algo.cv = None  # nor can it be tuned on that period
    except ValueError as error:
        report["problem"] = str(error)
    return report


def update(args: Namespace) -> None:
    check_destination(args.output, *inputs.input_files(args))  # it may be MODEL itself
    version = None if files.is_stream(args.output) else files.version_of(args.output)
    earlier, features = inputs.read_model(args.earlier, args), inputs.read_features(args)
    is_in_place = os.path.realpath(args.earlier) == os.path.realpath(args.output)
    if not is_in_place:
        _replaced_model(args)
    is_pickle = form_of(args.earlier) != "zip"  # then writing it anew is worth while
    if not (args.data or args.features or args.forget_users or args.forget_items or is_pickle):
        raise ValueError("There is nothing to do. Give DATA, --features or a file to forget.")
    before, more = earlier._fit_.ratings, None
    if args.data is not None:
        more = read_more(args.data, before, **inputs.reading_flags(args, before.schema.kind))
    model = earlier.updated(more and ArrayDataset(more), features)
    if args.data is not None:
        after = model._fit_.ratings
        n_users, n_items = np.subtract(after.shape, before.shape)
        n_rows = len(more or ())
        note(f"{args.data}: {n_rows:,} rows. {n_users:,} users and {n_items:,} items are new.")
        n_skipped = n_rows - (len(after.rows) - len(before.rows))
        if n_skipped and (after.feedback.adds_up or after is before):
            note(f"Skipped {n_skipped:,} rows that the model has already, or that change nothing.")
    users = inputs.read_ids(args.forget_users, args, model._fit_.ratings.users)
    items = inputs.read_ids(args.forget_items, args, model._fit_.catalogue.items)
    model = model.without(users, items) if users or items else model
    if is_in_place and model._fitted_ is earlier._fitted_ and not is_pickle:
        note(f"{args.output} is unchanged.")
    else:
        _save(model, args.output, files.mode_of(args.data), version)


def _save(model: Any, path: str, mode: int = files.ANY_MODE, version: Any = None) -> None:
    model.verbose = False
    write_safely(path, partial(write_model, model), mode & model._most_open_mode_(), version)
    note(f"Wrote the model to {path}.")


def _model(args: Namespace, earlier: Any) -> Any:
    """Return the unfitted model that the flags ask for, or one with an earlier model's settings."""
    settings = {} if args.threshold == AUTO else {"threshold": args.threshold}
    if earlier is None:
        model = models.list_model(args, include_seen=args.include_seen, **settings)
    else:
        model = _with_earlier_settings(earlier, args, settings)
    if args.include_seen and not getattr(model, "include_seen", False):
        raise ValueError(
            "--include-seen tunes a KNNRidge for repeats. Leave out --algo and --settings-from, or "
            "give the flag to recommend."
        )
    return model


def _with_earlier_settings(earlier: Any, args: Namespace, settings: dict[str, Any]) -> Any:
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
    if isinstance(earlier, KNNAuto):
        kept = {"threshold": earlier.threshold}
        return KNNBaseline(**earlier.best_params_ | kept | settings, verbose=False)
    if isinstance(earlier, KNN):
        changed = {"sim_options": earlier.sim_options | features, "verbose": False}
        return type(earlier)(**earlier.get_params() | changed | settings)
    raise ValueError(
        f"{args.settings_from} holds a {type(earlier).__name__}, which has no search to reuse. "
        "Leave out --settings-from, or renew that model with surprise-ext update."
    )


def _fold(args: Namespace, split: str, data: Any) -> Fold:
    by_chance = ShuffleSplit(1, models.TEST_SHARE, random_state=args.seed)
    return folds_of(by_chance if split == "random" else models.splitter(args, split), data).first


def _require_gain(report: Report) -> None:
    tables = [table for table in report["lists"] if table["include_seen"] == report["include_seen"]]
    if not tables or tables[0]["problem"]:
        cause = "the backtest cannot be measured"
    elif rows := not_beaten(tables[0]):
        cause = f"its top_ndcg does not beat {' and '.join(rows)} by over two standard errors"
    else:
        return
    raise ValueError(f"No model was written, as --require-gain was given and {cause}.")
