"""Runs with invented predictions, for testing what derives from a run."""

import numpy as np

from facebench import (
    IDENTITY_METRICS,
    POSE_METRICS,
    Citation,
    Published,
    Samples,
    Setting,
    Split,
    Table,
    TableRow,
)
from facebench.base import Metric, Prediction
from facebench.base.rows import Outcome, Row
from facebench.errors import Failure
from facebench.results.run import Options, Run

HOSTILE = (
    "<script>window.broken=1</script>",
    "[red]",
    "a_b & 50%",
    "=1+1",
    r"$\frac{x$ #1 ~^ {",
    "_*a*|b",
    "Zoë 李 γ\x1b[31m",
)

CITATION = Citation("A made-up work.", "@misc{madeup, title = {A made-up work}, year = {2000}}")


def _run(samples, settings, measures, rows, **changes):
    fields = {
        "options": Options(protocol="made-up"),
        "title": "Made-up faces",
        "task": "identity" if samples.target.ndim == 1 else "pose",
        "created": "2030-01-01T00:00:00+00:00",
        "fingerprint": "f" * 16,
        "reference": None,
        "generated": False,
        "versions": {"facebench": "0.1.0", "numpy": np.__version__},
        "names": samples.names,
        "target": samples.target,
        "target_names": ("label",) if samples.target.ndim == 1 else ("yaw", "pitch"),
        "units": samples.units,
        "unit_name": "people",
        "columns": {},
        "n_leading": samples.target.ndim,
        "settings": tuple(settings),
        "metrics": tuple(
            Metric(**{name: getattr(m, name) for name in Metric.__annotations__}) for m in measures
        ),
        "rows": tuple(rows),
        "citations": (CITATION,),
    }
    return Run(**fields | changes)


def run_of(samples, splits, measures, outcomes, by=()):
    """Make a run of one setting, "setting", and one method, "method"."""
    row = Row(setting="setting", method="method", chain="method", outcomes=tuple(outcomes))
    changes = {"options": Options(protocol="made-up", by=by), "columns": samples.columns}
    return _run(samples, [Setting("setting", tuple(splits))], measures, [row], tables=(), **changes)


def _samples(people, pose=None):
    names = np.array([f"{person}/{index}.png" for index, person in enumerate(people)])
    return Samples(
        np.zeros((len(people), 2, 2), np.uint8),
        "pictures",
        names,
        people if pose is None else pose,
        units=people,
    )


def _outcome(samples, split, measures, columns, **more):
    values = {m.name: m.values(samples, split, Prediction(columns)) for m in measures}
    return Outcome(columns=columns, values=values, **more)


def identity_run(skills=None, sizes=(3, 5), n_splits=4, n_people=12, seed=0, **changes):
    """`skills` gives each method's mean genuine score, where impostors score N(0, 1)."""
    skills = skills or {"a+svm": 3.0, "b+svm": 2.95, "c+svm": 1.0}
    rng = np.random.default_rng(seed)
    labels = np.array([f"p{index:02}" for index in range(n_people)])
    samples = _samples(np.repeat(labels, 10))
    settings, rows = [], []
    for size in sizes:
        orders = [
            rng.permuted(np.arange(10 * n_people).reshape(-1, 10), axis=1) for _ in range(n_splits)
        ]
        splits = tuple(Split(o[:, :size].ravel(), o[:, size:].ravel()) for o in orders)
        settings.append(Setting(f"train{size}", splits, f"{size} pictures", training_size=size))
    for setting in settings:
        for method, skill in skills.items():
            outcomes = []
            for split in setting.splits:
                truth = split.test[:, None] // 10 == np.arange(n_people)
                scores = rng.normal(size=truth.shape) + truth * (skill + setting.training_size / 20)
                columns = {
                    "predicted": labels[scores.argmax(axis=1)],
                    "rank": (scores >= scores[truth][:, None]).sum(axis=1),
                    "genuine": scores[truth],
                }
                outcomes.append(
                    _outcome(
                        samples,
                        split,
                        IDENTITY_METRICS,
                        columns,
                        impostors=np.quantile(scores[~truth], np.linspace(0, 1, 1001)),
                        chosen={"svm.C": 100.0 if skill < 2 else 10.0},
                        seconds=10**skill / 100,
                    )
                )
            candidates = {"svm.C": (1.0, 10.0, 100.0)}
            rows.append(
                Row(
                    setting=setting.name,
                    method=method,
                    chain=method,
                    candidates=candidates,
                    outcomes=tuple(outcomes),
                )
            )
    table = Table("Methods", tuple(TableRow(m, m) for m in skills), ("accuracy",), "settings")
    return _run(samples, settings, IDENTITY_METRICS, rows, **{"tables": (table,)} | changes)


def pose_run(errors=None, n_people=15, seed=0, **changes):
    """`errors` gives each method's error in degrees, or None for one that fails."""
    errors = errors or {
        "pixels+linear+svm": 14,
        "gist+exponential+svm": 7,
        "ldm+lg+svm": 7.1,
        "ldm+kl+svm": None,
    }
    rng = np.random.default_rng(seed)
    grid = np.array([(y, p) for y in range(-90, 91, 15) for p in range(-60, 61, 30)], dtype=float)
    people = np.tile(np.repeat([f"p{index}" for index in range(n_people)], len(grid)), 2)
    samples = _samples(people, np.tile(grid, (2 * n_people, 1)))
    split = Split(*np.arange(len(people)).reshape(2, -1))
    truth = samples.target[split.test]
    hardness = np.repeat(rng.lognormal(0, 0.15, n_people), len(grid))[:, None] * (
        0.5 + abs(truth) / 90
    )
    rows = []
    for method, error in errors.items():
        row = {"setting": "series", "method": method, "chain": method}
        if error is None:
            rows.append(Row(**row, failure=Failure("ValueError: the Gram matrix holds NaN")))
            continue
        columns = {"predicted": truth + rng.normal(size=truth.shape) * error * hardness}
        notes = ("The solver met its iteration limit.",) * (error > 13)
        outcome = _outcome(samples, split, POSE_METRICS, columns, notes=notes, seconds=100 / error)
        rows.append(Row(**row, outcomes=(outcome,)))
    names = tuple(metric.name for metric in POSE_METRICS)
    lines = [TableRow(f"Method {i}", m, "control" * (i == 1)) for i, m in enumerate(errors)]
    table = Table(
        "Table III", (TableRow("Earlier work"), *lines), names, notes=("A table's note.",)
    )
    published = tuple(
        Published("series", method, name, value, "A made-up paper")
        for method in ("Earlier work", next(iter(errors)))
        for name, value in zip(names, (10.11, 15.92, 0.5012, 0.4393), strict=True)
    )
    fields = {"tables": (table,), "published": published}
    return _run(samples, [Setting("series", (split,))], POSE_METRICS, rows, **fields | changes)
