"""Time and memory on large data, and how both grow. Memory is the peak above the imports."""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from common import (
    fit_and_test,
    in_new_process,
    load,
    peak_mb,
    report,
    run_parts,
    seconds,
    split,
    synthetic,
)
from speed import closeness
from surprise_ext import (
    KNNAuto,
    KNNBasic,
    KNNBlend,
    KNNRidge,
    KNNWithMeans,
    cli,
    load_events,
    load_model,
    load_ratings,
)
from surprise_ext.model_selection import GridSearchCV, KFold, TimeSplit


def item_knn(name="jaccard", storage="on_demand"):
    return KNNBasic(
        sim_options={"name": name, "user_based": False, "storage": storage}, verbose=False
    )


def search(data):
    options = {"name": ["jaccard", "pearson"], "user_based": [False], "storage": ["on_demand"]}
    grid = {"k": [10, 20, 40], "sim_options": options, "verbose": [False]}
    GridSearchCV(KNNWithMeans, grid, ["rmse", "ndcg@10"], KFold(2, 0)).fit(data)


JOBS = {
    "loading": lambda data: None,
    "jaccard, all lists": lambda data: item_knn().fit(data).recommend_all(10),
    "formula, all lists": lambda data: item_knn(closeness).fit(data).recommend_all(10),
    "GridSearchCV": search,
    "KNNAuto": lambda data: KNNAuto(0).fit(data),
    "KNNBlend": lambda data: KNNBlend(0).fit(data),
    "KNNRidge, all lists": lambda data: KNNRidge(random_state=0).fit(data).recommend_all(10),
}


def from_file(path, job):
    """Loading counts towards the memory of every job, but towards the time of its own alone."""
    warnings.simplefilter("ignore")
    before, start = peak_mb(), time.perf_counter()
    data = load_ratings(path)
    loading = time.perf_counter() - start
    elapsed = seconds(lambda: JOBS[job](data))
    return loading if job == "loading" else elapsed, peak_mb() - before


def measured(frame, jobs):
    with tempfile.TemporaryDirectory() as scratch:
        frame.to_csv(Path(scratch, "ratings.csv"), index=False)
        return {job: in_new_process(from_file, Path(scratch, "ratings.csv"), job) for job in jobs}


def write_long_tail(path, n_ratings):
    """Write a CSV with 100 ratings a user on average, in which both sides have a long tail.

    Profile sizes are log-normal, as in MovieLens. The catalogue grows with the root of the number
    of ratings, to 50,000 items at 100 million, and popularity falls as 1 / (rank + 50).
    """
    rng, n_items = np.random.default_rng(0), int(5 * n_ratings**0.5)
    shares = np.cumsum(1 / (np.arange(n_items) + 50))
    n_users = n_written = 0
    with open(path, "w") as file:
        while n_written < n_ratings:
            sizes = np.minimum(5 + rng.lognormal(4.1, 1.1, 10_000), n_items / 2).astype(int)
            users = np.repeat(np.arange(len(sizes)) + n_users, sizes)
            items = np.searchsorted(shares, shares[-1] * rng.random(len(users)))
            users, items = np.divmod(np.unique(users * n_items + items), n_items)
            part = pd.DataFrame(
                {"user": users, "item": items, "rating": rng.integers(1, 6, len(users))}
            )
            part = part.head(n_ratings - n_written).sample(frac=1, random_state=0)
            part.to_csv(file, index=False, header=not n_written)
            n_users, n_written = n_users + len(sizes), n_written + len(part)


def file_to_lists(path, label):
    fixed = {"reg": 50, "reg_scale": 2, "activity": 0.5, "popularity": 0.1, "rank": 0}
    model = KNNRidge(**fixed) if label == "KNNRidge" else item_knn()
    before, start = peak_mb(), time.perf_counter()
    data = load_ratings(path)
    loading = time.perf_counter() - start
    model.fit(data).recommend_all(10).to_csv(path.with_name("lists.csv"), index=False)
    trainset, megabytes = model.trainset, peak_mb() - before
    sizes = {"ratings": trainset.n_ratings, "users": trainset.n_users, "items": trainset.n_items}
    costs = {"loading s": loading, "all s": time.perf_counter() - start, "MB": megabytes}
    return {
        "model": label,
        **sizes,
        **costs,
        "bytes a rating": 1e6 * megabytes / trainset.n_ratings,
    }


def from_file_to_lists(sizes, labels):
    for n_ratings in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            write_long_tail(path := Path(scratch, "ratings.csv"), n_ratings)
            for label in labels:
                report(
                    "From a file to saved lists", [in_new_process(file_to_lists, path, label)], 1
                )


def ten_million(_):
    from_file_to_lists([10**6, 10**7], ["item jaccard", "KNNRidge"])


def hundred_million(_):
    from_file_to_lists([10**8], ["item jaccard"])


def command_to_file(line):
    before, start = peak_mb(), time.perf_counter()
    if cli.main(line) != 0:
        raise RuntimeError(f"The command failed: {line}")
    return time.perf_counter() - start, peak_mb() - before


