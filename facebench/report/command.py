"""The command that repeats a run."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from facebench.base.kinds import Value, spell
from facebench.evaluation.recorded import with_pictures
from facebench.evaluation.selection import is_object
from facebench.pipeline.parameters import join_values
from facebench.report.private_paths import PathShortener
from facebench.results.inputs import copy_names
from facebench.results.run import Options, Run


@dataclass(frozen=True)
class RepeatStep:
    """A sentence for the reader, and the command that it introduces, if there is one."""

    text: str
    command: str = ""


def repeat_step(run: Run) -> RepeatStep:
    """Say how to repeat a run from its own folder, with placeholders for what that lacks."""
    if why := why_no_command(run):
        return RepeatStep(why)
    names = copy_names(run.options, run.picture_folder is not None)
    kept = {path: name for path, name in names.items() if path in run.copies}
    options = run.options.with_paths(lambda path: kept.get(path, path))
    sentences = [
        "To repeat it, run this in the run's folder." if run.copies else "To repeat it, run this."
    ]
    if run.picture_folder is not None:
        options = with_pictures(options, "PICTURES")
        sentences.append("PICTURES is the pictures' folder.")
    elif options.data is not None:
        options = replace(options, data="DATA")
        sentences.append("DATA is the data's path.")
    if options.embeddings:
        options = replace(options, embeddings=dict.fromkeys(options.embeddings, "FILE"))
        sentences.append("FILE is the path of those embeddings.")
    shortened = PathShortener([run]).shorten(options)
    if shortened != options:
        sentences.append("Some files are named without their folders: add those.")
    if options.plugins:
        sentences.append("Plugin files can run any code, so read them first.")
    return RepeatStep(" ".join(sentences), command_of(shortened))


def why_no_command(run: Run) -> str:
    """Explain why no ``compare`` command repeats a run, or return "" if one does."""
    options = run.options
    if run.protocol_is_object:
        return "Its data was given as an object in Python, so only that program can repeat it."
    objects = list(filter(is_object, (*options.methods, *options.add)))
    if not objects:
        return ""
    if set(objects) <= options.objects.keys():
        return (
            "Its methods were built or named in Python, so no compare command repeats it. "
            "facebench check does, from the run's folder or a pinned report."
        )
    return "Some of its methods were objects in Python, so only that program can repeat it."


def command_of(options: Options) -> str:
    """Return the ``facebench compare`` command, quoted for a POSIX shell and without defaults."""
    default = Options(protocol=options.protocol)
    values: dict[str, Sequence[str]] = {
        "protocol": [options.protocol],
        "data": [] if options.data is None else [options.data],
        "setting": options.settings,
        "plugin": options.plugins,
        **{
            option: [f"{name}={path}" for name, path in files.items()]
            for option, files in options.imports.items()
        },
        "method": options.methods,
        "add": options.add,
        "representation": options.representations,
        "kernel": options.kernels,
        "classifier": options.classifiers,
        "set": _assignments(options.set),
        "tune": _assignments(options.tune),
        "tuning": [] if options.tuning == default.tuning else [options.tuning],
        "train": [spell(size) for size in options.train],
        "splits": [] if options.splits is None else [str(options.splits)],
        "seed": [] if options.seed == default.seed else [str(options.seed)],
        "false-accept": [] if options.false_accept is None else [spell(options.false_accept)],
        "by": options.by,
        "degrade": [
            f"{name}={','.join(map(spell, levels))}" if levels else name
            for name, levels in options.degrade.items()
        ],
    }
    words = ["facebench", "compare"]
    for name, option_values in values.items():
        for value in option_values:
            words += [f"--{name}", value]
    return shlex.join([*words, "--grid"] if options.grid else words)


def _assignments(by_key: Mapping[str, tuple[Value, ...]]) -> list[str]:
    return [f"{key}={join_values(values)}" for key, values in by_key.items()]
