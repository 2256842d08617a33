"""The commands that write lists: recommend and similar."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .._core import personal
from .._core.files import mode_of
from .._core.lazy import pd
from .._data.dataset import ratings_of
from .._data.ids import Ids, id_as_text
from .._data.ratings import Ratings
from .._data.titles import titles_in_features, titles_of
from .._model.fitted import NO_BASKETS
from .._model.lists import Recommender
from .._model.rules import Rules
from ..datasets._side_files import features_table
from ..ridge import KNNRidge
from ..ridge._fit import catalogue_of
from . import _inputs as inputs
from . import _models as models
from ._output import (
    check_ids,
    check_table_destination,
    is_on_terminal,
    note,
    save_bands,
    show,
    stage,
)

ONLY_FOR_DATA = (
    *("events", "weights", "columns", "sep", "scale", "decimal", "missing", "duplicates"),
    *("layout", "sheet", "time_format", "feature_columns", "feature_sep"),
)
REASONS = 3  # shown for each recommendation
# A reason in words, by the term that it comes from or else by the kind of its neighbour.
WORDS = {
    "item": "goes with {}, which you {had}",
    "together": "goes with {}, which you {had}",
    "broad": "suits the taste of those who {had} {}",
    "order": "often follows {}, which you {had} lately",
    "content": "is like {}, which you {had}",
    "basket": "is often bought with {}, which is in the cart",
    "again": "you {had} it before",
    "bestsellers": "is popular now",
    "user": "user {}, who is like you, {had} it",
    "term": "the term {}",
}


def recommend(args: Namespace) -> None:
    if args.popular:
        return _popular(args)
    if args.cart is None and args.user is None and args.history is None and not args.all:
        raise ValueError(
            "Say whose list it is: give --user, --all, --history, --cart or --popular."
        )
    if args.cart is not None and (args.all or args.history or args.recent):
        raise ValueError("--cart makes one list. Leave out --all, --history and --recent.")
    if args.cart is not None:
        args.usual_algo = "KNNRidge"
    model, data = _start(args, "on_demand" if args.score == "sum" else "auto")
    if args.cart is not None and not hasattr(model, "recommend_for_cart"):
        raise ValueError(NO_BASKETS)
    if args.recent is not None and args.user is None:
        raise ValueError("--recent adds to one user's history. Give --user too.")
    ratings = _catalogue(model, data)
    if args.all and ratings.schema.has_no_users:
        raise ValueError(
            "This data has orders and no customers, so nobody has a list of their own. Give "
            "--cart or --popular, or run similar --by basket."
        )
    titles = _titles(args, model, data, ratings.items)
    options = _rules(args, ratings) | {"include_seen": args.include_seen, "fill": args.fill}
    options["explain"] = REASONS if args.explain else 0
    user = None if args.user is None else _user(args, ratings.users)
    check_ids(args.output, ratings.users.raw if args.all else [], _listable(ratings.items, options))
    model = _ready(args, model, data)

    def make_tables() -> Iterator[pd.DataFrame]:
        n_with_list = 0
        for lists in _make_lists(args, model, ratings.items, user, options):
            n_with_list += int((lists["rank"] == 1).sum())
            table = _with_titles(lists, "item", titles)
            if args.explain:
                table = _with_reasons(model, table, args.score, titles)
            yield table if args.all else table.drop(columns="user", errors="ignore")
        _note_missing_lists(args, options, n_with_list, len(ratings.users))

    with stage("the lists"):
        _deliver(args, model, make_tables)


def _make_lists(
    args: Namespace, model: Any, catalogue: Ids, user: Any, options: dict[str, Any]
) -> Iterable[pd.DataFrame]:
    """Return the lists that were asked for, as one table or as the bands of one."""
    if _goes_in_bands(args, model, "recommend_all"):
        settings = {name: options[name] for name in ("include_seen", "fill", "explain")}
        return model._list_batch_(args.n, None, args.score, _as_rules(options), **settings).bands()
    given = args.cart or args.history or args.recent
    if not given:
        return [model.recommend_all(args.n, None if args.all else [user], args.score, **options)]
    items = catalogue.typed(filter(None, given))
    if args.cart is not None:
        lists = model.recommend_for_cart(items, user, args.n, **options)
    elif args.user is None:
        lists = model.recommend_for(items, args.n, args.score, **options)
    else:
        lists = model.recommend(user, args.n, args.score, recent=items, **options)
    lists.insert(2, "rank", np.arange(len(lists)) + 1)
    return [lists]


def _goes_in_bands(args: Namespace, model: Any, method: str) -> bool:
    """A printed table is aligned as a whole, and a subclass's own method is called as it is."""
    is_ours = getattr(type(model), method) is getattr(Recommender, method)
    return bool(args.all and args.output and is_ours)


