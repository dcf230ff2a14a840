"""One generated fold of YouTube Celebrities' size, under MMD, MDA and KSANP."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

import facebench as fb
from benchmarks.processes import python
from benchmarks.timing import Ratio, best_times
from facebench.base import Array, Request, object_array

METHODS = ("lbp+mmd+nearest", "lbp+mda+mmd+nearest", "lbp+ksanp+nearest")
_PEOPLE, _TRAIN, _TEST, _FRAMES, _SIDE = 47, 3, 6, 150, 40
_KEY_FRAMES, _ALLOWED_SECONDS = 11, 600


def generated(person: int, seed: int) -> Array:
    """Render a head that turns, as (150, 40, 40): noisy blends of a few rendered frames."""
    random = np.random.default_rng([person, seed])
    pose = random.uniform(-1, 1, 2) * (40, 15) + random.normal(0, (8, 4), (_KEY_FRAMES, 2)).cumsum(
        0
    )
    keys = fb.render_crops(np.full(_KEY_FRAMES, person), pose, _SIDE, int(random.integers(2**31)))
    times = np.linspace(0, _KEY_FRAMES - 1, _FRAMES)
    shares = (1 - np.abs(times[:, None] - np.arange(_KEY_FRAMES))).clip(0)
    frames = np.tensordot(shares, keys, 1) + random.normal(0, 2, (_FRAMES, _SIDE, _SIDE))
    return np.asarray(frames.clip(0, 255), np.uint8)


class GeneratedFold(fb.Protocol):
    """Each generated person has 3 training clips and 6 test clips."""

    def __init__(self, people: int) -> None:
        self.people = people

    def load(self, request: Request) -> fb.Experiment:
        rows = np.arange(self.people * (_TRAIN + _TEST))
        people, numbers = np.divmod(rows, _TRAIN + _TEST)
        clips = object_array(list(map(generated, people, numbers)))
        split = fb.Split(rows[numbers < _TRAIN], rows[numbers >= _TRAIN])
        return fb.Experiment(
            title="Generated clips",
            task="identity",
            samples=fb.Samples(clips, "clips", rows.astype(str), people.astype(str)),
            settings=(fb.Setting("clips", (split,)),),
            metrics=fb.IDENTITY_METRICS,
            generated=True,
        )


def bare_products(people: int) -> float:
    """Estimate the seconds that two threads need for the products of all frames that meet."""
    frames = np.random.default_rng(0).random((10 * _FRAMES, 3776), np.float32)
    others = frames.copy()
    with threadpool_limits(1):
        (seconds,) = best_times(lambda: frames @ others.T)
    train, test = people * _TRAIN, people * _TEST
    return seconds / 100 * train * (test + (train - 1) / 2) / 2


def measure(people: int = _PEOPLE) -> list[Ratio]:
    """Time the whole process from an empty cache: rendering, compiling and nested tuning too."""
    with TemporaryDirectory() as folder:
        out = Path(folder, "result.json")
        cost = python("-m", "benchmarks.sets", people, out, cache=Path(folder))
        accuracies = json.loads(out.read_text())
    scores = ", ".join(f"{chain} {accuracies[chain]:.0%}" for chain in METHODS)
    size = f"{people * _TRAIN} training and {people * _TEST} test clips of {_FRAMES} frames"
    note = f"generated; {size}; {cost.gibibytes:.2f} GiB; {scores}"
    return [
        Ratio(
            "MMD, MDA and KSANP on one fold, against 10 minutes",
            cost.seconds,
            _ALLOWED_SECONDS,
            "s",
            note,
        ),
        Ratio(
            "The same, against the bare products of the frames",
            cost.seconds,
            2 * bare_products(people),
            "s",
            "once for MMD and once for KSANP; scaled up from 100 pairs of clips",
        ),
    ]


if __name__ == "__main__":
    results = fb.compare(GeneratedFold(int(sys.argv[1])), list(METHODS), jobs=2)
    found = {r.method: r.value for r in results.records if r.metric == "accuracy"}
    Path(sys.argv[2]).write_text(json.dumps(found))
