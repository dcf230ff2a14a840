"""Small generated data, and the command line as a user starts it."""

import csv
import io
import os
import signal
import subprocess
import sys
import textwrap
import time

import numpy as np
import psutil

import facebench as fb


def pictures_of(people, seed=0, side=32, noise=60):
    """Give each person a smooth pattern of their own, under noise."""
    random = np.random.default_rng(seed)
    codes = np.unique(people, return_inverse=True)[1]
    patterns = np.kron(random.uniform(90, 160, (codes.max() + 1, 8, 8)), np.ones((side // 8,) * 2))
    return (
        (patterns[codes] + random.normal(0, noise, (len(codes), side, side)))
        .clip(0, 255)
        .astype("u1")
    )


class Toy(fb.Protocol):
    """Six generated people, of whose ten pictures the first six train."""

    name = "toy"

    def __init__(
        self, pictures=None, people=None, pose=None, groups=None, splits=None, context=None
    ):
        self.pictures, self.people, self.pose = pictures, people, pose
        self.groups, self.splits, self.context = groups, splits, context

    def load(self, request):
        people = PEOPLE if self.people is None else self.people
        pictures = PICTURES if self.pictures is None else self.pictures
        names = np.arange(len(people)).astype(str)
        return fb.Experiment(
            title="Toy",
            task="identity" if self.pose is None else "pose",
            samples=fb.Samples(
                pictures,
                "pictures",
                names,
                people if self.pose is None else self.pose,
                units=people,
                context=self.context,
            ),
            settings=(
                fb.Setting("main", self.splits or (fb.Split(TRAIN, TEST),), groups=self.groups),
            ),
            metrics=fb.IDENTITY_METRICS if self.pose is None else fb.POSE_METRICS,
            generated=True,
        )


PEOPLE = np.repeat(list("abcdef"), 10)
PICTURES = pictures_of(PEOPLE)
POSE = np.column_stack([np.repeat([-30.0, 0, 30], 20), np.tile(np.repeat([-15.0, 15], 10), 3)])
TRAIN, TEST = (np.flatnonzero((np.arange(60) % 10 < 6) == side) for side in (True, False))

SMALL_DEMO = ("--set", "protocol.size=16")


def write_plugin(path, source):
    header = "import os, time\nimport numpy as np\nimport facebench as fb\n"
    path.write_text(header + textwrap.dedent(source), encoding="utf-8")
    return path


def command(*arguments):
    return [sys.executable, "-m", "facebench", *map(str, arguments)]


def run_process(*arguments, env=None, **options):
    """Run the command line in a process of its own."""
    environment = {**os.environ, **{key: str(value) for key, value in (env or {}).items()}}
    return subprocess.run(
        command(*arguments), capture_output=True, encoding="utf-8", env=environment, **options
    )


def heed_signals():
    """Undo, in a child, the ignoring of signals that a test runner in the background passes on."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def predictions(results):
    return {
        (row.setting, row.method): [
            outcome.columns["predicted"].tolist() for outcome in row.outcomes
        ]
        for row in results.run.rows
    }


def statuses(results):
    return {row.method: row.status for row in results.run.rows}
