"""Experiments and metrics, for any Surprise algorithm."""

from ._backtest import Backtest, backtest
from ._experiments import compare, study
from ._fitted_models import evaluate_ranking, precision_recall_at_k
from ._plot import plot_sweep
from ._plot_differences import plot_differences
from ._significance import paired_test
from ._sparsity import sweep, thin
from ._tables import results_table

__all__ = [
    "Backtest",
    "backtest",
    "compare",
    "evaluate_ranking",
    "paired_test",
    "plot_differences",
    "plot_sweep",
    "precision_recall_at_k",
    "results_table",
    "study",
    "sweep",
    "thin",
]
