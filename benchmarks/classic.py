"""Fit + test of the algorithms without neighbours, beside Surprise's, on one thread."""

from functools import partial

import surprise
from surprise.model_selection import train_test_split

import surprise_ext
from common import FILES, around, in_new_process, report, run_parts, seconds

NAMES = ["SVD", "SVDpp", "NMF", "SlopeOne", "CoClustering", "BaselineOnly"]
EPOCHS = 20  # the default of SVDpp


def sides(package, folder, name):
    """Each package has its own Dataset and split, with the same seed."""
    data = package.Dataset.load_from_file(folder / FILES[name], surprise.Reader(name))
    split = train_test_split if package is surprise else package.model_selection.train_test_split
    return split(data, 0.2, random_state=0)


def fit_and_test(cls, trainset, testset, **settings):
    algo = cls(**settings)
    algo.verbose = False
    return algo.fit(trainset).test(testset)


def rows_of(folder, data):
    theirs, ours = (sides(package, folder, data) for package in (surprise, surprise_ext))
    rows = []
    for name in NAMES:
        own = partial(seconds, partial(fit_and_test, getattr(surprise_ext, name), *ours))
        stock, factor = partial(fit_and_test, getattr(surprise, name), *theirs), 1
        if (name, data) == (
            "SVDpp",
            "ml-1m",
        ):  # a sample: one epoch, and as small a part of the test
            sample = theirs[1][::EPOCHS]
            stock, factor = (
                partial(fit_and_test, surprise.SVDpp, theirs[0], sample, n_epochs=1),
                EPOCHS,
            )
        slow, quick = around(stock, [own], repeats=2)
        times = {"Surprise s": factor * slow, "ours s": quick, "ratio": factor * slow / quick}
        rows.append({"data": data, "algorithm": name, **times})
    return rows


def small(folder):
    report("Fit + test, 80/20", in_new_process(rows_of, folder, "ml-100k", threads=1))


def large(folder):
    report("Fit + test, 80/20", in_new_process(rows_of, folder, "ml-1m", threads=1))


if __name__ == "__main__":
    run_parts(__doc__, small, large)
