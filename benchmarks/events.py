"""KNNRidge on event logs: what comes next, what is bought again, and what is new."""

import copy
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import peers
from common import FILES, medians, report, run_parts, seconds
from surprise_ext import KNNBasic, KNNRidge, load_events, load_model
from surprise_ext._data.dataset import ArrayDataset
from surprise_ext._data.trainset import snapshot
from surprise_ext.evaluation import backtest, compare, evaluate_ranking
from surprise_ext.model_selection import LeaveLastOut, TimeSplit
from surprise_ext.model_selection._folds import folds_of

warnings.filterwarnings("ignore", "Left out|Every event has|No column is read|Only .* in features")

SEEDS = range(3)
# The settings among which each of implicit's models is tuned.
GRIDS = {
    peers.implicit_als: list(product((64,), (10, 100), (3, 30))),
    peers.implicit_bm25: list(product((100,), (1.2, 10), (0.5, 1))),
}


def shuffled(folder, name):
    """The Amazon files number items by first appearance, which must not decide a tie."""
    return pd.read_csv(folder / FILES[name]).sample(frac=1, random_state=0)


def next_item(folder):
    """The papers' protocol: fit on all but each user's last two events, add the last but one by
    `updated`, and rank all unseen items for the last."""
    rows = []
    for name in ("ml-1m-ordered", "amazon-beauty", "amazon-sports"):
        frame = shuffled(folder, name)
        n_later = frame.groupby("user").position.rank(ascending=False) - 1
        frame = frame.rename(columns={"position": "time"})
        variants = {"default": {}, "curves=False": {"curves": False}}
        if f"{name}-features" in FILES:
            variants["features"] = {"features": shuffled(folder, f"{name}-features")}
        for (label, options), seed in product(variants.items(), SEEDS):
            start = time.perf_counter()
            model = KNNRidge(**options, random_state=seed).fit(frame[n_later >= 2])
            row = {"data": name, "model": label, "fit s": time.perf_counter() - start}
            users = frame.user.drop_duplicates().sample(200, random_state=0)
            model.recommend(users.iloc[0])
            row["ms a list"] = (
                1e3 * seconds(partial(list, map(model.recommend, users))) / len(users)
            )
            scores = evaluate_ranking(model.updated(frame[n_later == 1]), frame[n_later == 0])
            rows.append(row | {"ndcg": scores["ndcg"], "hit": scores["hit"]})
            print(rows[-1], flush=True)
    means = pd.DataFrame(rows).groupby(["data", "model"], sort=False).mean().reset_index()
    report(f"NDCG@10 and hit@10, mean of {len(SEEDS)} seed(s)", means, 4)


def logs(folder):
    """For each log: its events, the split, the same split within the training part, and options."""
    retail, month = load_events(folder / FILES["online-retail"]), TimeSplit("28D")
    yield "online-retail, all items", retail, month, month, {"include_seen": True}
    yield "online-retail, new items", retail, month, month, {}
    baskets = pd.read_csv(folder / FILES["tafeng"])
    baskets["time"] = baskets.basket - baskets.groupby("user").basket.transform("max")
    yield "tafeng", load_events(baskets), TimeSplit(at=0), TimeSplit(at=-1), {"include_seen": True}
    last = LeaveLastOut(0.2)
    yield "deskdrop", load_events(folder / FILES["deskdrop"]), last, last, {}


def ours(folder):
    rows = []
    for label, events, cv, inner_cv, options in logs(folder):
        algos = {"KNNRidge": KNNRidge(cv=inner_cv, random_state=0, **options)}
        table = compare(algos, events, cv, include_seen=options.get("include_seen", False))
        ndcgs = dict(zip(table.algorithm, table.top_ndcg, strict=True))
        rows.append({"data": label, "seconds": table.seconds[0], "hit": table.top_hit[0], **ndcgs})
        print(rows[-1], flush=True)
    report("NDCG@10; seconds for the search, the fit and the lists", rows, 4)


def peer_ndcg(peer, sides, include_seen, settings):
    """Return NDCG@10, and the seconds for the fit and the lists."""
    ones, start = peers.ones_of(sides[0]), time.perf_counter()
    lists = peer(ones, 10, *settings, include_seen)
    elapsed, algo = time.perf_counter() - start, peers.as_algorithm(sides[0], lists)
    return evaluate_ranking(algo, sides[1], 10, None, include_seen=include_seen)["ndcg"], elapsed


