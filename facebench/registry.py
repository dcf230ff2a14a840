"""The registry: finds parts in installed packages and in single files."""

import copy
import functools
import hashlib
import importlib.util
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import cloudpickle
import pluggy

from facebench._execution.imports import FILE_PLUGIN
from facebench._execution.sources import CORE
from facebench.base import hooks
from facebench.base.aligner import Aligner
from facebench.base.classifier import Classifier
from facebench.base.degradation import Degradation
from facebench.base.detection import Detector, Tracker
from facebench.base.functions import FunctionRepresentation
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array
from facebench.base.method import Recipe
from facebench.base.part import Part
from facebench.base.protocol import Protocol
from facebench.base.representation import Augmenter, Representation
from facebench.base.task import Task
from facebench.errors import InputError, UnknownNameError, blaming, describe_error, unknown_name

P = TypeVar("P", bound=Part)

ROLES: dict[type[Part], str] = {
    Protocol: "protocol",
    Task: "task",
    Augmenter: "augmenter",
    Representation: "representation",
    Kernel: "kernel",
    Classifier: "classifier",
    Recipe: "method",
    Detector: "detector",
    Tracker: "tracker",
    Aligner: "aligner",
    Degradation: "degradation",
}

_NAMESPACES = (Part, Task, Degradation)
"""Tasks and degradations never appear in a chain, so they may share a name with another part."""

NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")

_shared_files: dict[Path, ModuleType] = {}


@dataclass(frozen=True)
class Entry:
    """A registered class, and the distribution or file that it came from."""

    part: type[Part]
    origin: str
    version: str = ""


class Registry:
    """Parts by name. A plugin that is broken is noted in `failures`, and affects no other."""

    def __init__(self) -> None:
        self.failures: dict[str, str] = {}
        self._entries: dict[tuple[type[Part], str], list[Entry]] = defaultdict(list)
        self._defaults: dict[str, str] = {}
        self._optional: dict[str, str] = {}
        self._files: dict[Path, ModuleType] = {}

    def get(self, role: type[P], name: str, among: Iterable[str] | None = None) -> type[P]:
        """Return the class of a name. With `Part` as the role, any part will do.

        `among` narrows the names that an error suggests.
        """
        # A name in another namespace is looked up too, for an error that says what it is.
        namespaces = (_namespace(role), *_NAMESPACES)
        claims = (self._entries.get((namespace, name)) for namespace in namespaces)
        entries = next(filter(None, claims), [])
        if len(entries) > 1:
            raise InputError(_conflict(name, entries))
        if entries and issubclass(entries[0].part, role):
            return entries[0].part
        what = ROLES.get(role, "part")
        if entries:
            raise InputError(f"'{name}' is a {role_of(entries[0].part)}; expected a {what}.")
        broken = "".join(
            f"\n{plugin} failed to load: {why}" for plugin, why in self.failures.items()
        )
        if advice := self._optional.get(name):
            raise UnknownNameError(f"'{name}' isn't installed. {advice}{broken}", name)
        known = self.names(role) if among is None else among
        advice = " See `facebench list`. If your own file defines it, give that as --plugin."
        raise unknown_name(what, name, known, advice + broken)

    def make(self, role: type[P], name: str, among: Iterable[str] | None = None) -> P:
        """Return a new part, with its default parameters. The arguments are those of `get`."""
        with blaming(f"The constructor of {name}"):
            return self.get(role, name, among)()

    def restore(self, role: type[P], record: Mapping[str, Any], arrays: Mapping[str, Array]) -> P:
        """Rebuild a stored part.

        Parameters
        ----------
        role
            Its base class.
        record
            From `record_of`, perhaps with the "package" to name if the part isn't installed.
        arrays
            The output of its `export`.

        Returns
        -------
        Part
        """
        if record["name"] not in self.names(role):
            origin = f" from {record['package']}" if record.get("package") else ""
            raise InputError(
                f"It needs the {ROLES.get(role, 'part')} '{record['name']}'{origin}. Install its "
                "package, or give its file to --plugin."
            )
        kind = self.get(role, record["name"])
        part = kind(**{**kind.stored_defaults, **record["parameters"]})
        part.check()
        if "fingerprint" in record and part.fingerprint() != record["fingerprint"]:
            raise InputError(
                f"What {part.name} reads has changed since it was stored as {part!r}. Put the "
                "earlier files back, or fit it again."
            )
        return part.restore(arrays) if arrays else part

    def default(self, role: str) -> str:
        """Return the name that fills a role when the user names none. The last plugin wins."""
        if role not in self._defaults:
            raise InputError(f"No installed plugin offers a default {role}. Name one.")
        return self._defaults[role]

    def entries(self, role: type[Part] = Part) -> list[Entry]:
        """List the parts of one role, in the order of their registration."""
        entries = chain.from_iterable(self._entries.values())
        return [entry for entry in entries if issubclass(entry.part, role)]

    def names(self, role: type[Part] = Part) -> list[str]:
        """List the names of one role."""
        return list(dict.fromkeys(entry.part.name for entry in self.entries(role)))

    def conflicts(self) -> list[str]:
        """Describe each name that is claimed twice."""
        claims = self._entries.items()
        return [_conflict(name, entries) for (_, name), entries in claims if len(entries) > 1]

    def add(self, part: type[Part]) -> None:
        """Register a part that the core made for one comparison."""
        self._entries[_namespace(part), part.name].append(Entry(part, CORE))

    def load_entry_points(self) -> None:
        """Register the core's tasks, the other built-in parts, and then each plugin by name."""
        # pluggy's own loader stops at the first import that fails, and skips repeated names.
        points = [(point.dist, point) for point in metadata.entry_points(group=CORE) if point.dist]
        points.sort(key=lambda pair: (pair[0].name != CORE, pair[0].name, pair[1].module))
        for distribution, point in points:
            try:
                self._register(point.load(), distribution.name, distribution.version)
            except (Exception, SystemExit) as error:
                self.failures[f"{distribution.name} ({point.value})"] = describe_error(error)

    def load_file(self, path: Path) -> None:
        """Register the named parts that one Python file defines."""
        try:
            self._files[path] = _shared_files.get(path) or _import_file(path)
            self._register(self._files[path], str(path), "")
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The plugin {path} can't be loaded: {describe_error(error)}"
            ) from error

    @contextmanager
    def sharing_files(self) -> Iterator[None]:
        """Lend its plugin files to the registries made meanwhile, so no network loads twice."""
        _shared_files.update(self._files)
        try:
            yield
        finally:
            _shared_files.clear()

    def _register(self, module: ModuleType, origin: str, version: str) -> None:
        """Ask a module's hooks for its parts or, if it has none, take those that it defines."""
        manager = pluggy.PluginManager(CORE)
        manager.add_hookspecs(hooks)
        manager.register(module)
        manager.check_pending()
        offered = chain.from_iterable(manager.hook.facebench_parts() or [_defined_in(module)])
        parts = [type(p) if isinstance(p, FunctionRepresentation) else p for p in offered]
        if not parts:
            raise ValueError(
                "it offers no part. A part is a function under @facebench.representation, or a "
                "subclass that sets `name`"
            )
        for part in parts:
            _check_part(part)
        for part in parts:
            entries = self._entries[_namespace(part), part.name]
            if all(entry.part is not part for entry in entries):
                entries.append(Entry(part, origin, version))
        for defaults in manager.hook.facebench_defaults():
            self._defaults |= defaults
        for optional in manager.hook.facebench_optional_parts():
            self._optional |= optional


