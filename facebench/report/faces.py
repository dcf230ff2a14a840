"""The samples that the methods get most wrong, for a report that asks for faces."""

import io
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from facebench.base.kinds import Array
from facebench.base.pairs import ScoredPairs
from facebench.base.protocol import Experiment
from facebench.base.rows import Row
from facebench.base.samples import Samples, Setting
from facebench.errors import InputError
from facebench.report.leaders import merits_in
from facebench.report.tables import title_of
from facebench.results.analysis import Analysis
from facebench.results.run import Run

COUNT = 16


@dataclass(frozen=True)
class Mistake:
    """A sample as the methods saw it, with the truth and a wrong answer."""

    png: bytes
    name: str
    truth: str
    answer: str


@dataclass(frozen=True)
class WorstErrors:
    """The worst errors of the best method in one setting."""

    title: str
    faces: tuple[Mistake, ...]


def worst_errors(analysis: Analysis, experiment: Experiment) -> list[WorstErrors]:
    """Cut the faces from the data that the run measured, or raise `InputError` for other data."""
    run, samples = analysis.run, experiment.samples
    if samples.kind not in ("pictures", "clips"):
        raise InputError(f"--faces needs pictures or clips, and this run has {samples.kind}.")
    if not run.has_samples(samples, experiment.fingerprint):
        raise InputError("The data has changed since the run. Give --data the copy that it used.")
    return [found for setting in run.settings if (found := _gallery(analysis, setting, samples))]


def _gallery(analysis: Analysis, setting: Setting, samples: Samples) -> WorstErrors | None:
    run, merits = analysis.run, merits_in(analysis, setting.name)
    if not merits:
        return None
    row = analysis.rows[setting.name, max(merits, key=merits.__getitem__)]
    if row.outcomes[0].pairs is not None:
        return WorstErrors(f"{title_of(setting)}: {row.method}", _worst_pairs(row, samples))
    tested = analysis.designs[setting.name].tested
    predicted, errors = analysis.errors(row)
    # Errors add up over the splits, so a face that is always wrong comes first.
    totals = np.bincount(tested, errors)
    faces = []
    for sample in np.argsort(-totals, kind="stable")[: min(COUNT, np.count_nonzero(totals))]:
        answer = predicted[np.argmax(errors * (tested == sample))]
        truth = run.target[sample]
        name = str(run.names[sample])
        faces.append(
            Mistake(
                _png(samples, sample), name, _format_target(run, truth), _format_target(run, answer)
            )
        )
    return WorstErrors(f"{title_of(setting)}: {row.method}", tuple(faces))


def _worst_pairs(row: Row, samples: Samples) -> tuple[Mistake, ...]:
    """Return the false rejects and the false accepts that lie farthest from their threshold."""
    pairs = ScoredPairs.joined(
        [
            replace(o.pairs, scores=o.pairs.scores - o.diagnostics["threshold"])
            for o in row.outcomes
            if o.pairs is not None
        ]
    )
    pairs = pairs.take((pairs.scores > 0) != pairs.same)
    pairs = pairs.take(np.argsort(-np.abs(pairs.scores), kind="stable"))
    mistakes, words = [], ("two people", "one person")
    for same in (True, False):
        own = pairs.take(pairs.same == same)
        for sides in list(dict.fromkeys(zip(own.left, own.right, strict=True)))[: COUNT // 2]:
            name = " and ".join(samples.names[list(sides)])
            mistakes.append(Mistake(_png(samples, *sides), name, words[same], words[not same]))
    return tuple(mistakes)


def _format_target(run: Run, target: Array) -> str:
    if run.labels is not None:
        return str(target) or "no face found"
    degrees = run.metrics[0].unit == "degrees"
    texts = [f"{value:z.0f}°" if degrees else f"{value:z.3g}" for value in np.ravel(target)]
    named = zip(run.target_names, texts, strict=False)
    return ", ".join(f"{name} {text}" for name, text in named) if texts[1:] else texts[0]


def _png(samples: Samples, *indices: int) -> bytes:
    """Put some samples side by side. A clip shows its middle frame."""
    shown = (samples.data[index] for index in indices)
    pictures = [data[len(data) // 2] if samples.kind == "clips" else data for data in shown]
    file = io.BytesIO()
    Image.fromarray(np.hstack(pictures)).save(file, "png")
    return file.getvalue()
