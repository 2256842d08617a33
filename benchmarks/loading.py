"""load_ratings beside Surprise's loader on ml-1m, and at ten times that size."""

import tempfile
from pathlib import Path

from surprise import Dataset, Reader

from common import FILES, in_new_process, medians, parser, peak_mb, report, seconds
from surprise_ext import load_ratings


def one_load(path):
    before = peak_mb()
    return {"seconds": seconds(lambda: load_ratings(path)), "peak MB": peak_mb() - before}


def write_copies(source, target, copies):
    """Each copy gets its own users."""
    with target.open("w") as out:
        for copy in range(copies):
            with source.open() as lines:
                out.writelines(f"{copy}{line}" for line in lines)
    return target


def main():
    path = parser(__doc__).parse_args().folder / FILES["ml-1m"]
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "ratings.dat")
        rows = [
            {"copies": copies, **in_new_process(one_load, write_copies(path, target, copies))}
            for copies in (1, 10)
        ]
    report("Growth", rows, 1)
    jobs = {
        "Surprise": lambda: Dataset.load_from_file(path, Reader("ml-1m")),
        "load_ratings": lambda: load_ratings(path),
    }
    report("Seconds on ml-1m", [medians(jobs, 7)], 2)


if __name__ == "__main__":
    main()
