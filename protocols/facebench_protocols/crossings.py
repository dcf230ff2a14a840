"""Whether tracks keep their people when faces cross, in clips composed from real faces."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from facebench import (
    Box,
    Experiment,
    InputError,
    Scene,
    Table,
    TableRow,
)
from facebench.base import Array, Finder, Kind, Prediction, Request, digest_of
from facebench.datasets import data_folder
from facebench.io import picture_shape
from facebench.preprocessing import frame_files
from facebench_protocols import lfw, pointing04
from facebench_protocols.composed_clips import EVENTS, FRAMES, ComposedClip
from facebench_protocols.finding import (
    FALSE_ALARMS,
    HIT_RULE,
    SPEED,
    FaceFinding,
    column_measure,
    prediction_of,
    scene_samples,
    scene_setting,
)
from facebench_protocols.lfw import LFW_A
from facebench_protocols.mot import count_errors
from facebench_protocols.pointing04 import POINTING04
from facebench_protocols.scenes import (
    LAST_TRAINING_PERSON,
    LFW_FACE,
    LFW_PICTURES,
    pointing_scene,
    training_scenes,
)

_LEAST_LFW_TEST_PICTURES = 11

_METRICS = (
    column_measure("switches", "Switches", unit="number", better="lower", tolerance=0.15),
    column_measure("transfers", "Transfers", unit="number", better="lower", tolerance=0.15),
    column_measure("idf1", "IDF1", tolerance=0.03),
    column_measure("mota", "MOTA", tolerance=0.03),
    column_measure("tracked", "Tracked", tolerance=0.03),
    FALSE_ALARMS,
    SPEED,
)
_NOTES = (
    "Switches and transfers are per clip. In a switch, a person gets another track. In a transfer, "
    "a track passes to another person. A face that is under 60% visible need not be tracked.",
    HIT_RULE,
)


class Crossings(FaceFinding):
    """Identity switches, in generated clips of real faces that cross or hide each other.

    Heads of Pointing'04, which turn, and of LFW-a, in grey, move over photos without faces.
    `--data` is a folder of such photos, by default `scenes` in the data folder. In a clip of 75
    frames, two heads cross, meet and turn back, or one hides the other; three cross; or one gives
    way to another person, behind a third or at a cut. Detectors train as in `pointing04-detection`.

    Parameters
    ----------
    clips
        How many clips show each of the six events, in each setting.
    people
        "test" takes Pointing'04's people 11 to 15, and LFW-a's with over 10 pictures. "tuning"
        takes the others, on whom the tracker's constants were chosen.
    """

    name = "crossings"
    data_sets = (POINTING04, LFW_A)
    citations = (POINTING04.citation, LFW_A.citation)

    def __init__(
        self, clips: Annotated[int, Ge(1)] = 4, people: Literal["test", "tuning"] = "test"
    ) -> None:
        self.clips = clips
        self.people = people

    def load(self, request: Request) -> Experiment:
        backdrops = _backdrops(request.data or data_folder() / "scenes")
        listed, testing = pointing04.records(POINTING04.fetch()), self.people == "test"
        sources = {"pointing04": _turning_heads(listed, testing), "lfw": _still_heads(testing)}
        training, note = training_scenes(listed)
        clips: list[ComposedClip] = []
        names, settings = [], []
        for number, (source, heads) in enumerate(sources.items()):
            settings.append(
                scene_setting(source, len(training), len(EVENTS) * self.clips, start=len(clips))
            )
            for (kind, event), take in product(enumerate(EVENTS), range(self.clips)):
                seed = (request.seed, testing, number, kind, take)
                random = np.random.default_rng((*seed, 1))
                people = [heads[i] for i in random.permutation(len(heads))[: len(EVENTS[event])]]
                backdrop = backdrops[random.integers(len(backdrops))].read_bytes()
                clips.append(ComposedClip(event, people, backdrop, source == "lfw", seed))
                names.append(f"{source}/{event}/{take + 1}")
        samples = scene_samples(training, clips, names, names, "clips")
        events = np.array([""] * len(training) + [clip.event for clip in clips])
        shown = [scene for clip in clips for pictures in clip.people for scene in pictures]
        content = [scene.encoded for scene in (*training, *shown)] + [c.backdrop for c in clips]
        return Experiment(
            title="Tracking faces that cross",
            task="tracking",
            samples=replace(
                samples, target=samples.names, units=samples.names, columns={"event": events}
            ),
            settings=tuple(settings),
            metrics=_METRICS,
            fingerprint=digest_of(content)[:16],
            generated=True,
            notes=("The faces and backdrops are real photos. The clips are composed.", note),
        )

    def evaluate(self, finder: Finder, scenes: Array) -> Prediction:
        finder.detector.detect(next(scenes[0].render())[0])  # loads any compiled code
        rows = [score_clip(finder, clip) for clip in scenes]
        return prediction_of(rows)

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        rows = tuple(
            TableRow(label, "multiview+kalman", parameters=(f"kalman.association={rule}",))
            for label, rule in (("By appearance", "appearance"), ("Li et al.", "nearest"))
        )
        names = tuple(metric.name for metric in _METRICS)
        return (
            Table("Identities", rows, names[:3], notes=_NOTES),
            Table("Boxes", rows, names[3:]),
        )


def score_clip(finder: Finder, clip: ComposedClip) -> dict[str, float]:
    """Run a finder through a clip. The time leaves out composing it."""
    frames, truths = zip(*clip.render(), strict=True)
    start = time.perf_counter()
    tracked = [{n: face.box for n, face in faces.items()} for faces in finder.follow(frames)]
    seconds = time.perf_counter() - start
    counts = count_errors(truths, tracked)
    return {
        "switches": counts.switches,
        "transfers": counts.transfers,
        "idf1": counts.idf1,
        "mota": counts.mota,
        "tracked": counts.hits / counts.faces,
        "false_alarms": counts.false_alarms / FRAMES,
        "seconds": seconds / FRAMES,
    }


def _backdrops(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --data a folder of photos without faces.")
    files = frame_files(folder)
    for file in files:
        picture_shape(file)  # refuses a damaged file by its name
    return files


def _turning_heads(listed: Sequence[pointing04.Record], testing: bool) -> list[list[Scene]]:
    """Return each person's level pictures of series 2, from profile to profile."""
    heads = []
    for person in sorted({record.person for record in listed}):
        if (person > LAST_TRAINING_PERSON) == testing:
            turn = [r for r in listed if (r.person, r.series, r.pose[1]) == (person, 2, 0)]
            # The marked boxes jump about, and a head that turns doesn't.
            x, y, side = np.transpose([(*r.box.centre, r.box.side) for r in turn])
            yaws, side = [r.pose[0] for r in turn], float(np.median(side))
            left = np.polyval(np.polyfit(yaws, x, 1), yaws) - side / 2
            boxes = (Box(at, float(np.median(y)) - side / 2, side, side) for at in left.tolist())
            pairs = zip(turn, boxes, strict=True)
            heads.append([replace(pointing_scene(r), boxes=(box,)) for r, box in pairs])
    return heads


def _still_heads(testing: bool) -> list[list[Scene]]:
    """Return a picture of each person: the first that detectors don't train on."""
    return [
        [Scene(record.path.read_bytes(), (LFW_FACE,))]
        for record in lfw.records(LFW_A.fetch())
        if record.number == LFW_PICTURES + 1
        and (record.count >= _LEAST_LFW_TEST_PICTURES) == testing
    ]
