"""The contract of a representation."""

from dataclasses import replace
from itertools import product

import numpy as np
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer

from facebench.base.classifier import Classifier
from facebench.base.kinds import Array, Kind
from facebench.base.method import Branch, Method
from facebench.base.representation import Representation
from facebench.base.samples import Samples
from facebench.errors import InputError
from facebench.pipeline.compatibility import steps_of
from facebench.preprocessing.views import in_view
from facebench.testing.clauses import (
    ContractError,
    attempting,
    call_for_array,
    close,
    fitted_copy,
    require,
    require_same,
)
from facebench.testing.declarations import declared
from facebench.testing.examples import (
    check_kind,
    check_kinds,
    examples_for,
    halves,
    of_kind,
    target_of,
)
from facebench.testing.lifecycle import check_reproducible, check_searchable, check_storable


def check_representation(
    part: Representation | type[Representation], samples: Samples | None = None
) -> None:
    """Check a representation's output, its declared `learns` and `steps`, and its storage.

    Parameters
    ----------
    part
        The class, or an instance with its parameters set.
    samples
        Samples of a kind that it takes. By default, generated ones of each such kind.
    """
    whole = _declared(part)
    for examples, wanted in product(examples_for(whole, whole.takes, samples), whole.gives):
        examples = replace(examples, data=in_view(examples, Branch((whole,)).view))
        _check_steps(whole, examples, wanted, _check_step(whole, examples, wanted))
        pipeline = [
            ("part", whole),
            ("rows", FunctionTransformer(_rows, kw_args={"kind": wanted})),
            ("nearest", KNeighborsClassifier(1)),
        ]
        grid = {f"part__{name}": [value] for name, value in whole.get_params(deep=False).items()}
        check_searchable(whole, pipeline, grid, examples.data, examples.target)


def _declared(part: Representation | type[Representation]) -> Representation:
    step = declared(part, Representation)
    check_kinds(step, "takes")
    check_kinds(step, "gives")
    require(
        step,
        step.learns in ("nothing", "samples", "labels"),
        f"`learns` is {step.learns!r}, and must be 'nothing', 'samples' or 'labels'.",
    )
    return step


def _check_step(step: Representation, samples: Samples, kind: Kind) -> Array:
    """Check one step that the core would run, and return its output."""
    X, (train, test) = samples.data, halves(len(samples))
    y = samples.target[train]
    output = check_reproducible(step, _fit_and_describe, X, y, kind)
    fitted = fitted_copy(step, X[train], y)
    for rows in (test[:1], test[::-1]):
        require(
            step,
            close(output[rows], _describe(fitted, X[rows], kind)),
            "What `transform` gives for a sample depends on the others in the call, so test "
            "samples would leak. Take statistics in `fit`, and set learns = 'samples'.",
        )
    _check_learning(step, samples, kind, output)
    check_storable(fitted, lambda copy: of_kind(copy.transform(X[test]), kind))
    if samples.kind == "pictures" and step.learns == "nothing":
        with attempting(
            step, "A black picture", "Real data has such pictures, as in a dark frame."
        ):
            require(
                step,
                np.isfinite(_rows(step.transform(np.zeros_like(X[:1])), kind)).all(),
                "`transform` gives NaN or infinite values for a black picture. Guard divisions.",
            )
    return output


def _check_learning(step: Representation, samples: Samples, kind: Kind, output: Array) -> None:
    """Call the step as the core would, given its declared `learns`."""
    X, (train, test) = samples.data, halves(len(samples))

    def gives_output(other: Representation) -> bool:
        return close(output[test], of_kind(other.transform(X[test]), kind))

    if step.learns == "nothing":
        require_same(
            step,
            "without `fit`",
            lambda: gives_output(clone(step)),
            "If `fit` learns anything, set learns = 'samples'.",
        )
    elif step.learns == "samples":
        require_same(
            step,
            "without labels",
            lambda: gives_output(clone(step).fit(X[train], None)),
            "If `fit` reads y, set learns = 'labels'.",
        )
    elif (angles := target_of(samples, "angles")) is not None:
        try:
            _fit_and_describe(step, X, angles[train], kind)
        except ContractError as error:
            if not isinstance(error.__cause__, InputError):
                raise ContractError(
                    f"{error} For pose, y is (n, 2). Serve that, or raise InputError."
                ) from error


def _check_steps(whole: Representation, samples: Samples, wanted: Kind, expected: Array) -> None:
    """Check the steps that a comparison runs in the place of the whole."""
    follower = Classifier()
    follower.takes = (wanted,)  # type: ignore[misc]
    branch = Branch((whole,))
    with attempting(whole, f"Splitting it into `steps` for {samples.kind}"):
        steps = steps_of(branch, Method("", (branch,), follower), samples.kind)
        steps = [piece for step in steps for piece in step.tuning_steps()]
    if len(steps) == 1 and steps[0] is whole and len(whole.gives) == 1:
        return
    for step in map(_declared, steps):
        require(
            whole,
            samples.kind in step.takes and len(step.gives) == 1,
            f"Its `steps` don't lead to {wanted}. Each must give one kind, which the next takes.",
        )
        output = _check_step(step, samples, step.gives[0])
        samples = replace(samples, data=output, kind=step.gives[0])
    require(
        whole,
        samples.kind == wanted and close(expected, samples.data),
        f"Its `steps` and its `transform` give different {wanted}, so a comparison and a Pipeline "
        "would disagree.",
    )


def _fit_and_describe(step: Representation, X: Array, y: Array, kind: Kind) -> Array:
    return _describe(fitted_copy(step, X[halves(len(X))[0]], y), X, kind)


def _describe(step: Representation, X: Array, kind: Kind) -> Array:
    output = call_for_array(step, "transform", X)
    require(
        step,
        set(output.dtype.names or ()) == (set(step.gives) if len(step.gives) > 1 else set()),
        f"`gives` is {step.gives}. `transform` must give a plain array for one kind, and for "
        "several a record array with a field for each.",
    )
    output = of_kind(output, kind)
    check_kind(step, "transform", output, kind, len(X))
    return output


def _rows(output: Array, kind: Kind) -> Array:
    samples = of_kind(output, kind)
    ragged = samples.dtype == object
    return np.stack([np.ravel(sample[0] if ragged else sample) for sample in samples])
