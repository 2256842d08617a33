"""Whole scripts from start to exit, with `surprise` and with that word replaced."""

import compileall
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import surprise_ext
from common import FILES, around, medians, report, run_parts, seconds

START = """
import sys
from surprise import SVD, Dataset, KNNWithMeans, Reader
from surprise.model_selection import GridSearchCV, KFold, cross_validate
data = Dataset.load_from_file(sys.argv[1], Reader("ml-100k"))
algo = KNNWithMeans(sim_options={"name": "pearson"})
"""
TOP_N = """
trainset = data.build_full_trainset()
by_user = {}
for user, item, _, est, _ in algo.fit(trainset).test(trainset.build_anti_testset()):
    by_user.setdefault(user, []).append((est, item))
lists = {user: sorted(scored, reverse=True)[:10] for user, scored in by_user.items()}
"""
# As the utilities of Microsoft's `recommenders` do it: from a frame, to a frame of unseen pairs.
EVERY_PAIR = """
import pandas as pd
frame = pd.read_csv(sys.argv[1], sep="\\t", names=["user", "item", "rating"], usecols=[0, 1, 2])
algo = SVD().fit(Dataset.load_from_df(frame, Reader("ml-100k")).build_full_trainset())
users, items, rows = frame.user.unique(), frame.item.unique(), []
for user in users:
    for item in items:
        rows.append([user, item, algo.predict(user, item).est])
every = pd.DataFrame(rows, columns=["user", "item", "prediction"])
every = every.merge(frame, "left", on=["user", "item"])
unseen = every[every.rating.isna()].drop(columns="rating")
"""
SCRIPTS = {
    "5-fold cross_validate of a k-NN": START + "cross_validate(algo, data, cv=KFold(5, 0))",
    "GridSearchCV of a k-NN": START
    + """
grid = {"k": [20, 40], "sim_options": {"name": ["msd", "pearson"]}}
GridSearchCV(KNNWithMeans, grid, cv=KFold(3, 0)).fit(data)
""",
    "top 10 of a k-NN through build_anti_testset": START + TOP_N,
    "5-fold cross_validate of SVD": START + "cross_validate(SVD(), data, cv=KFold(5, 0))",
    "GridSearchCV of SVD": START
    + """
grid = {"n_factors": [50, 100], "lr_all": [0.005, 0.01], "reg_all": [0.02, 0.1]}
GridSearchCV(SVD, grid, cv=KFold(3, 0)).fit(data)
""",
    "5-fold cross_validate of every algorithm": START
    + """
import surprise
for name in (
    "SVD SVDpp NMF SlopeOne CoClustering BaselineOnly NormalPredictor "
    "KNNBasic KNNWithMeans KNNWithZScore KNNBaseline"
).split():
    cross_validate(getattr(surprise, name)(), data, cv=KFold(5, 0))
""",
    "top 10 of SVD through build_anti_testset": START + "algo = SVD()" + TOP_N,
    "every pair of SVD in a loop of predict": START + EVERY_PAIR,
}


def run(code, package, path=""):
    command = [sys.executable, "-c", code.replace("surprise", package), path]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def whole(folder):
    rows = []
    for label, code in SCRIPTS.items():
        theirs, ours = (
            partial(run, code, package, folder / FILES["ml-100k"])
            for package in ("surprise", "surprise_ext")
        )
        stock, own = around(theirs, [partial(seconds, ours)], repeats=1)
        rows.append({"script": label, "Surprise s": stock, "ours s": own, "ratio": stock / own})
    report("On ml-100k", rows, 2)
    draw(pd.DataFrame(rows).sort_values("Surprise s"))


def draw(table):
    """Write the README's chart."""
    figure = Figure((7.6, 3.8), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(table))
    theirs = axes.barh(places + 0.2, table["Surprise s"], 0.4, color="0.7", label="Surprise")
    ours = axes.barh(places - 0.2, table["ours s"], 0.4, color="C0", label="surprise-ext")
    axes.bar_label(theirs, fmt="%.0f s", padding=3, fontsize=8)
    axes.bar_label(ours, fmt="%.1f s", padding=3, fontsize=8)
    axes.set_yticks(places, table.script)
    axes.set_xlabel("Seconds from start to exit, on MovieLens 100K")
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(Path(__file__).parents[1] / "docs/speed.png", dpi=110)


def importing(_):
    code = "from surprise import KNNBasic, Dataset"
    jobs = {package: partial(run, code, package) for package in ("surprise", "surprise_ext")}
    report(f"Seconds for a process that runs: {code}", [medians(jobs, 21)])


if __name__ == "__main__":
    compileall.compile_dir(surprise_ext.__path__[0], quiet=1)  # as pip does when it installs
    run_parts(__doc__, whole, importing)
