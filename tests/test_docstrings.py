"""Every public name has a docstring with an example, and the examples run."""

import doctest
import importlib
import inspect
import pkgutil

import pytest

import surprise_ext
from surprise_ext import datasets, evaluation, model_selection, similarities

MODULES = [one.name for one in pkgutil.walk_packages(surprise_ext.__path__, "surprise_ext.")]
PUBLIC = [
    value
    for module in (surprise_ext, datasets, evaluation, model_selection, similarities)
    for value in (getattr(module, name) for name in module.__all__)
    if getattr(value, "__module__", "").startswith("surprise_ext")
]


def names_set_by(module):
    """What the examples in a module's own docstring define."""
    names = {}
    for example in doctest.DocTestParser().get_examples(module.__doc__ or ""):
        exec(example.source, names)
    return names


def examples_of(name):
    module = importlib.import_module(name)
    found = doctest.DocTestFinder().find(module, extraglobs=names_set_by(module))
    return [test for test in found if test.examples]


@pytest.mark.parametrize(
    "test", [t for name in MODULES for t in examples_of(name)], ids=lambda t: t.name
)
def test_example(test):
    test.globs |= names_set_by(surprise_ext)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test).failed == 0


@pytest.mark.parametrize("value", PUBLIC, ids=lambda value: value.__name__)
def test_a_public_name_has_an_example_and_its_members_have_docstrings(value):
    assert ">>>" in value.__doc__
    members = [
        (name, member)
        for cls in getattr(value, "__mro__", ())
        if cls.__module__.startswith("surprise_ext")
        for name, member in vars(cls).items()
        if not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property))
    ]
    assert [name for name, member in members if not member.__doc__] == []