def whole_table_to_file(model, output):
    before = peak_mb()
    load_model(model).recommend_all(100).to_parquet(output)
    return peak_mb() - before


def lists_in_bands(_):
    """Everyone's top 100 from a saved model. One user's list shows what the model itself takes."""
    rows = []
    for n_users in (25_000, 100_000):
        with tempfile.TemporaryDirectory() as scratch:
            model, output = str(Path(scratch, "model")), str(Path(scratch, "lists.parquet"))
            frame = synthetic(n_users, 2_000, 10)
            item_knn().fit(frame).save(model)
            line = ["recommend", "--model", model, "-n", "100", "--output", output]
            _, one = in_new_process(command_to_file, [*line, "--user", str(frame.user.iloc[0])])
            elapsed, banded = in_new_process(command_to_file, [*line, "--all"])
            whole = in_new_process(whole_table_to_file, model, output)
        megabytes = {"one list MB": one, "--all MB": banded, "one frame MB": whole}
        rows.append({"users": n_users, **megabytes, "--all s": elapsed})
    report("Everyone's top 100 to Parquet", rows, 1)


def loaded(loader, path):
    before, start = peak_mb(), time.perf_counter()
    data = loader(path)
    row = {
        "loader": loader.__name__,
        "seconds": time.perf_counter() - start,
        "MB": peak_mb() - before,
    }
    row["first split by time s"] = seconds(lambda: next(TimeSplit("28D").split(data)))
    return row | {"trainset s": seconds(data.build_full_trainset), "MB then": peak_mb() - before}


def events(_):
    """The same 5 million rows with times: as ratings, and as events of which a fifth repeat."""
    frame = synthetic(100_000, 20_000, 53).head(5_000_000)
    log = frame.rename(columns={"rating": "quantity"})
    log.iloc[4_000_000:, :2] = log.iloc[:1_000_000, :2].to_numpy()
    with tempfile.TemporaryDirectory() as scratch:
        rows = []
        for loader, table in ((load_ratings, frame), (load_events, log)):
            table.to_csv(path := Path(scratch, "rows.csv"), index=False)
            rows.append(in_new_process(loaded, loader, path))
    report("Reading 5 million rows with times", rows, 1)


def common_feature(_):
    rng, rows = np.random.default_rng(0), []
    frame = pd.DataFrame({"user": np.arange(100_000) // 5, "item": range(100_000)})
    for share in (0, 0.9):
        features = pd.DataFrame({"tag": rng.integers(2000, size=100_000), "item": range(100_000)})
        features["kind"] = np.where(rng.random(100_000) < share, "usual", None)
        model = KNNBasic(
            sim_options={"name": "features", "features": features, "user_based": False},
            verbose=False,
        )
        rows.append(
            {
                "share": share,
                "seconds": seconds(lambda model=model: model.fit(frame).neighbor_graph(100)),
            }
        )
    report(
        "The 100 nearest of 100,000 items by features, of which one is shared by a share", rows, 2
    )


def growth(_):
    for has_bestseller in (False, True):
        results = []
        for factor in (1, 10):
            frame = synthetic(5_000 * factor, 3_000 * factor, 20)
            if has_bestseller:
                frame = pd.concat([frame, frame.drop_duplicates("user").assign(item=-1)])
            results.append(measured(frame, JOBS))
        rows = [
            {"job": job, "s": s, "MB": mb, "s at 10x": more_s, "MB at 10x": more_mb}
            for job in JOBS
            for (s, mb), (more_s, more_mb) in [[result[job] for result in results]]
        ]
        report(
            f"Ten times the users, items and ratings; one item for all: {has_bestseller}", rows, 2
        )


def without_a_matrix(folder, name, measure, user_based):
    before, options = peak_mb(), {"user_based": user_based, "storage": "on_demand"}
    label, measure = measure, closeness if measure == "formula" else measure
    elapsed = seconds(fit_and_test(KNNWithMeans, *split(folder, name), name=measure, **options))
    return {"data": name, "measure": label, "seconds": elapsed, "MB": peak_mb() - before}


def on_demand(folder):
    cases = [("epinions", measure, False) for measure in ("pearson", "jaccard", "ratio_sparse")]
    cases += [("ml-1m", measure, True) for measure in ("pearson", "formula")]
    report("fit + test", [in_new_process(without_a_matrix, folder, *case) for case in cases], 1)


def first_answer(path):
    return seconds(lambda: load_model(path).recommend("1"))


def saving(folder):
    model = item_knn(storage="auto").fit(load(folder, "ml-latest-small"))
    model.recommend_all()
    with tempfile.TemporaryDirectory() as scratch:
        model.save(path := Path(scratch, "model"))
        row = {
            "MB": path.stat().st_size / 1e6,
            "load + recommend s": in_new_process(first_answer, path),
        }
    report("Item jaccard on ml-latest-small, saved", [row])


if __name__ == "__main__":
    run_parts(
        __doc__,
        ten_million,
        hundred_million,
        lists_in_bands,
        events,
        common_feature,
        growth,
        on_demand,
        saving,
    )
