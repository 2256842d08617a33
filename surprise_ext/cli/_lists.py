"""The commands that write lists: recommend and similar."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from .._data.dataset import ratings_of
from .._data.ids import Ids
from .._model.visitors import read_history
from .._neighbors.scorers import Histories
from . import _inputs as inputs
from . import _models as models
from ._output import check_destination, note, save, show

REASONS = 3  # shown for each recommendation


def recommend(args: Namespace) -> None:
    model, data, titles = _start(args, "on_demand" if args.score == "sum" else "auto")
    ratings = model._fit.ratings if data is None else ratings_of(data)
    filters = _filters(args, ratings.items) | {"include_seen": args.include_seen, "fill": args.fill}
    users = None if args.all or args.history is not None else [_user(args, ratings.users)]
    model = _ready(args, model, data)

    history = None
    if args.history is not None:
        known = inputs.by_text(ratings.items)
        history = [known.get(item, item) for item in args.history if item]
        lists = model.recommend_for(history, args.n, args.score, **filters)
        lists.insert(2, "rank", np.arange(len(lists)) + 1)
    else:
        lists = model.recommend_all(args.n, users, args.score, **filters)
    if lists.empty:
        note(
            "There is nothing to recommend: no neighbour has rated an item that is still unseen."
            + " --fill adds similar and popular items." * (not args.fill)
        )
    elif args.all and (n_without := len(ratings.users) - int((lists["rank"] == 1).sum())):
        way_out = "No allowed item is new to them." if args.fill else "--fill gives everyone one."
        note(f"{n_without:,} of {len(ratings.users):,} users get no list. {way_out}")
    table = _with_titles(lists, "item", titles)
    if args.explain and not lists.empty:
        table = _with_reasons(model, table, history, args.score, titles)
    _deliver(args, table if args.all else table.drop(columns="user", errors="ignore"))


def similar(args: Namespace) -> None:
    model, data, titles = _start(args, "on_demand")
    items = (model._fit.ratings if data is None else ratings_of(data)).items
    options = _filters(args, items) | {"user_based": False}
    known = inputs.by_text(items)
    item = None if args.all else inputs.find_item(args.item, known, titles)
    model = _ready(args, model, data)
    if item is None:
        table = _with_titles(model.similar_all(args.n, **options), "item", titles, "item_title")
    else:
        note(f"Most similar to {titles.get(item, item)}")
        table = model.similar(known[item], args.n, **options)
    _deliver(args, _with_titles(table, "id", titles))


def _start(args: Namespace, storage: str) -> tuple[Any, Any, dict[str, str]]:
    """The model, the data that it is yet to be fitted to, if any, and the titles."""
    if args.model and (args.data or args.algo or args.measure or args.k or args.user_based):
        raise ValueError(
            "--model holds its ratings and its settings. Leave out DATA, --algo, --measure, "
            "--user-based and -k."
        )
    model = None if args.model else models.list_model(args, None, storage)
    check_destination(args.output, *inputs.input_files(args))
    if model is None:
        return inputs.read_model(args.model), None, inputs.read_titles(args)
    return model, inputs.read_data(args), inputs.read_titles(args)


def _ready(args: Namespace, model: Any, data: Any) -> Any:
    if data is None:
        model.verbose = True
        return model
    inputs.describe(args, data)
    return models.fitted(model, data)


def _filters(args: Namespace, items: Ids) -> dict[str, Any]:
    paths = {"candidates": args.candidates, "exclude": args.exclude}
    return {name: inputs.read_ids(path, args, items, name) for name, path in paths.items() if path}


def _user(args: Namespace, users: Ids) -> Any:
    known = inputs.by_text(users)
    if args.user in known:
        return known[args.user]
    if not args.fill:
        raise ValueError(
            f"The user {args.user!r} has no ratings in the data. Give an id as it is written "
            f"there, such as {next(iter(known))!r}. For a new user, give --history or --fill."
        )
    note(f"The user {args.user!r} is unknown, and gets the popular items.")
    return args.user


def _deliver(args: Namespace, table: pd.DataFrame) -> None:
    """Lists for everyone go to the file alone, unless that fails."""
    is_shown = not (args.output and args.all)
    try:
        if args.output:
            save(table, args.output)
    except OSError as error:
        is_shown = not isinstance(error, BrokenPipeError)
        raise
    finally:
        if is_shown:
            show(table)


def _with_titles(
    table: pd.DataFrame, column: str, titles: dict[str, str], name: str = "title"
) -> pd.DataFrame:
    if titles:
        place = list(table.columns).index(column) + 1
        table.insert(place, name, [titles.get(str(item), "") for item in table[column]])
    return table


def _with_reasons(
    model: Any, lists: pd.DataFrame, history: list[Any] | None, score: str, titles: dict[str, str]
) -> pd.DataFrame:
    """Repeat each recommendation for the neighbours that contribute most to it."""
    fit = model._fit
    scored = lists[lists["source"] == "model"] if "source" in lists else lists
    if scored.empty:
        return lists
    if history is None:
        histories = Histories(fit.ratings, fit.ratings.users.find(scored["user"].tolist()))
    else:
        histories = read_history(fit, history, False).at(np.zeros(len(scored), np.intc))
    items, labels = fit.ratings.items.find(scored["item"].tolist()), model._term_labels(fit, score)
    terms = model._largest_terms(fit, score, histories, items, REASONS)
    label = {"item": "because_you_rated", "user": "because_of_user"}.get(labels.kind, "because_of")
    reasons = pd.DataFrame(
        {
            label: labels.raw[terms.contributions.indices],
            "rating": terms.ratings,
            "similarity": terms.similarities,
            "contribution": terms.contributions.values,
        },
        scored.index[terms.contributions.owners()],
    )
    if labels.kind not in ("user", "item"):
        reasons = reasons[[label, "contribution"]]
    return _with_titles(
        lists.join(reasons), label, titles if labels.kind == "item" else {}, "rated_title"
    )
