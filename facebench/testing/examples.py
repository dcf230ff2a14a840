"""The generated data on which parts are checked."""

import functools
from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np

from facebench.base.classifier import Classifier
from facebench.base.context import Context
from facebench.base.kinds import (
    Array,
    CustomKind,
    FloatArray,
    IntArray,
    Kind,
    TargetType,
    object_array,
)
from facebench.base.method import Recipe
from facebench.base.part import Part
from facebench.base.representation import Representation
from facebench.base.samples import Samples
from facebench.base.task import Task
from facebench.datasets.generated.shots import render_crops
from facebench.pipeline.fitted import fit_representations
from facebench.pipeline.parameters import configured, seeds
from facebench.registry import registry
from facebench.testing.clauses import require, require_array
from facebench.testing.declarations import check_words

_CORE_AXES = {"pictures": 3, "clips": 1, "vectors": 2, "sequences": 3, "sets": 1}

_PEOPLE = np.repeat(np.arange(4), 9)
_POSE = np.tile([(yaw, pitch) for yaw in (-40.0, 0, 40) for pitch in (-20.0, 0, 20)], (4, 1))


def check_kinds(part: Part, attribute: str) -> None:
    """Check that `takes` or `gives` names kinds of the core, of installed plugins or of its own."""
    declared = getattr(part, attribute)
    defined = [kind for kind in declared or () if isinstance(kind, CustomKind)]
    check_words(part, attribute, [*_CORE_AXES, *_installed_kinds(), *defined])


def examples_for(part: Part, kinds: Sequence[Kind], samples: Samples | None) -> Iterator[Samples]:
    """Return a fresh set of samples for each kind, or else a copy of the author's own."""
    if samples is not None:
        require(
            part, samples.kind in kinds, f"It doesn't take the {samples.kind} that it was given."
        )
        yield deepcopy(samples)
        return
    for kind in kinds:
        require(
            part,
            kind in _CORE_AXES or kind in _installed_kinds(),
            f"No installed representation gives {kind}. Pass examples of them as `samples`.",
        )
        yield deepcopy(_generated(kind))


def halves(count: int) -> tuple[IntArray, IntArray]:
    """Return rows to train on and rows to test, so that each person is likely to be among both."""
    rows = np.arange(count)
    return rows[rows % 4 != 3], rows[rows % 4 == 3]


def check_kind(part: Part, method: str, output: Array, kind: Kind, count: int) -> None:
    """Check an array's shape and dtype against its kind."""
    axes = _axes_of(kind)
    colour_axes = int(kind == "pictures" and output.shape[3:] == (3,))
    require(
        part,
        output.ndim == axes + colour_axes and len(output) == count and output.size,
        f"`{method}` returned shape {output.shape} for {count} samples, and {kind} have "
        f"{axes} axes, of which the first runs over samples.",
    )
    if kind == "clips":
        for clip in output:
            check_kind(part, method, np.asarray(clip), "pictures", np.size(clip, 0))
    elif kind == "pictures":
        require(
            part,
            output.dtype == np.uint8,
            f"`{method}` gave {output.dtype}, and pictures are uint8.",
        )
    else:
        arrays = list(map(np.asarray, output)) if output.dtype == object else [output]
        if axes == 1:
            _check_ragged(part, method, output, kind)
        for array in arrays:
            require(
                part,
                array.dtype.kind == "f",
                f"`{method}` gave {array.dtype}, and {kind} are floats. Convert them.",
            )
            require_array(part, method, array, array.shape)


def of_kind(output: Array, kind: Kind) -> Array:
    """Take one kind from a representation's output, which is a record array if it gives several."""
    output = np.asarray(output)
    return output[kind] if output.dtype.names else output


def _axes_of(kind: Kind) -> int:
    if isinstance(kind, CustomKind):
        return kind.ndim
    return _CORE_AXES.get(kind) or _installed_kinds()[kind][0].ndim


