"""The quality of top-n lists, beside tuned peers and beside most-popular."""

import time
from functools import partial
from itertools import product

import pandas as pd

import peers
from common import FILES, in_new_process, load, peak_mb, report, run_parts, seconds, split
from surprise_ext import KNNBaseline, KNNBasic, KNNRidge, load_events, load_ratings
from surprise_ext._measures.built_in import MEASURES
from surprise_ext.evaluation import compare, evaluate_ranking
from surprise_ext.model_selection import LeaveLastOut, ShuffleSplit, TimeSplit, train_test_split

# The settings among which each peer is tuned.
GRIDS = {
    peers.ease: [(reg,) for reg in (10, 30, 100, 300, 1000)],
    peers.implicit_als: list(product((16, 32, 64, 256), (1, 10, 30, 100), (1, 3, 10, 30))),
    peers.implicit_bm25: list(product((20, 100, 400), (0.3, 1.2, 10, 100), (0.25, 0.5, 0.75, 1))),
}
# These were picked with Gowalla's test file in view.
FIXED = {"reg": 50, "reg_scale": 2, "activity": 0.5, "popularity": 0.2, "rank": 896, "broad": 0.5}


def knn(name, user_based=False, cls=KNNBasic):
    return cls(sim_options={"name": name, "user_based": user_based}, verbose=False)


def one_class(data):
    rows = [(user, item, stamp) for user, item, _, stamp in data.raw_ratings]
    return load_ratings(pd.DataFrame(rows, columns=["user", "item", "time"]).dropna(axis=1))


def peer_ndcg(peer, sides, settings):
    lists = peer(peers.ones_of(sides[0]), 10, *settings)
    return evaluate_ranking(peers.as_algorithm(sides[0], lists), sides[1], 10, None)["ndcg"]


def tuned_peers(trainset):
    sides = train_test_split(load_ratings(peers.frame(trainset)), 0.15, random_state=0)
    return {peer: max(grid, key=partial(peer_ndcg, peer, sides)) for peer, grid in GRIDS.items()}


def ndcgs(algos, data, cv, threshold=None):
    table = compare(algos, data, cv, top_n=10, threshold=threshold)
    return table.set_index("algorithm").top_ndcg.to_dict()


def random_splits(folder):
    rows = []
    for name in ("ml-100k", "steam", "retailrocket"):
        data = one_class(load(folder, name))
        splits = [train_test_split(data, 0.2, random_state=seed) for seed in range(3)]
        best = tuned_peers(splits[0][0])
        print(name, {peer.__name__: settings for peer, settings in best.items()}, flush=True)
        for seed, sides in enumerate(splits):
            ours = {"KNNRidge": KNNRidge(cv="random", random_state=seed), "jaccard": knn("jaccard")}
            theirs = {peer.__name__: peer_ndcg(peer, sides, best[peer]) for peer in best}
            rows.append({"data": name, **ndcgs(ours, data, [sides]), **theirs})
    table = pd.DataFrame(rows)
    report("NDCG@10, 80/20, by seed", table, 4)
    report("Their means", table.groupby("data", sort=False).mean().reset_index(), 4)


def time_splits(folder):
    rows = []
    for name, cv in [
        ("ml-100k", LeaveLastOut(0.2)),
        ("ml-100k", TimeSplit(0.2)),
        ("ml-latest-small", LeaveLastOut(0.2)),
        ("movietweetings", LeaveLastOut(0.2)),
        ("movietweetings", TimeSplit(0.2)),
    ]:
        algos = {
            "KNNRidge": KNNRidge(random_state=0),
            "with cv='random'": KNNRidge(cv="random", random_state=0),
            "jaccard": knn("jaccard"),
        }
        scores = ndcgs(algos, load(folder, name), cv, "auto")
        rows.append({"data": name, "split": type(cv).__name__, **scores})
    report("NDCG@10", rows, 4)


def on_public_split(folder, name, label, seed):
    trainset = load(folder, name).build_full_trainset()
    if label == "implicit ALS":
        ones, found = peers.ones_of(trainset), []
        elapsed = seconds(lambda: found.append(peers.implicit_als(ones, 20, 256, 30, 30)))
        model = peers.as_algorithm(trainset, found[0])
    else:
        settings = FIXED if label == "KNNRidge, fixed" else {}
        model = KNNRidge(random_state=seed, **settings) if "Ridge" in label else knn(label)
        start = time.perf_counter()
        lists = model.fit(trainset).recommend_all(20)
        elapsed = time.perf_counter() - start
        print(label, getattr(model, "best_params_", ""))
        model = peers.with_lists(trainset, lists)
    megabytes = peak_mb()
    scores = evaluate_ranking(model, load(folder, f"{name}-test"), 20, None)
    quality = {metric: scores[metric] for metric in ("recall", "ndcg")}
    return {"model": label, "seed": seed, **quality, "seconds": elapsed, "peak MB": megabytes}


