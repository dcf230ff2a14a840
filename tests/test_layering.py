"""Plugins and protocols use only the public names. import-linter holds the layers of the core."""

import ast
import importlib
from pathlib import Path

import pytest

import facebench


def imports_of(package):
    root = Path(importlib.import_module(package).__file__).parent
    others = {"facebench", "facebench_tasks"} - {package}
    for file in root.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in others:
                yield from ((node.module, alias.name) for alias in node.names)


@pytest.mark.parametrize("package", ["facebench_methods", "facebench_tasks", "facebench_protocols"])
def test_built_in_plugins_import_only_public_names(package):
    imports = set(imports_of(package))
    assert imports
    assert not {
        (module, name)
        for module, name in imports
        if name not in getattr(importlib.import_module(module), "__all__", ())
    }


@pytest.mark.parametrize("name", ["pipeline", "registry"])
def test_a_function_keeps_its_name_beside_a_module_of_that_name(name):
    importlib.import_module(f"facebench.{name}")
    assert callable(getattr(facebench, name))
