"""The algorithms without neighbours beside Surprise's: fit + test, single calls, new users."""

from functools import partial

import numpy as np
import pandas as pd
import surprise
from surprise.model_selection import train_test_split

import surprise_ext
from common import FILES, around, in_new_process, load, medians, report, run_parts, seconds

NAMES = ["SVD", "SVDpp", "NMF", "SlopeOne", "CoClustering", "BaselineOnly"]
EPOCHS = 20  # the default of SVDpp


def sides(package, folder, name):
    """Each package has its own Dataset and split, with the same seed."""
    data = package.Dataset.load_from_file(folder / FILES[name], surprise.Reader(name))
    split = train_test_split if package is surprise else package.model_selection.train_test_split
    return split(data, 0.2, random_state=0)


def fit_and_test(cls, trainset, testset, **settings):
    algo = cls(**settings)
    algo.verbose = False
    return algo.fit(trainset).test(testset)


def rows_of(folder, data):
    theirs, ours = (sides(package, folder, data) for package in (surprise, surprise_ext))
    rows = []
    for name in NAMES:
        own = partial(seconds, partial(fit_and_test, getattr(surprise_ext, name), *ours))
        stock, factor = partial(fit_and_test, getattr(surprise, name), *theirs), 1
        if (name, data) == (
            "SVDpp",
            "ml-1m",
        ):  # a sample: one epoch, and as small a part of the test
            sample = theirs[1][::EPOCHS]
            stock, factor = (
                partial(fit_and_test, surprise.SVDpp, theirs[0], sample, n_epochs=1),
                EPOCHS,
            )
        slow, quick = around(stock, [own], repeats=2)
        times = {"Surprise s": factor * slow, "ours s": quick, "ratio": factor * slow / quick}
        rows.append({"data": data, "algorithm": name, **times})
    return rows


def small(folder):
    report("Fit + test, 80/20", in_new_process(rows_of, folder, "ml-100k", threads=1))


def large(folder):
    report("Fit + test, 80/20", in_new_process(rows_of, folder, "ml-1m", threads=1))


def loop_of_predict(algo, queries):
    for user, item in queries:
        algo.predict(user, item)


def single_calls(folder):
    """Microseconds for one `predict`, on the testset and with every third item unknown."""
    rows = []
    for name in [*NAMES, "KNNBasic", "KNNWithMeans", "KNNWithZScore", "KNNBaseline"]:
        models = {}
        for package in (surprise, surprise_ext):
            trainset, testset = sides(package, folder, "ml-100k")
            algo = getattr(package, name)(**{"n_epochs": 1} if name == "SVDpp" else {})
            algo.verbose = False
            models[package.__name__] = algo.fit(trainset)
        known = [(user, item) for user, item, _ in testset[:6000]]
        mixed = [(user, item if n % 3 else f"new{item}") for n, (user, item) in enumerate(known)]
        row = {"algorithm": name}
        for label, queries in (("known", known), ("mixed", mixed)):
            jobs = {side: partial(loop_of_predict, models[side], queries) for side in models}
            theirs, ours = (1e6 * time / len(queries) for time in medians(jobs, 5).values())
            row |= {
                f"Surprise, {label}": theirs,
                f"ours, {label}": ours,
                f"ratio, {label}": theirs / ours,
            }
        rows.append(row)
    report("Microseconds for one predict on ml-100k", rows, 2)


def rmse(estimates, truth):
    return np.sqrt(np.mean((np.clip(estimates, 1, 5) - truth) ** 2))


def new_users(folder):
    """150 users are left out of the fit. Each gives 80% of their ratings; the rest is sought."""
    columns = ["user", "item", "rating"]
    frame = pd.DataFrame([row[:3] for row in load(folder, "ml-100k").raw_ratings], columns=columns)
    rows = []
    for seed in range(3):
        visitors = np.random.default_rng(seed).choice(frame.user.unique(), 150, replace=False)
        others, own = frame[~frame.user.isin(visitors)], frame[frame.user.isin(visitors)]
        own = own[own.item.isin(others.item)]
        given = own.groupby("user").sample(frac=0.8, random_state=seed)
        held = own.drop(given.index)
        queries = list(held.itertuples(index=False))
        visits = {
            user: part.set_index("item").rating.to_dict() for user, part in given.groupby("user")
        }
        for name in NAMES:
            algo = getattr(surprise_ext, name)()
            algo.random_state, algo.verbose = seed, False
            refitted = [p.est for p in algo.fit(pd.concat([others, given])).test(queries)]
            unknown = [p.est for p in algo.fit(others).test(queries)]
            scores = {
                user: algo.recommend_for(visit, 2000).set_index("item").score
                for user, visit in visits.items()
            }
            listed = [scores[user][item] for user, item, _ in queries]
            time = seconds(
                lambda algo=algo, visits=visits: list(map(algo.recommend_for, visits.values()))
            )
            found = {"unknown user": unknown, "refit": refitted, "recommend_for": listed}
            errors = {label: rmse(estimates, held.rating) for label, estimates in found.items()}
            rows.append({"algorithm": name, **errors, "ms for one list": 1000 * time / len(visits)})
    means = pd.DataFrame(rows).groupby("algorithm", sort=False).mean().reset_index()
    report("RMSE for 150 new users of ml-100k, mean of 3 seeds", means)


if __name__ == "__main__":
    run_parts(__doc__, small, large, single_calls, new_users)
