"""KNNAuto's RMSE beside the best of Surprise's algorithms, and the time of its fit."""

import pandas as pd
import surprise
from joblib import Parallel, delayed
from surprise.model_selection import train_test_split

import surprise_ext
from common import FILES, load, medians, parser, report, split
from surprise_ext.evaluation import thin

ITEM_BASED = {"name": "pearson_baseline", "user_based": False}
SETS = [(name, None) for name in FILES]
SETS += [("ml-100k", level) for level in (0.97, 0.98, 0.99, 0.995, 0.999)]


def rmses(folder, name, sparsity, seed):
    data = load(folder, name)
    data = thin(data, sparsity, seed) if sparsity else data
    trainset, testset = train_test_split(data, test_size=0.2, random_state=seed)
    algos = {
        "BaselineOnly": surprise.BaselineOnly(verbose=False),
        # Ours predicts Surprise's numbers (parity.py), also where Surprise runs out of memory.
        "KNNBaseline": surprise_ext.KNNBaseline(sim_options=ITEM_BASED, verbose=False),
        "SVD": surprise.SVD(random_state=seed),
        "SVD tuned": surprise.SVD(n_epochs=50, lr_all=0.01, reg_all=0.1, random_state=seed),
        "KNNAuto": surprise_ext.KNNAuto(random_state=seed, verbose=False),
    }
    scores = {
        label: surprise.accuracy.rmse(algo.fit(trainset).test(testset), verbose=False)
        for label, algo in algos.items()
    }
    return {"data": f"{name} at {sparsity:.1%}" if sparsity else name, **scores}


def main():
    folder = parser(__doc__).parse_args().folder
    trainset, testset = split(folder, "ml-100k")
    stock = surprise.KNNBaseline(sim_options=ITEM_BASED, verbose=False)
    jobs = {
        "KNNAuto fit": lambda: surprise_ext.KNNAuto(0, verbose=False).fit(trainset),
        "Surprise fit + test": lambda: stock.fit(trainset).test(testset),
        "the same with its defaults": lambda: (
            surprise.KNNBaseline(verbose=False).fit(trainset).test(testset)
        ),
    }
    report("Seconds on ml-100k", [medians(jobs, 3)], 2)

    runs = Parallel(-1)(delayed(rmses)(folder, *one, seed) for one in SETS for seed in range(3))
    table = pd.DataFrame(runs).groupby("data", sort=False).mean()
    table["KNNAuto - best"] = table.KNNAuto - table.drop(columns="KNNAuto").min(axis=1)
    report("RMSE, 80/20, mean of 3 seeds", table.reset_index(), 4)


if __name__ == "__main__":
    main()