def _as_rules(options: dict[str, Any]) -> Rules:
    return Rules(**{name: options.get(name) for name in Rules._fields})


def _note_missing_lists(
    args: Namespace, options: dict[str, Any], n_with_list: int, n_users: int
) -> None:
    if not n_with_list:
        way_out = "" if args.fill else " --fill adds similar and popular items."
        has_rules = "candidates" in options or "exclude" in options
        kind = "unseen and allowed" if has_rules else "unseen"
        note(f"There is nothing to recommend: no neighbour has an item that is {kind}.{way_out}")
    elif args.all and n_with_list < n_users:
        if isinstance(options.get("candidates"), pd.DataFrame):
            way_out = "A user needs a line in --candidates to get one."
        elif args.fill:
            way_out = "No allowed item is new to them."
        else:
            way_out = "--fill gives everyone one."
        note(f"{n_users - n_with_list:,} of {n_users:,} users get no list. {way_out}")


def _popular(args: Namespace) -> None:
    if args.cart or args.recent or args.explain:
        raise ValueError(
            "--popular is one list for everyone. Leave out --cart, --recent and --explain."
        )
    model, data = _start(args, "on_demand")
    ratings = _catalogue(model, data)
    titles, rules = _titles(args, model, data, ratings.items), _rules(args, ratings)
    check_ids(args.output, [], _listable(ratings.items, rules))
    table = _ready(args, model, data).popular(args.n, **rules)
    table["rank"] = np.arange(len(table)) + 1
    table = _with_titles(table, "item", titles)
    _deliver(args, model, lambda: [table])


def _titles(args: Namespace, model: Any, data: Any, items: Ids) -> dict[str, str]:
    """Return the titles by the text of each id: of --items, or else of the model or the data."""
    if data is None:
        known = model.titles_
    elif (features := getattr(model, "features", None)) is not None:
        known = titles_of(data) | titles_in_features(features, items)
    else:
        known = titles_of(data)
    return {id_as_text(item): title for item, title in known.items()} | inputs.read_titles(
        args, items
    )


def similar(args: Namespace) -> None:
    if args.by:
        args.usual_algo = "KNNRidge"
    model, data = _start(args, "on_demand")
    ratings = _catalogue(model, data)
    titles = _titles(args, model, data, ratings.items)
    options = _rules(args, ratings) | {"user_based": False, "min_support": args.min_support}
    options |= {"by": args.by, "fill": args.fill}
    item = None if args.all else inputs.find_item(args.item, ratings.items, titles)
    check_ids(args.output, [], ratings.items.raw if args.all else _listable(ratings.items, options))
    model = _ready(args, model, data)
    model._take_titles_(titles)  # by which a page may be filled
    if item is not None:
        note(f"Most similar to {titles.get(id_as_text(item), item)}")

    def make_tables() -> Iterator[pd.DataFrame]:
        for pages in _make_pages(args, model, item, options):
            table = _with_titles(pages, "item", titles, "item_title") if args.all else pages
            yield _with_titles(table, "id", titles)

    with stage("the pages"):
        _deliver(args, model, make_tables)


def _make_pages(
    args: Namespace, model: Any, item: Any, options: dict[str, Any]
) -> Iterable[pd.DataFrame]:
    """Return the pages that were asked for, as one table or as the bands of one."""
    if _goes_in_bands(args, model, "similar_all"):
        settings = {name: options[name] for name in ("user_based", "by", "min_support", "fill")}
        return model._page_batch_(args.n, _as_rules(options), **settings).bands()
    if args.all:
        return [model.similar_all(args.n, **options)]
    return [model.similar(item, args.n, **options)]


def _start(args: Namespace, storage: str) -> tuple[Any, Any]:
    """Return the model, and the data that it is yet to be fitted to, if any."""
    if args.model and (args.data or args.algo or args.measure or args.k or args.user_based):
        raise ValueError(
            "--model holds its ratings and its settings. Leave out DATA, --algo, --measure, "
            "--user-based and -k."
        )
    if args.model and args.features:
        raise ValueError("--model holds its features. To add some, run surprise-ext update.")
    if args.model and (unused := [flag for flag in ONLY_FOR_DATA if getattr(args, flag)]):
        flag = unused[0].replace("_", "-")
        raise ValueError(
            f"--{flag} says how to read DATA, and --model holds its own. Leave it out."
        )
    model = None if args.model else models.list_model(args, storage)
    check_table_destination(args.output, *inputs.input_files(args))
    if model is None:
        return inputs.read_model(args.model, args), None
    return model, inputs.read_data(args)


