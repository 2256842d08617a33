"""Speed beside Surprise and other libraries, on every core and on one thread."""

import os
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import surprise
import surprise.model_selection

import peers
import surprise_ext
from common import (
    FILES,
    around,
    fit_and_test,
    in_new_process,
    load,
    medians,
    report,
    run_parts,
    seconds,
    split,
)

THREADS = sorted({os.cpu_count(), 1}, reverse=True)
STOCK_MEASURES = ["cosine", "msd", "pearson", "pearson_baseline"]
KS = list(range(10, 121, 10))


@surprise_ext.formula(symmetric=True)
def closeness(pair):
    return pair.sum(lambda co: 1 / (1 + abs(co.ri - co.rj))) / np.sqrt(pair.i.count * pair.j.count)


@surprise_ext.formula(symmetric=True)
def ratio_in_two_lines(pair):
    ratios = pair.mean_of_all(lambda a, b: np.minimum(a, b) / np.maximum(a, b))
    return ratios * (0.5 + 0.5 * pair.measure("jaccard"))


def stock_data(folder, name):
    return surprise.Dataset.load_from_file(folder / FILES[name], surprise.Reader(name))


def stock_split(folder, name):
    return surprise.model_selection.train_test_split(stock_data(folder, name), 0.2, random_state=0)


def versus_surprise(work, theirs, new_job, scale=1):
    """`new_job()` prepares one of our runs, so that none finds what an earlier one has cached."""

    def timer(threads):
        with mock.patch.dict(os.environ, OMP_NUM_THREADS=str(threads)):
            return seconds(new_job())

    stock, *ours = around(theirs, [partial(timer, threads) for threads in THREADS], repeats=4)
    row = {"work": work, "Surprise s": stock * scale}
    for threads, time in zip(THREADS, ours, strict=True):
        row |= {f"ours s ({threads})": time, f"ratio ({threads})": stock * scale / time}
    report("Beside Surprise, by our number of threads", [row])


def fits(folder):
    for name in ("ml-100k", "ml-1m"):
        data = load(folder, name)

        def ours(data=data):
            sides = surprise_ext.model_selection.train_test_split(data, 0.2, random_state=0)
            return fit_and_test(surprise_ext.KNNWithMeans, *sides)

        theirs = fit_and_test(surprise.KNNWithMeans, *stock_split(folder, name))
        versus_surprise(f"fit + test, {name}", theirs, ours)

    trainset, testset = stock_split(folder, "ml-100k")

    def predict_loop(package):
        algo = package.KNNWithMeans(sim_options={"name": "pearson"}, verbose=False).fit(trainset)
        return lambda: [algo.predict(*query) for query in testset]

    versus_surprise("predict() loop", predict_loop(surprise), partial(predict_loop, surprise_ext))


def searches(folder):
    def grid_search(package, data, ks):
        options = {"name": STOCK_MEASURES, "user_based": [True, False]}
        grid = {"k": ks, "sim_options": options, "verbose": [False]}
        tools = package.model_selection
        return lambda: tools.GridSearchCV(package.KNNWithMeans, grid, cv=tools.KFold(3, 0)).fit(
            data
        )

    versus_surprise(
        "GridSearchCV, ml-100k; Surprise at k=60, times 12",
        grid_search(surprise, stock_data(folder, "ml-100k"), [60]),
        partial(grid_search, surprise_ext, load(folder, "ml-100k"), KS),
        len(KS),
    )


def formula(folder):
    trainset, data = stock_data(folder, "ml-1m").build_full_trainset(), load(folder, "ml-1m")
    stock = surprise.KNNBasic(sim_options={"name": "pearson"}, verbose=False)
    ours = surprise_ext.KNNBasic(sim_options={"name": closeness}, verbose=False)
    versus_surprise(
        "fit of a formula, beside pearson",
        partial(stock.fit, trainset),
        lambda: partial(ours.fit, data),
    )


def whole_profiles(folder):
    data, rows = load(folder, "ml-1m"), []

    def fit(name, threads):
        options = {"sim_options": {"name": name}, "n_threads": threads, "verbose": False}
        return surprise_ext.KNNBasic(**options).fit(data)

    for threads in THREADS:
        jobs = {
            "ratio_sparse s": partial(fit, "ratio_sparse", threads),
            "formula s": partial(fit, ratio_in_two_lines, threads),
        }
        times = medians(jobs, 5)
        ratio = times["formula s"] / times["ratio_sparse s"]
        rows.append({"threads": threads, **times, "times as long": ratio})
    report("Fit of ratio_sparse as a formula, ml-1m", rows)
    difference = fit("ratio_sparse", None).sim - fit(ratio_in_two_lines, None).sim
    print(f"Largest difference: {np.abs(difference).max():.1e}")


def row(work, peer, theirs, ours):
    times = {"peer s": theirs, "ours s": ours, "ratio": theirs / ours}
    return {"work": work, "peer": peer, "threads": peers.threads(), **times}


