"""Time and memory on large data, and how both grow. Memory is the peak above the imports."""

import tempfile
import time
import warnings
from pathlib import Path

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
from surprise_ext import KNNAuto, KNNBasic, KNNBlend, KNNRidge, KNNWithMeans, dump, load_ratings
from surprise_ext.model_selection import GridSearchCV, KFold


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


def five_million(_):
    frame, rows = synthetic(100_000, 20_000, 53).head(5_000_000), []
    for label, table in {"no": frame.drop(columns="timestamp"), "yes": frame}.items():
        for job, (elapsed, megabytes) in measured(table, list(JOBS)[:2]).items():
            per_rating = {"bytes a rating": 1e6 * megabytes / len(frame)}
            rows.append({"times": label, "job": job, "seconds": elapsed, **per_rating})
    co_ratings = (frame.user.value_counts() ** 2).sum()
    report(f"From a CSV of {len(frame):,} ratings, with {co_ratings:,} item co-ratings", rows, 1)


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
    return seconds(lambda: dump.load(path)[1].recommend("1"))


def saving(folder):
    model = item_knn(storage="auto").fit(load(folder, "ml-latest-small"))
    model.recommend_all()
    with tempfile.TemporaryDirectory() as scratch:
        dump.dump(path := Path(scratch, "model"), algo=model)
        row = {
            "MB": path.stat().st_size / 1e6,
            "load + recommend s": in_new_process(first_answer, path),
        }
    report("Item jaccard on ml-latest-small, saved", [row])


if __name__ == "__main__":
    run_parts(__doc__, five_million, growth, on_demand, saving)