def _ready(args: Namespace, model: Any, data: Any) -> Any:
    """Return the model, fitted."""
    if data is None:
        model.verbose = True
        return model
    inputs.describe(args, data)
    return models.fitted(model, data)


def _catalogue(model: Any, data: Any) -> Ratings:
    """Return the ratings among all the items that the model can list, once it is fitted."""
    if data is None:
        return model._fit_.catalogue
    ratings = ratings_of(data)
    if getattr(model, "features", None) is not None:
        model.features = features_table(model.features, ratings.items, verbose=True)
    return catalogue_of(ratings, model.features) if isinstance(model, KNNRidge) else ratings


def _rules(args: Namespace, ratings: Ratings) -> dict[str, Any]:
    """Return the list methods' arguments for candidates, exclusions and groups."""
    if (args.groups is None) != (args.max_per_group is None):
        raise ValueError("--groups and --max-per-group work together. Give both, or neither.")
    paths = {"candidates": args.candidates, "exclude": args.exclude}
    rules: dict[str, Any] = {
        flag: inputs.read_filter(path, args, ratings, flag) for flag, path in paths.items() if path
    }
    if args.groups:
        rules["groups"] = inputs.read_groups(args.groups, args, ratings.items)
    return rules | {"max_per_group": args.max_per_group}


def _listable(items: Ids, rules: dict[str, Any]) -> set[Any]:
    """Return the items that the rules for everyone leave."""
    candidates, excluded = rules.get("candidates"), rules.get("exclude")
    allowed = set(candidates if isinstance(candidates, list) else items.raw)
    return allowed - set(excluded) if isinstance(excluded, list) else allowed


def _user(args: Namespace, users: Ids) -> Any:
    """Return the raw id of --user."""
    (user,) = users.typed([args.user])
    if users.knows(user) or args.recent is not None or args.cart is not None:
        return user
    if not args.fill:
        raise ValueError(
            f"The user {personal.shown(args.user)} has no ratings in the data. Give an id as it is "
            f"written there, such as {personal.shown(id_as_text(users.raw[0]))}. For a new user, "
            "give --history or --fill."
        )
    note(f"The user {personal.shown(args.user)} is unknown, and gets the popular items.")
    return user


def _deliver(
    args: Namespace, model: Any, make_tables: Callable[[], Iterable[pd.DataFrame]]
) -> None:
    """Beside a file, only a terminal gets the lists: a single one, or those that would be lost."""
    if not args.output:
        (table,) = make_tables()
        show(table)
        return
    tables = make_tables() if args.all else list(make_tables())
    is_shown = not args.all
    sources = mode_of(args.data, args.model, args.features, args.items, args.candidates)
    try:
        save_bands(tables, args.output, sources & model._most_open_mode_())
    except OSError as error:
        is_shown = not isinstance(error, BrokenPipeError)
        raise
    finally:
        if is_shown and is_on_terminal():
            for table in make_tables() if args.all else tables:
                show(table)


def _with_titles(
    table: pd.DataFrame, column: str, titles: dict[str, str], name: str = "title"
) -> pd.DataFrame:
    if titles:
        place = list(table.columns).index(column) + 1
        texts = [titles.get(id_as_text(item), "") for item in table[column]]
        table.insert(place, name, pd.Series(texts, table.index, dtype=str))
    return table


def _with_reasons(model: Any, lists: pd.DataFrame, score: str, titles: dict[str, str]) -> Any:
    """Give each recommendation its largest contribution, and its reasons in words."""
    fit = model._fit_
    kind, had = (
        model._term_labels_(fit, score).kind,
        "had" if fit.ratings.feedback.adds_up else "rated",
    )
    label = "because_you_rated" if (kind, had) == ("item", "rated") else "because_of"
    because = lists.pop("because")
    has_terms = "terms" in lists
    terms = lists.pop("terms") if has_terms else [[kind] * REASONS] * len(lists)
    places, reasons = [], []
    for place, pairs, names in zip(lists.index, because, terms, strict=True):
        if not pairs:
            continue
        words = []
        for (neighbor, _), term in zip(pairs, names, strict=False):
            title = titles.get(id_as_text(neighbor)) if kind == "item" else None
            words.append(WORDS[term].format(title or neighbor, had=had))
        (neighbor, contribution), term = pairs[0], names[0]
        places.append(place)
        reason = "; ".join(dict.fromkeys(words))
        reasons.append((None if term == "bestsellers" else neighbor, contribution, term, reason))
    frame = pd.DataFrame(reasons, places, [label, "contribution", "term", "reason"], object)
    frame = frame.astype({"contribution": float})
    return lists.join(frame if has_terms else frame.drop(columns="term"))
