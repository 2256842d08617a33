"""Check on all of ml-100k that Surprise's measures give Surprise's bits."""

import sys
from itertools import product

import surprise

import surprise_ext
from common import report, run_parts, split

CLASSES = ["KNNBasic", "KNNWithMeans", "KNNWithZScore", "KNNBaseline"]
MEASURES = ["cosine", "msd", "pearson", "pearson_baseline"]


def parity(folder):
    trainset, testset = split(folder, "ml-100k")
    rows = []
    for cls, name, user_based in product(CLASSES, MEASURES, [True, False]):
        options = {"name": name, "user_based": user_based}
        ours, stock = (
            getattr(package, cls)(sim_options=options, verbose=False).fit(trainset)
            for package in (surprise_ext, surprise)
        )
        same = {
            "same matrix": ours.sim.tobytes() == stock.sim.tobytes(),
            "same predictions": ours.test(testset) == stock.test(testset),
        }
        rows.append({"class": cls, **options, **same})
    report("Bit parity with Surprise", rows)
    sys.exit(not all(row["same matrix"] and row["same predictions"] for row in rows))


if __name__ == "__main__":
    run_parts(__doc__, parity)