def implicit(folder):
    """Each model is tuned on the inner split, as KNNRidge is."""
    rows = []
    for label, events, cv, inner_cv, options in logs(folder):
        sides, include_seen = next(cv.split(events)), options.get("include_seen", False)
        inner = next(inner_cv.split(training_events(sides[0])))
        for peer, grid in GRIDS.items():
            start = time.perf_counter()
            best = max(grid, key=partial(peer_ndcg, peer, inner, include_seen))
            ndcg, elapsed = peer_ndcg(peer, sides, include_seen, best)
            times = {"seconds": elapsed, "with tuning": time.perf_counter() - start}
            rows.append(
                {"data": label, "peer": peer.__name__, "settings": best, "ndcg": ndcg, **times}
            )
    report("NDCG@10", rows, 4)


def training_events(trainset):
    return ArrayDataset(snapshot(trainset))


def sessions(folder):
    """Each click of a test session after its first, given the clicks before it."""
    events = load_events(folder / FILES["diginetica"], columns={"time": "position"})
    start = time.perf_counter()
    model = KNNRidge(cv=LeaveLastOut(), include_seen=True, random_state=0).fit(events)
    elapsed, ranks = time.perf_counter() - start, []
    test = pd.read_csv(folder / FILES["diginetica-test"], dtype={"item": str}).sort_values(
        ["session", "position"]
    )
    start = time.perf_counter()
    for clicks in test.groupby("session").item.agg(list):
        for place in range(1, len(clicks)):
            items = model.recommend_for(clicks[:place], 20, fill=True).item.tolist()
            ranks.append(items.index(clicks[place]) + 1 if clicks[place] in items else np.inf)
    row = {"hit@20": np.isfinite(ranks).mean(), "mrr@20": np.mean(1 / np.array(ranks))}
    times = {"fit s": elapsed, "ms a list": 1e3 * (time.perf_counter() - start) / len(ranks)}
    print(model.best_params_)
    report("Diginetica", [row | times], 4)


def new_items(folder):
    """A random fifth of the items is taken out of the training data, and ranked among itself."""
    saved, tags = (
        pd.read_csv(folder / FILES[name]) for name in ("citeulike", "citeulike-features")
    )
    new = saved.item.drop_duplicates().sample(frac=0.2, random_state=0)
    is_new, start = saved.item.isin(new), time.perf_counter()
    model = KNNRidge(content=1, features=tags[["item", "tag_id"]], random_state=0).fit(
        saved[~is_new]
    )
    lists = peers.with_lists(model.trainset, model.recommend_all(20, candidates=new))
    elapsed = time.perf_counter() - start
    scores = evaluate_ranking(lists, saved[is_new], 20, None)
    report(
        "CiteULike",
        [{"recall@20": scores["recall"], "ndcg@20": scores["ndcg"], "seconds": elapsed}],
        4,
    )


def carts(folder):
    """Each held-out basket of four or more items is completed from three, as `train` does it."""
    rows = []
    for label, events, cv, inner_cv, options in logs(folder):
        if not options.get("include_seen"):
            continue
        model, fold = KNNRidge(cv=inner_cv, random_state=0, **options), folds_of(cv, events).first
        table = backtest(model, events, cv).to_dict()["carts"]
        row = {"data": label} | {one["algorithm"]: one["top_ndcg"] for one in table["rows"]}
        fit = seconds(partial(model.fit, fold.trainset))
        with mock.patch("surprise_ext._neighbors.baskets.SEVERAL_SHARE", 2):
            without = seconds(partial(copy.copy(model).fit, fold.trainset))
        user, cart = fold.train.users.raw[0], fold.train.items.raw[:3].tolist()
        one = medians({"one": partial(model.recommend_for_cart, cart, user)}, 51)["one"]
        rows.append(row | {"fit s": fit, "without baskets": without, "ms a cart": 1e3 * one})
    report("NDCG@10 of a cart's list", rows, 4)


def new_products(folder):
    """A random fifth of Online Retail's products is unseen, and ranked among itself."""
    raw = pd.read_csv(folder / FILES["online-retail"], dtype={"CustomerID": str})
    raw = raw[raw.CustomerID.notna() & (raw.Quantity > 0)]
    catalogue, rows = raw.drop_duplicates("StockCode", keep="last"), []
    for seed, columns in product(SEEDS, (["Description"], ["Description", "UnitPrice"])):
        new = catalogue.StockCode.sample(frac=0.2, random_state=seed)
        is_new, features = raw.StockCode.isin(new), catalogue[["StockCode", *columns]]
        model = KNNRidge(features=features, random_state=seed).fit(raw[~is_new])
        lists = peers.with_lists(model.trainset, model.recommend_all(10, candidates=new))
        ndcg = evaluate_ranking(lists, raw[is_new])["ndcg"]
        rows.append({"features": " and ".join(columns), "ndcg": ndcg})
    report(
        "NDCG@10, mean of 3 seeds", pd.DataFrame(rows).groupby("features").mean().reset_index(), 4
    )


