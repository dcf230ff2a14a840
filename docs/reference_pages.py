"""A Sphinx extension that writes the pages of reference/ from the code."""

import importlib
import inspect
import re

import typer
from sphinx.ext.napoleon import Config, NumpyDocstring

import facebench
from facebench.cli.app import add_plugin_commands
from facebench.cli.app import app as command_line
from facebench.registry import role_of

MODULES = [
    "facebench",
    "facebench.base",
    "facebench.tasks",
    "facebench.datasets",
    "facebench.io",
    "facebench.preprocessing",
    "facebench.models",
    "facebench.results",
    "facebench.testing",
    "facebench_tasks",
]
OTHER_NAMES = ["facebench_protocols.Arrays", "facebench_methods.lie_distances"]
EXPERIMENTS = (facebench.Protocol, facebench.Task)


def _rst(text):
    return f"```{{eval-rst}}\n{text}\n```"


def _table(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("|".join(["", *(c.replace("|", r"\|") for c in line), ""]) for line in lines)


def _as_markdown(help_text):
    """Put a help text on one line, and escape Markdown's marks outside its code spans."""
    line = " ".join(help_text.split())
    return re.sub(r"(`[^`]*`)|[_*<]", lambda match: match[1] or "\\" + match[0], line)


def commands(group=None, path="facebench"):
    """Yield each command's help, with a table of its arguments and options."""
    for name, command in (group or typer.main.get_command(command_line)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
            continue
        yield f"## `{path} {name}`"
        yield command.help
        context = typer.Context(command)
        records = filter(None, (option.get_help_record(context) for option in command.params))
        if rows := [(f"`{usage}`", _as_markdown(text)) for usage, text in records]:
            yield _table(["Argument or option", "Meaning"], rows)


def _describe_part(part):
    yield f"### `{part.name}`"
    docstring = NumpyDocstring(inspect.cleandoc(part.__doc__), Config(napoleon_use_param=False))
    yield _rst(docstring)
    rows = [
        (f"`{name}`", f"`{value}`", ", ".join(map(str, part.candidates.get(name, ()))))
        for name, value in part().get_params(deep=False).items()
    ]
    if rows:
        yield _table(["Parameter", "Default", "Tuned among"], rows)
    if levels := getattr(part, "levels", ()):
        yield f"Its default levels are {', '.join(map(str, levels))}."
    for data in getattr(part, "data_sets", ()):
        yield f"Data: {data.title}, from {data.url or data.source}. {data.terms}"
    for citation in part.citations:
        yield f"Source: {citation.text}"


def parts(*, experiments=False):
    """Yield the installed parts by role: either the protocols and tasks, or all the others."""
    by_role = {}
    for entry in facebench.registry().entries():
        if issubclass(entry.part, EXPERIMENTS) == experiments:
            by_role.setdefault(role_of(entry.part), []).append(entry.part)
    for role, parts_of_role in by_role.items():
        yield f"## {role.capitalize()}s"
        for part in parts_of_role:
            yield from _describe_part(part)


def _describe_name(module_name, name, value):
    directive = "autoclass" if inspect.isclass(value) else "autofunction"
    return f".. currentmodule:: {module_name}\n.. {directive}:: {name}\n"


def python_api():
    """Yield each public class and function once, under the first module that offers it."""
    described = set()
    for module in map(importlib.import_module, MODULES):
        yield f"## `{module.__name__}`"
        constants = []
        for name in sorted(module.__all__, key=lambda name: (name[0].isupper(), name)):
            value = getattr(module, name)
            if inspect.isclass(value) or inspect.isfunction(value):
                if value not in described:
                    yield _rst(_describe_name(module.__name__, name, value))
                described.add(value)
            elif not inspect.ismodule(value):
                constants.append(f"`{name}`")
        if constants:
            yield f"This module also has {', '.join(constants)}."
    yield "## Other packages"
    for full_name in OTHER_NAMES:
        module_name, name = full_name.split(".")
        value = getattr(importlib.import_module(module_name), name)
        yield _rst(_describe_name(module_name, name, value))


PAGES = {
    "docs/reference/commands": commands,
    "docs/reference/parts": parts,
    "docs/reference/protocols": lambda: parts(experiments=True),
    "docs/reference/python": python_api,
}


def _fill_page(app, page, source):
    if page in PAGES:
        source[0] = "\n\n".join([source[0], *PAGES[page]()])


def _skip_scikit_learns_setters(app, what, name, value, skip, options):
    return skip or bool(re.fullmatch(r"set_\w+_request", name))


def setup(app):
    """Register the extension with Sphinx."""
    add_plugin_commands()
    app.connect("source-read", _fill_page)
    app.connect("autodoc-skip-member", _skip_scikit_learns_setters)
