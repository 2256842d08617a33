"""Build the pages of the public API from its docstrings: python docs/build_api.py FOLDER."""

import inspect
import sys
from pathlib import Path

import pdoc

import surprise_ext
from surprise_ext import model_selection


def show_inherited_methods(cls):
    """pdoc leaves out what a class has from a private base, such as a model's list methods."""
    for name, member in inspect.getmembers(cls, inspect.isfunction):
        if not name.startswith("_") and member.__module__.startswith("surprise_ext."):
            setattr(cls, name, inspect.getattr_static(cls, name))


for module in (surprise_ext, model_selection):
    for name in module.__all__:
        if inspect.isclass(value := getattr(module, name)):
            show_inherited_methods(value)

pdoc.render.configure(docformat="google", show_source=False, search=False)
SURPRISES_OWN = ["!surprise_ext.accuracy", "!surprise_ext.dump"]
pdoc.pdoc("surprise_ext", *SURPRISES_OWN, output_directory=Path(sys.argv[1]))
