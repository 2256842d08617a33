"""The RMSE of KNNBlend and KNNAuto beside Surprise's best and a factorisation machine."""

import warnings

import numpy as np
import pandas as pd
import surprise
from joblib import Parallel, delayed

import peers
from common import RATED, load, medians, report, run_parts, split
from speed import stock_split
from surprise_ext import (
    SVD,
    BaselineOnly,
    KNNAuto,
    KNNBaseline,
    KNNBlend,
    KNNWithMeans,
    SVDpp,
    load_ratings,
)
from surprise_ext.blend import _parts
from surprise_ext.evaluation import compare, thin
from surprise_ext.model_selection import KFold, LeaveLastOut, TimeSplit, train_test_split

ITEM_BASED = {"name": "pearson_baseline", "user_based": False}
SETS = [(name, None) for name in RATED]
SETS += [("ml-100k", level) for level in (0.97, 0.98, 0.99, 0.995, 0.999)]
SPARSE_SETS = ["douban", "flixster", "yahoo-music"]
HEADLINE_MEASURES = ["ratio_sparse", "adjusted_cosine", "jaccard", "variance_weighted_pearson"]


def sides_of(folder, name, sparsity, seed):
    warnings.filterwarnings("ignore", ".*leaves out the")
    data = load(folder, name)
    return train_test_split(
        thin(data, sparsity, seed) if sparsity else data, 0.2, random_state=seed
    )


def rmse(algo, trainset, testset):
    return surprise.accuracy.rmse(algo.fit(trainset).test(testset), verbose=False)


def of_ours(trainset, testset, seed):
    return {cls.__name__: rmse(cls(seed), trainset, testset) for cls in (KNNAuto, KNNBlend)}


def of_surprise(trainset, testset, seed):
    """Our classes give Surprise's numbers, also where Surprise runs out of memory."""
    algos = {
        "BaselineOnly": BaselineOnly(verbose=False),
        "KNNBaseline": KNNBaseline(sim_options=ITEM_BASED, verbose=False),
        "SVD": SVD(random_state=seed),
        "SVD tuned": SVD(n_epochs=50, lr_all=0.01, reg_all=0.1, random_state=seed),
        "SVD++": SVDpp(random_state=seed),
    }
    return {label: rmse(algo, trainset, testset) for label, algo in algos.items()}


def of_myfm(trainset, testset, seed):
    misses = peers.myfm_estimates(trainset, testset, seed) - [rating for *_, rating in testset]
    return {"myfm": np.sqrt(np.mean(misses**2))}


def of_ratio_sparse(trainset, _, seed):
    """On a validation split of the trainset: the default parts, without it and with it."""
    sides = train_test_split(load_ratings(peers.frame(trainset)), 0.2, random_state=seed)
    scores = {"without": rmse(KNNBlend(seed), *sides)}
    _parts.NEIGHBORHOODS.append(("ratio_sparse", 0, 40, 3))
    try:
        return scores | {"gain": scores["without"] - rmse(KNNBlend(seed), *sides)}
    finally:
        _parts.NEIGHBORHOODS.pop()


def scored(score, folder, name, sparsity, seed):
    label = f"{name} at {sparsity:.1%}" if sparsity else name
    return {"data": label, **score(*sides_of(folder, name, sparsity, seed), seed)}


def table(score, folder, sets=SETS, n_seeds=3):
    tasks = (delayed(scored)(score, folder, *one, seed) for one in sets for seed in range(n_seeds))
    means = pd.DataFrame(Parallel(-1)(tasks)).groupby("data", sort=False).mean()
    report(f"RMSE, 80/20, mean of {n_seeds} seeds", means.reset_index(), 4)


def ours(folder):
    table(of_ours, folder)


def stock(folder):
    table(of_surprise, folder)


def myfm(folder):
    """The two largest sets are left out, since this peer takes minutes for each fit there."""
    table(of_myfm, folder, [one for one in SETS if one[0] not in ("ml-1m", "epinions")])


def ratio_sparse(folder):
    table(of_ratio_sparse, folder, [("movietweetings", None), *SETS[-3:]], 10)


def sparse(folder):
    """The published splits. Only KNNBlend draws random numbers, so the others run once."""
    rows = []
    for name in SPARSE_SETS:
        trainset = load(folder, name).build_full_trainset()
        testset = load(folder, f"{name}-test").build_full_trainset().build_testset()
        by_seed = [rmse(KNNBlend(seed), trainset, testset) for seed in range(3)]
        print(name, "KNNBlend by seed", np.round(by_seed, 4), flush=True)
        scores = {"KNNBlend": np.mean(by_seed)}
        scores["BaselineOnly"] = rmse(BaselineOnly(verbose=False), trainset, testset)
        for side in ("user", "item"):
            for measure in (*HEADLINE_MEASURES, "pearson"):
                options = {"name": measure, "user_based": side == "user"}
                algo = KNNWithMeans(sim_options=options, verbose=False)
                scores[f"{side} {measure}"] = rmse(algo, trainset, testset)
        rows += [{"model": model, "data": name, "rmse": score} for model, score in scores.items()]
    by_model = pd.DataFrame(rows).pivot_table("rmse", "model", "data", sort=False)
    report(
        "RMSE in the published splits; KNNBlend's is a mean of 3 seeds", by_model.reset_index(), 4
    )


def times(folder):
    theirs = surprise.KNNBaseline(sim_options={"name": "pearson_baseline"}, verbose=False)
    own_sides, stock_sides = split(folder, "ml-100k"), stock_split(folder, "ml-100k")
    jobs = {
        "KNNBlend": lambda: rmse(KNNBlend(0), *own_sides),
        "KNNAuto": lambda: rmse(KNNAuto(0), *own_sides),
        "Surprise's KNNBaseline": lambda: rmse(theirs, *stock_sides),
        "myfm": lambda: peers.myfm_estimates(*split(folder, "ml-100k"), 0),
    }
    report("Seconds for fit + test on ml-100k", [medians(jobs, 3)], 2)


def blend_with_times(folder):
    warnings.filterwarnings("ignore", ".*leaves out the")
    algos, rows = {times: KNNBlend(0, times=times) for times in (False, True)}, []
    for name in ("ml-100k", "ml-latest-small", "movietweetings"):
        for cv in (KFold(5, 0), LeaveLastOut(0.2), TimeSplit(0.2)):
            table = compare(algos, load(folder, name), cv)
            scores = {"without": table.rmse[0], "with": table.rmse[1]}
            factor = {"time factor": table.seconds[1] / table.seconds[0]}
            rows.append({"data": name, "split": type(cv).__name__, **scores, **factor})
    report("RMSE of KNNBlend(times=)", rows, 4)


if __name__ == "__main__":
    run_parts(__doc__, times, blend_with_times, ours, stock, myfm, ratio_sparse, sparse)
