"""Time and whole-process memory where no dense matrix fits."""

import tracemalloc

import numpy as np
import pandas as pd
import surprise
from surprise import Dataset, Reader
from surprise.model_selection import train_test_split

from common import fit_and_test, in_new_process, medians, parser, peak_mb, report, seconds, split
from surprise_ext import KNNWithMeans

N_ITEMS = 30_000


def synthetic(n_users):
    """Ten draws for each user on average, with item popularity falling as rank^-0.8."""
    rng, size = np.random.default_rng(0), 10 * n_users
    popularity = np.arange(1, N_ITEMS + 1) ** -0.8
    frame = pd.DataFrame(
        {
            "user": rng.integers(n_users, size=size),
            "item": rng.choice(N_ITEMS, size, p=popularity / popularity.sum()),
            "rating": rng.integers(1, 6, size),
        }
    ).drop_duplicates(["user", "item"])
    data = Dataset.load_from_df(frame, Reader())
    return train_test_split(data, test_size=0.2, random_state=0)


def yardstick(folder):
    return medians({"s": fit_and_test(surprise.KNNWithMeans, *split(folder, "ml-100k"))}, 3)["s"]


def whole_job(folder, name, measure):
    trainset, testset = split(folder, name) if name == "epinions" else synthetic(100_000)
    job = fit_and_test(KNNWithMeans, trainset, testset, name=measure, user_based=name != "epinions")
    return {"data": name, "measure": measure, "seconds": seconds(job), "peak MB": peak_mb()}


def growth(n_users):
    """Queries of the first users only, since all of them grow a hundredfold in work."""
    trainset, testset = synthetic(n_users)
    algo = KNNWithMeans(sim_options={"name": "pearson"}, verbose=False)
    # Traced, because the process's size would hide the model in memory that loading had freed.
    tracemalloc.start()
    algo.fit(trainset).test(testset[:2000])
    model_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    fit_seconds, rows = seconds(lambda: algo.fit(trainset)), []
    for n_asking in (10_000, 40_000):
        queries = [query for query in testset if query[0] < n_asking]
        known = [trainset._raw2inner_id_users.get(user) for user in {q[0] for q in queries}]
        touched = sum(len(trainset.ir[i]) for u in known for i, _ in trainset.ur.get(u, ()))
        test_seconds = seconds(lambda queries=queries: algo.test(queries))
        rows.append(
            {
                "users": n_users,
                "ratings": trainset.n_ratings,
                "fit s": fit_seconds,
                "queries": len(queries),
                "co-ratings": touched,
                "test s": test_seconds,
                "ns/co-rating": 1e9 * test_seconds / touched,
                "model MB": model_bytes / 1e6,
                "process MB": peak_mb(),
            }
        )
    return rows


def main():
    folder = parser(__doc__).parse_args().folder
    stock = in_new_process(yardstick, folder)
    rows = [
        in_new_process(whole_job, folder, name, measure)
        for name in ("epinions", "synthetic")
        for measure in ("pearson", "jaccard", "ratio_sparse")
    ]
    rows = [{**row, "x yardstick": row["seconds"] / stock} for row in rows]
    report(f"fit + test; the yardstick is Surprise on ml-100k, {stock:.2f} s", rows, 1)
    rows = [row for n_users in (100_000, 1_000_000) for row in in_new_process(growth, n_users)]
    report("Growth with ten times the users and ratings", rows, 1)


if __name__ == "__main__":
    main()
