"""What `compare` and `sweep` share: their arguments, and one fitted copy for each run."""

import copy
import time
from collections.abc import Hashable, Mapping
from typing import Any

from surprise import AlgoBase, Dataset, Trainset

Algorithms = Mapping[Hashable, AlgoBase]


def check_algorithms(algos: Any) -> None:
    if not isinstance(algos, Mapping):
        raise TypeError(
            f"algos is a {type(algos).__name__}. Give a dict of labels to algorithms, such as "
            "{'basic': KNNBasic()}."
        )
    if not algos:
        raise ValueError("algos is empty. Give at least one, such as {'basic': KNNBasic()}.")
    for label, algo in algos.items():
        if isinstance(algo, type) or not hasattr(algo, "fit"):
            raise TypeError(f"algos[{label!r}] is {algo!r}. Give an instance, such as KNNBasic().")


def check_dataset(data: Any) -> None:
    if not isinstance(data, Dataset):
        raise TypeError(
            f"data is a {type(data).__name__}. Give a Surprise Dataset, such as one from "
            "load_ratings or Dataset.load_from_df."
        )


def fitted_copy(algo: AlgoBase, trainset: Trainset) -> tuple[AlgoBase, float]:
    """A quiet copy fitted to the trainset, and the seconds that the fit took."""
    algo = copy.deepcopy(algo)
    algo.verbose = False
    start = time.perf_counter()
    algo.fit(trainset)
    return algo, time.perf_counter() - start
