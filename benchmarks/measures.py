"""The time of each measure beside our own pearson, and four measures beside other libraries'."""

import numpy as np

import peers
from common import fit_and_test, load, medians, report, run_parts, split
from surprise_ext import KNNBasic, KNNWithMeans
from surprise_ext._measures.built_in import MEASURES


def times(folder):
    results = {}
    for name in ("ml-1m", "jester"):
        sides = split(folder, name)
        jobs = {measure: fit_and_test(KNNWithMeans, *sides, name=measure) for measure in MEASURES}
        results[name] = medians(jobs, 3)
    rows = [
        {"measure": measure, **{name: r[measure] / r["pearson"] for name, r in results.items()}}
        for measure in MEASURES
    ]
    report("fit + test, as a multiple of pearson's", rows, 2)


def agreement(folder):
    import similaripy
    from implicit.nearest_neighbours import BM25Recommender

    trainset = load(folder, "ml-100k").build_full_trainset()
    ratings, n = peers.matrix(trainset), trainset.n_items
    common = {"matrix1": (ratings.T > 0).astype(np.float32).tocsr(), "k": n, "verbose": False}
    bm25 = BM25Recommender(n, 1.2, 0.75)
    bm25.fit(ratings, show_progress=False)
    # A row of similaripy's rp3beta is the item that the user has; ours is the candidate.
    theirs = {
        "rp3beta": ({}, similaripy.rp3beta(alpha=0.7, beta=0.2, **common).T),
        "asymmetric_cosine": ({"alpha": 0.3}, similaripy.asymmetric_cosine(alpha=0.3, **common)),
        "tversky": ({"alpha": 0.3, "beta": 2}, similaripy.tversky(alpha=0.3, beta=2, **common)),
        "bm25": ({}, bm25.similarity),
    }
    rows, off_diagonal = [], ~np.eye(n, dtype=bool)
    for name, (own, matrix) in theirs.items():
        options = {"name": name, "user_based": False, **own}
        ours = KNNBasic(sim_options=options, verbose=False).fit(trainset).sim[off_diagonal]
        gap = np.abs(ours - matrix.toarray()[off_diagonal]).max() / ours.max()
        rows.append({"measure": name, "largest gap / largest value": f"{gap:.1e}"})
    report("Item similarities on ml-100k, beside similaripy's (float32) and implicit's", rows)


if __name__ == "__main__":
    run_parts(__doc__, times, agreement)
