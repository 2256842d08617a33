"""Experiments and metrics, for any Surprise algorithm."""

from ._compare import compare, evaluate_ranking, precision_recall_at_k
from ._plot import plot_sweep
from ._significance import paired_test
from ._sparsity import sweep, thin

__all__ = [
    "compare",
    "evaluate_ranking",
    "paired_test",
    "plot_sweep",
    "precision_recall_at_k",
    "sweep",
    "thin",
]
