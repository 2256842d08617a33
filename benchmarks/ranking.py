"""The quality and the speed of top-10 lists, beside implicit's and LensKit's item k-NN."""

import statistics
import warnings
from types import SimpleNamespace

import pandas as pd
from surprise_ext.evaluation._ranking import evaluate_most_popular

import peers
from common import medians, parser, report, seconds, split
from surprise_ext import KNNAuto, KNNBaseline, KNNBasic
from surprise_ext._measures.registry import MEASURES
from surprise_ext.evaluation import evaluate_ranking

PEERS = {"implicit": peers.implicit_lists, "LensKit": peers.lenskit_lists}


def knn(trainset, name, user_based, cls=KNNBasic):
    return cls(sim_options={"name": name, "user_based": user_based}, verbose=False).fit(trainset)


def as_algorithm(trainset, frame):
    """Ready-made lists in the shape that evaluate_ranking takes."""
    return SimpleNamespace(
        trainset=trainset, recommend_all=lambda n, users: frame[frame.user.isin(users)]
    )


def quality(trainset, testset):
    algos = {
        (name, side): knn(trainset, name, side == "user")
        for name in MEASURES
        for side in ("user", "item")
    }
    algos["KNNAuto", "-"] = KNNAuto(0).fit(trainset)
    by_rating = knn(trainset, "pearson_baseline", False, KNNBaseline).recommend_all(score="rating")
    algos["KNNBaseline, score='rating'", "item"] = as_algorithm(trainset, by_rating)
    for peer, job in PEERS.items():
        pairs = [
            (trainset.to_raw_uid(u), trainset.to_raw_iid(i))
            for u, items in enumerate(job(trainset)())
            for i in items
            if i >= 0
        ]
        algos[peer, "item"] = as_algorithm(trainset, pd.DataFrame(pairs, columns=["user", "item"]))
    scores = {label: evaluate_ranking(algo, testset) for label, algo in algos.items()}
    scores["most popular", "-"] = evaluate_most_popular(trainset, testset, 10, 4)
    return [{"model": name, "side": side, **score} for (name, side), score in scores.items()]


def speed(trainset):
    jobs = {peer: job(trainset) for peer, job in PEERS.items()}
    jobs["ours, item"] = lambda: knn(trainset, "jaccard", False).recommend_all(10)
    jobs["ours, user"] = lambda: knn(trainset, "jaccard", True).recommend_all(10)
    rows = [{"job": job, "seconds": time} for job, time in medians(jobs, 5).items()]
    users = list(trainset._raw2inner_id_users)[:200]
    for user_based in (False, True):
        algo = knn(trainset, "jaccard", user_based)
        algo.recommend(users[0])
        each = statistics.median(
            seconds(lambda algo=algo: [algo.recommend(user) for user in users]) / 200
            for _ in range(3)
        )
        rows.append({"job": f"one recommend, user_based={user_based}", "seconds": each})
    return rows


def main():
    folder = parser(__doc__).parse_args().folder
    warnings.filterwarnings("ignore", ".*ranks badly")
    runs = pd.DataFrame(
        [row for seed in range(3) for row in quality(*split(folder, "ml-100k", seed))]
    )
    report(
        "Top-10 on ml-100k, mean of 3 seeds",
        runs.groupby(["model", "side"], sort=False).mean().reset_index(),
    )
    report("fit + top-10 for everyone on ml-1m", speed(split(folder, "ml-1m")[0]), 4)


if __name__ == "__main__":
    main()