def ageing(folder):
    """A model that is four weeks old, judged on the four weeks after those."""
    raw = pd.read_csv(folder / FILES["online-retail"], parse_dates=["InvoiceDate"])
    age = (raw.InvoiceDate.max() - raw.InvoiceDate) // pd.Timedelta("28D")
    settings = {"cv": TimeSplit("28D"), "include_seen": True, "random_state": 0}
    old = KNNRidge(**settings).fit(load_events(raw[age > 1]))
    models = {
        "left alone": old,
        "updated": old.updated(raw[age == 1]),
        "fitted anew, same settings": KNNRidge(**old.best_params_).fit(load_events(raw[age > 0])),
        "fitted anew, with a search": KNNRidge(**settings).fit(load_events(raw[age > 0])),
    }
    # The same customers for all: those whom the old model knows.
    test = raw[(age == 0) & raw.CustomerID.isin(old.recommend_all(1, fill=True).user)]
    rows = [
        {"model": label}
        | {
            f"ndcg, include_seen={seen}": evaluate_ranking(model, test, include_seen=seen)["ndcg"]
            for seen in (True, False)
        }
        for label, model in models.items()
    ]
    report("Online Retail", rows, 4)


def cpu_seconds_of_train(python, arguments, scratch):
    """Return the CPU time of the whole command, on one thread."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [python, "-m", "surprise_ext", "train", *arguments],
        cwd=scratch,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def train(folder):
    """The whole command on Online Retail without its last 0 to 3 periods, and the saved model's
    lists on the period after the cut. EARLIER_PYTHON may name a Python with another release."""
    raw = pd.read_csv(folder / FILES["online-retail"], dtype=str)
    times = pd.to_datetime(raw.InvoiceDate)
    age = (times.max() - times) // pd.Timedelta("28D")
    pythons = {"this": sys.executable}
    if "EARLIER_PYTHON" in os.environ:
        pythons["earlier"] = os.environ["EARLIER_PYTHON"]
    rows = []
    for flags, cut, release in product(("--period 28D --include-seen", ""), range(4), pythons):
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            raw[age >= cut].to_csv(scratch / "log.csv", index=False)
            arguments = ["log.csv", *flags.split(), "--output", "model"]
            row = {"flags": flags, "periods cut": cut, "release": release}
            row["cpu s"] = cpu_seconds_of_train(pythons[release], arguments, scratch)
            if cut:
                raw[age == cut - 1].to_csv(scratch / "next.csv", index=False)
                model, following = load_model(scratch / "model"), load_events(scratch / "next.csv")
                scores = evaluate_ranking(model, following, include_seen=model.include_seen)
                row["ndcg"] = scores["ndcg"]
        rows.append(row)
        print(row, flush=True)
    report("The command train; NDCG@10", rows, 4)


def home_pages(folder):
    """Each of the last four periods is foretold from all that came before it, guests too."""
    retail = pd.read_csv(folder / FILES["online-retail"], dtype={"CustomerID": str})
    retail = retail[retail.Quantity > 0].assign(time=pd.to_datetime(retail.InvoiceDate))
    retail = retail.rename(
        columns={"CustomerID": "user", "StockCode": "item", "InvoiceNo": "basket"}
    )
    news = pd.read_csv(folder / FILES["deskdrop"]).assign(
        time=lambda frame: pd.to_datetime(frame.timestamp, unit="s")
    )
    news = news.rename(columns={"personId": "user", "contentId": "item", "sessionId": "basket"})
    gains, rows = 1 / np.log2(np.arange(10) + 2), []
    for name, log, days in [("online-retail", retail, 14), ("deskdrop", news, 3)]:
        log, period = log[["user", "item", "basket", "time"]], pd.Timedelta(days=days)
        for step in range(4):
            end = log.time.max() - step * period
            past, held = (
                log[log.time <= end - period],
                log[log.time.between(end - period, end, "right")],
            )
            known = past.dropna().sort_values("time")
            model = KNNBasic(sim_options={"name": "jaccard", "user_based": False}, verbose=False)
            lists = {
                "popular": model.fit(load_events(past)).popular().item,
                "the latest tenth": known.item.tail(len(known) // 10).value_counts().index[:10],
            }
            baskets = held.groupby("basket").item.agg(set)
            row = {"data": name}
            for label, items in lists.items():
                ndcgs = [
                    gains @ [item in own for item in items] / gains[: len(own)].sum()
                    for own in baskets
                ]
                row[label] = np.mean(ndcgs)
            rows.append(row)
    report(
        "NDCG@10 of held-out baskets", pd.DataFrame(rows).groupby("data").mean().reset_index(), 4
    )


if __name__ == "__main__":
    run_parts(
        __doc__,
        next_item,
        ours,
        implicit,
        sessions,
        carts,
        new_items,
        new_products,
        ageing,
        train,
        home_pages,
    )