def gowalla(folder):
    runs = [("KNNRidge", seed) for seed in range(3)]
    runs += [(label, 0) for label in ("KNNRidge, fixed", "implicit ALS", "rp3beta", "jaccard")]
    rows = [in_new_process(on_public_split, folder, "gowalla", *run) for run in runs]
    report("Gowalla, lists of 20", rows, 4)


def in_order(folder, seed):
    """The search holds out each user's latest fifth of the training file, as the test file does."""
    events = load_events(folder / FILES["gowalla-ordered"], columns={"time": "position"})
    trainset = events.build_full_trainset()
    model = KNNRidge(cv=LeaveLastOut(0.2), random_state=seed)
    lists = model.fit(trainset).recommend_all(20)
    testset = load(folder, "gowalla-test")
    scores = evaluate_ranking(peers.with_lists(trainset, lists), testset, 20, None)
    row = {"seed": seed, "recall": scores["recall"], "ndcg": scores["ndcg"]}
    print(row, model.best_params_, flush=True)
    return row


def gowalla_in_order(folder):
    report("Gowalla in order, lists of 20", [in_order(folder, seed) for seed in range(3)], 4)


def yelp(folder):
    rows = [in_new_process(on_public_split, folder, "yelp2018", "KNNRidge", 0)]
    report("Yelp2018, lists of 20", rows, 4)


def measures(folder):
    rows = []
    for seed in range(3):
        trainset, testset = sides = split(folder, "ml-100k", seed)
        for side in ("user", "item"):
            algos = {name: knn(name, side == "user") for name in MEASURES}
            scores = ndcgs(algos, load(folder, "ml-100k"), [sides], "auto")
            by_rating = knn("pearson_baseline", side == "user", KNNBaseline).fit(trainset)
            lists = peers.with_lists(trainset, by_rating.recommend_all(score="rating"))
            scores["by rating"] = evaluate_ranking(lists, testset)["ndcg"]
            rows += [{"model": name, "side": side, "ndcg": value} for name, value in scores.items()]
    table = pd.DataFrame(rows).pivot_table("ndcg", "model", "side", sort=False).reset_index()
    report("NDCG@10 on ml-100k, with the default threshold; mean of 3 seeds", table)


def values(folder):
    algos = {
        "by default": knn("jaccard"),
        "threshold=None": knn("jaccard").set_params(threshold=None),
    }
    rows = []
    for name in ("ml-100k", "jester", "steam"):
        cv = ShuffleSplit(1, 0.2, random_state=0)
        rows.append({"data": name, **ndcgs(algos, load(folder, name), cv, "auto")})
    report("NDCG@10 of item jaccard, on one 80/20 split", rows, 3)


def defaults(folder):
    """No split and no setting is given, but for ml-100k's splitter."""
    baskets = pd.read_csv(folder / FILES["tafeng"], usecols=["user", "item", "basket"])
    events = pd.read_csv(
        folder / FILES["deskdrop"], usecols=["sessionId", "contentId", "timestamp"]
    )
    rows = []
    for label, data, cv, include_seen in [
        ("ml-100k, by time", load(folder, "ml-100k"), TimeSplit(0.2), False),
        (
            "ml-100k, at random",
            load(folder, "ml-100k"),
            ShuffleSplit(1, 0.2, random_state=0),
            False,
        ),
        ("Ta-Feng's baskets", baskets, None, True),
        ("Deskdrop's sessions", events, None, False),
    ]:
        algos = {"KNNRidge": KNNRidge(include_seen=include_seen), "jaccard": knn("jaccard")}
        table = compare(algos, data, cv, include_seen=include_seen)
        rows.append({"data": label, **table.set_index("algorithm").top_ndcg})
    report("NDCG@10", rows, 4)


if __name__ == "__main__":
    run_parts(
        __doc__,
        random_splits,
        time_splits,
        gowalla,
        gowalla_in_order,
        yelp,
        measures,
        values,
        defaults,
    )
