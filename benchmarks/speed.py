"""Speed beside Surprise and other libraries: the table in docs/benchmarks.md, and its chart."""

import os
import sys
from functools import partial

import pandas as pd
import surprise
from surprise.model_selection import GridSearchCV, KFold
from surprise_ext._core.ratings import read_trainset

import peers
import surprise_ext
from common import (
    around,
    fit_and_test,
    in_new_process,
    load,
    medians,
    parser,
    report,
    seconds,
    split,
)


def row(work, peer, theirs, ours):
    print(f"{work}: {peer} {theirs:.3f} s, ours {ours:.3f} s", file=sys.stderr, flush=True)
    return {"work": work, "peer": peer, "peer s": theirs, "ours s": ours, "ratio": theirs / ours}


def beside_surprise(folder):
    rows, all_cores = [], os.cpu_count()
    for name in ("ml-100k", "ml-1m"):
        trainset, testset = split(folder, name)
        stock, ours = (
            fit_and_test(package.KNNWithMeans, trainset, testset)
            for package in (surprise, surprise_ext)
        )
        if name == "ml-100k":
            theirs, mine = medians({"stock": stock, "ours": ours}, 7).values()
        else:
            theirs, mine = around(partial(seconds, stock), ours)
        rows.append({"threads": all_cores, **row(f"fit + test, {name}", "Surprise", theirs, mine)})
        alone = in_new_process(ours_alone, folder, name, threads=1)
        rows.append({"threads": 1, **row(f"fit + test, {name}", "Surprise", theirs, alone)})

    trainset, testset = split(folder, "ml-100k")
    data = load(folder, "ml-100k")

    def predict_loop(package):
        algo = package.KNNWithMeans(sim_options={"name": "pearson"}, verbose=False).fit(trainset)
        return lambda: [algo.predict(*query) for query in testset]

    def grid_search(package):
        names = ["cosine", "msd", "pearson", "pearson_baseline"]
        grid = {"k": [20, 40, 60], "sim_options": {"name": names}, "verbose": [False]}
        return lambda: GridSearchCV(package.KNNWithMeans, grid, cv=KFold(3, 0)).fit(data)

    times = medians({"stock": predict_loop(surprise), "ours": predict_loop(surprise_ext)}, 3)
    rows.append({"threads": 1, **row("predict() loop, ml-100k", "Surprise", *times.values())})
    times = around(partial(seconds, grid_search(surprise)), grid_search(surprise_ext), 2)
    rows.append({"threads": all_cores, **row("GridSearchCV, ml-100k", "Surprise", *times)})
    return rows


def ours_alone(folder, name):
    return medians({"ours": fit_and_test(surprise_ext.KNNWithMeans, *split(folder, name))}, 5)[
        "ours"
    ]


def beside_others(folder):
    import similaripy
    from sklearn.metrics.pairwise import cosine_similarity

    trainset, testset = split(folder, "ml-1m")
    rows = []
    for side, user_based in (("user", True), ("item", False)):
        ours = fit_and_test(surprise_ext.KNNWithMeans, trainset, testset, user_based=user_based)
        for peer, timed in (("Cornac", peers.cornac_seconds), ("LensKit", peers.lenskit_seconds)):
            times = around(partial(timed, trainset, testset, user_based), ours, 2)
            rows.append(row(f"fit + test, ml-1m, {side}-based", peer, *times))

    def fitted(**options):
        return surprise_ext.KNNBasic(sim_options=options, verbose=False).fit(trainset)

    sparse = peers.matrix(trainset)
    dense = sparse.toarray()
    jobs = {
        "sparse": lambda: cosine_similarity(sparse),
        "dense": lambda: cosine_similarity(dense),
        "cosine": lambda: fitted(name="cosine", common_ratings_only=False),
        "similaripy": lambda: similaripy.jaccard(
            sparse, k=100, binary=True, verbose=False, num_threads=peers.threads()
        ),
        "graph": lambda: fitted(name="jaccard").neighbor_graph(100),
        "reading": lambda: read_trainset(trainset, True),
    }
    times = medians(jobs, 5)
    print(f"Of our times for the matrix and the graph, {times['reading']:.3f} s reads the Trainset")
    best = min(times["sparse"], times["dense"])
    rows.append(row("full cosine matrix, ml-1m", "scikit-learn", best, times["cosine"]))
    rows.append(row("top-100 Jaccard, ml-1m", "similaripy", times["similaripy"], times["graph"]))
    return [{"threads": peers.threads(), **one} for one in rows]


def draw(rows, path):
    from matplotlib.figure import Figure

    table = pd.DataFrame(rows).drop_duplicates(["work", "peer"])  # all cores come first
    figure = Figure((7.5, 0.36 * len(table) + 0.8), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(table.peer + ": " + table.work, table.ratio - 1, left=1, color="#2a6f97")
    ax.bar_label(bars, [f"{r:.0f}x" if r >= 10 else f"{r:.1f}x" for r in table.ratio], padding=3)
    ax.set(xscale="log", xlim=(min(1, 0.8 * table.ratio.min()), 2 * table.ratio.max()))
    ax.set_xlabel("Their time / surprise-ext's time, in the same run")
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.spines[["top", "right"]].set_visible(False)
    ax.invert_yaxis()
    figure.savefig(path, dpi=110)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--chart", metavar="FILE", help="such as docs/speed.png")
    arguments.add_argument("--only", choices=["surprise", "others"], help="run one half")
    args = arguments.parse_args()
    rows = [] if args.only == "others" else in_new_process(beside_surprise, args.folder)
    for threads in [] if args.only == "surprise" else sorted({os.cpu_count(), 1}, reverse=True):
        rows += in_new_process(beside_others, args.folder, threads=threads)
    report("KNNWithMeans, pearson, k=40, user-based and 80/20 unless stated", rows)
    if args.chart:
        draw(rows, args.chart)


if __name__ == "__main__":
    main()
