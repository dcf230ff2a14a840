"""The copies that a run keeps of the files it was made from, so that it can be repeated anywhere.

They are its plugin files, its ``--scores``, its ``--predictions`` unless those are folders, and the
table that names its pictures.
"""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from facebench.results.run import Options, Run

_FOLDER = "inputs"


def copy_names(options: Options, has_table: bool) -> dict[str, str]:
    """Return where in a run's folder the copy of each file belongs.

    A copy keeps its file's name, which titles and messages show. Files of one name get a folder
    each.
    """
    table = [options.data] if has_table and options.data else []
    names, seen = {}, Counter[str]()
    imported = (*options.scores.values(), *options.predictions.values())
    for path in dict.fromkeys([*table, *options.plugins, *imported]):
        name = PureWindowsPath(path).name  # which knows the separators of every system
        seen[name.casefold()] += 1
        count = seen[name.casefold()]
        names[path] = f"{_FOLDER}/{name}" if count == 1 else f"{_FOLDER}-{count}/{name}"
    return names


def read_inputs(options: Options, has_table: bool) -> dict[str, bytes]:
    """Return the content of each copy, by its name in the run's folder."""
    names = copy_names(options, has_table)
    return {name: Path(path).read_bytes() for path, name in names.items() if Path(path).is_file()}


def find_copies(run: Run, folder: Path) -> Mapping[str, str]:
    """Return `Run.copies` for a run that is stored in a folder."""
    names = copy_names(run.options, run.picture_folder is not None)
    paths = {original: folder.absolute() / name for original, name in names.items()}
    return {original: str(path) for original, path in paths.items() if path.is_file()}
