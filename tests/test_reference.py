"""Every public name says what it takes and gives, for the generated reference."""

import dataclasses
import importlib
import inspect
import pydoc
import re
import typing
from collections import Counter

import pytest

import facebench

MODULES = [
    "",
    ".base",
    ".tasks",
    ".datasets",
    ".io",
    ".preprocessing",
    ".models",
    ".results",
    ".testing",
]


def public_names():
    for module in map(
        importlib.import_module, [*(f"facebench{n}" for n in MODULES), "facebench_tasks"]
    ):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isfunction(value) or inspect.isclass(value):
                yield f"{module.__name__}.{name}", value


def callables_of(value):
    """Give a function, or a class with its own public methods. Overrides inherit their text."""
    yield value
    for name, member in vars(value).items() if inspect.isclass(value) else ():
        function = getattr(member, "__func__", member)
        inherited = any(hasattr(base, name) for base in value.__mro__[1:])
        if inspect.isfunction(function) and not name.startswith("_") and not inherited:
            yield function


def gaps_in(value):
    text = inspect.getdoc(value) or ""
    if inspect.isclass(value):
        is_record = dataclasses.is_dataclass(value) or issubclass(value, tuple)
        value = None if is_record else vars(value).get("__init__")
        if not inspect.isfunction(value) or not value.__module__.startswith("facebench"):
            return [] if text else ["a summary"]
    signature = inspect.signature(value)
    listed = re.findall(r"^\*{0,2}(\w[\w, *]*?)(?: :.*)?$", text.partition("Parameters\n")[2], re.M)
    described = {name.strip(" *") for line in listed for name in line.split(",")}
    gaps = [name for name in signature.parameters if name not in {*described, "self", "cls"}]
    returned = str(signature.return_annotation)
    if not re.search(r"None$|Self$|_empty", returned.removesuffix("| None")):
        gaps += [] if re.search(r"^(Returns|Yields)\n", text, re.M) else ["what it returns"]
    return gaps


@pytest.mark.parametrize(
    ("name", "value"), list(public_names()), ids=lambda v: v if type(v) is str else ""
)
def test_a_public_name_describes_its_parameters_and_result(name, value):
    assert {own.__qualname__: gaps for own in callables_of(value) if (gaps := gaps_in(own))} == {}


def test_help_opens_with_a_signature_of_at_most_half_a_screen():
    lengths = {
        function.__qualname__: len(str(inspect.signature(function)))
        for _, value in public_names()
        if not (inspect.isclass(value) and issubclass(value, Exception | str))
        for function in callables_of(value)
    }
    assert {name: length for name, length in lengths.items() if length > 12 * 80} == {}


def test_the_help_of_compare_lists_every_keyword_and_they_keep_their_types():
    opening = pydoc.render_doc(facebench.compare, renderer=pydoc.plaintext).partition("Measure")[0]
    typed = typing.get_type_hints(facebench.compare).keys() - {"return"}
    assert set(re.findall(r"(\w+)=", opening)) == typed > {"data", "degrade", "pin"}


def test_no_two_public_classes_share_a_name():
    names = Counter(value.__name__ for value in {value for _, value in public_names()})
    assert [name for name, count in names.items() if count > 1] == []