def _check_ragged(part: Part, method: str, output: Array, kind: Kind) -> None:
    shapes = {np.shape(sample) for sample in output}
    form = "(n_frames, n_features) arrays" if kind == "sets" else "arrays"
    require(
        part,
        all(all(shape) and (kind != "sets" or len(shape) == 2) for shape in shapes)
        and len({shape[1:] for shape in shapes}) == 1,
        f"`{method}` returned samples of the shapes {sorted(shapes)}, and {kind} are {form} that "
        "aren't empty and differ only in length.",
    )


@functools.cache
def _generated(kind: Kind) -> Samples:
    rows = np.arange(len(_PEOPLE))
    return Samples(
        data=_data(kind),
        kind=kind,
        names=rows.astype(str),
        target=np.array(["dee", "al", "cy", "bo"])[_PEOPLE],  # not in the order of `classes_`
        columns={"yaw": _POSE[:, 0], "pitch": _POSE[:, 1]},
        context=Context(_POSE, 1 - rows % 5 / 10, clip=_PEOPLE, frame=rows % 9),
    )


def target_of(samples: Samples, target_type: TargetType) -> Array | None:
    """Return a target of some type from example samples, or None if they hold none."""
    held = "labels" if samples.target.dtype.kind == "U" else "numbers"
    if target_type == ("angles" if samples.target.ndim == 2 else held):
        return samples.target
    if target_type == "labels" or not {"yaw", "pitch"} <= samples.columns.keys():
        return None
    angles = np.column_stack([samples.columns["yaw"], samples.columns["pitch"]])
    return angles if target_type == "angles" else angles @ (1.0, 0.37)


def served_tasks(part: Classifier | Recipe) -> list[Task]:
    """Check a part's `tasks`, and return those that are installed."""
    installed = registry()
    tasks = {name: installed.get(Task, name) for name in installed.names(Task)}
    check_words(part, "tasks", [name for name in tasks if Representation in tasks[name].roles])
    return [tasks[name]() for name in part.tasks]


def _data(kind: Kind) -> Array:
    if kind == "pictures":
        return render_crops(_PEOPLE, _POSE, 64)
    if kind == "clips":
        return object_array(
            [
                np.stack([np.roll(picture, shift, axis=1) for shift in range(8 + number % 3)])
                for number, picture in enumerate(_generated("pictures").data)
            ]
        )
    if kind == "sets":
        # The second has a single frame, and the third equal frames.
        sets = [frames[: 9 + number % 4] for number, frames in enumerate(_features(12, 48))]
        return object_array([sets[0], sets[1][:1], np.tile(sets[2][0], (5, 1)), *sets[3:]])
    if kind not in _CORE_AXES:
        return _plugin_data(kind)
    return _features(48) if kind == "vectors" else _features(16, 96)


@functools.cache
def _installed_kinds() -> dict[Kind, tuple[CustomKind, type[Representation]]]:
    """Find each kind that a plugin defines, with a representation that gives it."""
    parts = (entry.part for entry in registry().entries(Representation))
    return {
        kind: (kind, part)
        for part in parts
        if issubclass(part, Representation)
        for kind in part.gives
        if isinstance(kind, CustomKind) and kind not in part.takes
    }


def _plugin_data(kind: Kind) -> Array:
    """Run the representation that defines a kind on generated samples."""
    part = _installed_kinds()[kind][1]()
    part = configured(part, seeds([part], 0))
    examples = _generated(part.takes[0])
    steps = part.steps(examples.kind, kind)
    return of_kind(fit_representations(steps, examples.data, examples.target)[1], kind)


def _features(*shape: int) -> FloatArray:
    """Positive, as histograms are, and so noisy that a classifier errs and a leak shows."""
    random = np.random.default_rng(0)
    causes = np.column_stack([np.eye(4)[_PEOPLE], _POSE / 40])
    signal = np.tensordot(causes, random.normal(size=(6, *shape)), 1)
    return np.exp(0.1 * signal + 0.4 * random.normal(size=signal.shape)).astype(np.float32)