def beside_matrix_libraries(folder):
    import similaripy
    from sklearn.metrics.pairwise import cosine_similarity

    ratings = peers.matrix(load(folder, "ml-1m").build_full_trainset())
    ones, dense = (ratings > 0).astype(np.float32), ratings.toarray()

    def fitted(data, **options):
        return surprise_ext.KNNBasic(sim_options=options, verbose=False).fit(data)

    def jaccard(matrix):
        return similaripy.jaccard(matrix, k=100, verbose=False, num_threads=peers.threads())

    cases = {
        ("top-100 Jaccard, users", "similaripy"): [
            lambda: fitted(ones, name="jaccard").neighbor_graph(100),
            partial(jaccard, ones),
        ],
        ("top-100 Jaccard, items", "similaripy"): [
            lambda: fitted(ones, name="jaccard", user_based=False).neighbor_graph(100),
            partial(jaccard, ones.T.tocsr()),
        ],
        ("full cosine matrix", "scikit-learn"): [
            lambda: fitted(ratings, name="cosine", common_ratings_only=False),
            partial(cosine_similarity, ratings),
            partial(cosine_similarity, dense),
        ],
    }
    rows = []
    for labels, jobs in cases.items():
        ours, *theirs = medians(dict(enumerate(jobs)), 5).values()
        rows.append(row(*labels, min(theirs), ours))
    return rows


def beside_knn_libraries(folder):
    rows = []
    for side, user_based in (("user", True), ("item", False)):

        def ours(user_based=user_based):
            sides = split(folder, "ml-1m")
            return seconds(fit_and_test(surprise_ext.KNNWithMeans, *sides, user_based=user_based))

        for peer, job in (("Cornac", peers.cornac_knn), ("LensKit", peers.lenskit_knn)):
            times = around(job(*split(folder, "ml-1m"), user_based), [ours], 2)
            rows.append(row(f"fit + test, {side}-based", peer, *times))
    return rows


def beside_skrecsys(folder):
    """Both sides start from a frame of pairs, and end with everyone's top 10."""
    from skrecsys import recommendation as peer

    def knn(name):
        return surprise_ext.KNNBasic(sim_options={"name": name, "user_based": False}, verbose=False)

    def ease():
        plain = {"reg_scale": 0, "activity": 0, "popularity": 0, "rank": 0}
        return surprise_ext.KNNRidge(k=None, reg=500, **plain, verbose=False)

    n_jobs, rows = peers.threads(), []
    models = {
        "item cosine": (partial(knn, "binary_cosine"), partial(peer.ItemKNNRecommender, 40)),
        "RP3beta": (partial(knn, "rp3beta"), partial(peer.RP3Beta, 40)),
        "EASE": (ease, partial(peer.EASE, 500)),
    }
    for name in ("ml-1m", "gowalla"):
        frame = peers.frame(load(folder, name).build_full_trainset()).drop(columns="rating")
        users = frame.user_id.unique()
        for label, (ours, theirs) in models.items():
            if label == "EASE" and name == "gowalla":  # its matrix would take 13 GB
                continue
            jobs = {
                "ours": lambda ours=ours, frame=frame: ours().fit(frame).recommend_all(10),
                "theirs": lambda theirs=theirs, frame=frame, users=users: (
                    theirs(n_jobs=n_jobs).fit(frame.to_numpy()).recommend(users)
                ),
            }
            times = medians(jobs, 3 if label == "EASE" else 7)
            rows.append(row(f"{label}, {name}", "skrecsys", times["theirs"], times["ours"]))
        if name == "ml-1m":
            ours, theirs = (make() for make in models["item cosine"])
            rows += single_lists(ours.fit(frame), theirs.fit(frame.to_numpy()), users[:1000])
    return rows


def single_lists(ours, theirs, users):
    """Ours always gives a frame. The peer gives arrays, and is timed with and without one."""

    def as_frame(user):
        items, scores = theirs.recommend([user])
        return pd.DataFrame({"item": items[0], "score": scores[0]})

    jobs = {
        "ours": lambda: [ours.recommend(user) for user in users],
        "frame": lambda: [as_frame(user) for user in users],
        "arrays": lambda: [theirs.recommend([user]) for user in users],
    }
    times = medians(jobs, 7)
    return [
        row(f"1,000 single lists, the peer's as {form}", "skrecsys", times[form], times["ours"])
        for form in ("frame", "arrays")
    ]


def rust_library(folder):
    for threads in THREADS:
        report(
            "Fit and everyone's top 10", in_new_process(beside_skrecsys, folder, threads=threads)
        )


def matrix_libraries(folder):
    for threads in THREADS:
        report("On ml-1m", in_new_process(beside_matrix_libraries, folder, threads=threads))


def knn_libraries(folder):
    for threads in THREADS:
        report("On ml-1m", in_new_process(beside_knn_libraries, folder, threads=threads))


def loading(folder):
    jobs = {"Surprise": lambda: stock_data(folder, "ml-1m"), "ours": lambda: load(folder, "ml-1m")}
    report("Seconds to read ml-1m", [medians(jobs, 7)], 2)


if __name__ == "__main__":
    parts = (
        fits,
        searches,
        formula,
        whole_profiles,
        rust_library,
        matrix_libraries,
        knn_libraries,
        loading,
    )
    run_parts(__doc__, *parts)