def registry(files: Iterable[Path | str] = ()) -> Registry:
    """Return the registry of installed parts.

    Parameters
    ----------
    files
        Plugin files whose parts are added.

    Returns
    -------
    Registry
        A new copy, which looks parts up by role and name.
    """
    combined = copy.deepcopy(_installed())
    for path in dict.fromkeys(map(Path, files)):
        combined.load_file(path)
    return combined


def record_of(part: Part) -> dict[str, Any]:
    """Describe a part for a stored file: with all its parameters, so it outlives their defaults."""
    parameters = part.get_params(deep=False)
    return {"name": part.name, "parameters": parameters, "fingerprint": part.fingerprint()}


def role_of(part: type[Part]) -> str:
    """Return a part's role, such as "kernel"."""
    return next((word for role, word in ROLES.items() if issubclass(part, role)), part.role)


@functools.cache
def _installed() -> Registry:
    installed = Registry()
    installed.load_entry_points()
    return installed


def _namespace(part: type[Part]) -> type[Part]:
    return next(base for base in reversed(_NAMESPACES) if issubclass(part, base))


def _conflict(name: str, entries: list[Entry]) -> str:
    origins = " and ".join(entry.origin for entry in entries)
    return f"The name '{name}' is claimed by {origins}. Rename or remove one of them."


def _check_part(part: type[Part]) -> None:
    if not (isinstance(part, type) and issubclass(part, Part) and role_of(part)):
        raise TypeError(f"{part!r} is no {', '.join(role.__name__ for role in ROLES)}")
    if not NAME.fullmatch(getattr(part, "name", "")):
        raise ValueError(
            f"{part.__name__} needs a `name` of lower-case letters, digits and hyphens"
        )


def _defined_in(module: ModuleType) -> Iterator[Any]:
    for item in vars(module).values():
        is_part = isinstance(item, type) and issubclass(item, Part)
        is_named_here = is_part and item.__module__ == module.__name__ and "name" in vars(item)
        if is_named_here or isinstance(item, FunctionRepresentation):
            yield item


def _import_file(path: Path) -> ModuleType:
    """Run a file as a module that is named after its content, so an edit makes a new one."""
    source = path.read_bytes()
    name = f"{FILE_PLUGIN}{hashlib.sha256(bytes(path.resolve()) + source).hexdigest()[:16]}"
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if spec is None:
        raise ValueError("it isn't a .py file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Python's bytecode cache would miss an edit of the same length within the same second.
    exec(compile(source, path.resolve(), "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)  # workers don't have the file
    return module
