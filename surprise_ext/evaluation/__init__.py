"""Experiments and metrics, for any Surprise algorithm."""

from ._compare import compare
from ._metrics import precision_recall_at_k
from ._plot import plot_sweep
from ._ranking import evaluate_ranking
from ._sparsity import sweep, thin

__all__ = ["compare", "evaluate_ranking", "plot_sweep", "precision_recall_at_k", "sweep", "thin"]
