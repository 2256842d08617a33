"""Surprise's `dump`, with a write that cannot cost the earlier file."""

from functools import partial
from typing import Any

from surprise import dump as stock

from ._core import files
from ._model.file import form_of, load_model

__all__ = ["dump", "load"]


def dump(file_name: Any, predictions: Any = None, algo: Any = None, verbose: int = 0) -> None:
    """Pickle predictions, an algorithm or both, as Surprise does. `model.save` needs no pickle."""
    mode = algo._most_open_mode_() if hasattr(algo, "_most_open_mode_") else files.ANY_MODE
    files.write_whole(file_name, partial(stock.dump, predictions=predictions, algo=algo), mode)
    if verbose:
        print("The dump has been saved as file", file_name)


def load(file_name: Any) -> tuple[Any, Any]:
    """Return (predictions, algorithm) from a file of `dump` or of `model.save`.

    A pickle can run any code, so open only files that you trust. `load_model` runs none.
    """
    is_model_file = not files.is_stream(str(file_name)) and form_of(file_name) == "zip"
    return (None, load_model(file_name)) if is_model_file else stock.load(file_name)
