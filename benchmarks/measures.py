"""The time of each measure beside our own pearson, and the peak memory of a dense fit."""

import gc

import psutil

from common import fit_and_test, in_new_process, medians, parser, peak_mb, report, split
from surprise_ext import KNNWithMeans
from surprise_ext._measures.registry import MEASURES


def times(folder, name, repeats):
    trainset, testset = split(folder, name)
    jobs = {
        measure: fit_and_test(KNNWithMeans, trainset, testset, name=measure) for measure in MEASURES
    }
    jobs["cosine, whole profiles"] = fit_and_test(
        KNNWithMeans, trainset, testset, name="cosine", common_ratings_only=False
    )
    return medians(jobs, repeats)


def memory(folder, measure):
    trainset, testset = split(folder, "ml-1m")
    gc.collect()
    loaded = psutil.Process().memory_info().rss / 1e6
    fit_and_test(KNNWithMeans, trainset, testset, name=measure)()
    matrix = 8 * trainset.n_users**2 / 1e6
    return {"measure": measure, "matrix MB": matrix, "other MB": peak_mb() - loaded - matrix}


def main():
    folder = parser(__doc__).parse_args().folder
    # First, while this process is small: a child's peak starts from its parent's.
    rows = [in_new_process(memory, folder, name) for name in ("pearson", "ratio_sparse", "bcf")]
    report("Peak memory above the loaded trainset, ml-1m", rows, 0)

    results = {name: times(folder, name, 5) for name in ("ml-1m", "ml-100k", "jester")}
    print({name: f"pearson takes {result['pearson']:.3f} s" for name, result in results.items()})
    rows = [
        {"measure": measure, **{name: r[measure] / r["pearson"] for name, r in results.items()}}
        for measure in results["ml-1m"]
    ]
    report("fit + test, as a multiple of pearson's", rows, 2)


if __name__ == "__main__":
    main()
