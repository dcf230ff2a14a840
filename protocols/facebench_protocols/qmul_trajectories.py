"""Recognition over clips that move through the QMUL views (Li et al. 2000, Section 4.4)."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le
from scipy.spatial import KDTree

from facebench import (
    Experiment,
    FloatArray,
    Protocol,
    Samples,
    Setting,
    Split,
    Table,
    TableRow,
)
from facebench.base import BoolArray, Figure, IntArray, Kind, Request, Row
from facebench.tasks import ACCURACY
from facebench_protocols.qmul import LI_2000, QMUL
from facebench_protocols.qmul_faces import (
    PATCH,
    Faces,
    PatchSide,
    estimate_poses,
    read_faces,
    with_probes,
)
from facebench_protocols.qmul_figures import FRAMES, PAPERS_METHOD, trajectory_figures
from facebench_protocols.qmul_galleries import accuracy_where, draw_people, is_novel, prototype_rows

REACH = np.array([90.0, 30.0])
"""The most that a head turns from frontal, in yaw and in pitch."""

SPEED = np.array([6.0, 3.0])
"""The root mean square of a head's speed, in degrees a frame."""

CORRELATION = 0.9
"""Of the head's speed, and of a box's error, from one frame to the next."""


def _is_frame(number: int, samples: Samples, split: Split) -> BoolArray:
    assert samples.context is not None
    return np.asarray(samples.context.frame[split.test] == number - 1)


_OVERLAP = "As in Li et al. 2000, the clips pass through the views that train the LDA."
_AS_IT_GROWS = tuple(
    accuracy_where(f"frame{number}_accuracy", f"Frame {number}", partial(_is_frame, number))
    for number in (1, 5, 10, FRAMES)
)
_NOVEL = accuracy_where(
    f"novel_frame{FRAMES}_accuracy", f"Novel, frame {FRAMES}", is_novel, partial(_is_frame, FRAMES)
)


class QmulTrajectories(Protocol):
    """QMUL: naming a moving head as its clip grows.

    Seeded head movements pass through each person's real views, leaving out the prototypes. The
    box jitters, and pose is estimated. People are drawn as in qmul-views.

    Parameters
    ----------
    size
        The side of a patch, in pixels.
    known
        How many people train the representation.
    novel
        How many more are in the gallery.
    prototypes
        How many views of each person are in the gallery.
    clips
        How many clips of 30 frames each person has.
    jitter
        The standard deviation of the box's place along each axis, in twentieths of its side.
    pose
        The method that estimates pose. None gives the true pose.
    """

    name = "qmul-trajectories"
    task = "identity"
    data_sets = (QMUL,)
    citations = (LI_2000,)
    draws_splits = True

    def __init__(
        self,
        size: PatchSide = PATCH,
        known: Annotated[int, Ge(2)] = 10,
        novel: Annotated[int, Ge(0)] = 10,
        prototypes: Literal[4, 6, 9, 15] = 6,
        clips: Annotated[int, Ge(1), Le(100)] = 20,
        jitter: Annotated[float, Ge(0), Le(3)] = 1.0,
        pose: str | None = "pca+rbf+svr-pose",
    ) -> None:
        self.size = size
        self.known = known
        self.novel = novel
        self.prototypes = prototypes
        self.clips = clips
        self.jitter = jitter
        self.pose = pose

    def load(self, request: Request) -> Experiment:
        faces = read_faces(request, second_sets=False)
        stills = faces.stills(self.size)
        draws = draw_people(stills, self.known, self.novel, request)
        prototypes = prototype_rows(stills, self.prototypes)

        views, shifts = self._draw_clips(faces, prototypes, request.seed)
        patches = faces.patches(self.size, views, shifts)
        given_pose = faces.pose[views]
        if self.pose:
            given_pose = estimate_poses(self.pose, stills, views, patches, request)
        places = (divmod(index, FRAMES) for index in range(len(views)))
        suffixes = np.array([f" clip {clip + 1} frame {frame + 1}" for clip, frame in places])
        samples, probes = with_probes(stills, views, patches, suffixes, given_pose, FRAMES)

        yaw, pitch = np.abs(given_pose - faces.pose[views]).mean(axis=0)
        estimated = f"Estimated pose is off by {yaw:.1f}° in yaw and {pitch:.1f}° in pitch."
        splits = tuple(draw.split(samples, prototypes, probes) for draw in draws)
        return Experiment(
            title="QMUL multi-view faces: recognition over clips",
            task="identity",
            samples=samples,
            settings=(Setting("clips", splits, f"{self.prototypes} prototypes", overlap=_OVERLAP),),
            metrics=(ACCURACY, *_AS_IT_GROWS, _NOVEL),
            fingerprint=faces.fingerprint,
            reference=faces.reference,
            notes=(
                "The pictures are real; the head movements and the box's jitter are generated. "
                + (estimated if self.pose else "The true pose is given to the methods."),
            ),
        )

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        rows = (
            TableRow("Single frames", PAPERS_METHOD, parameters=("trajectory.rule=single",)),
            TableRow("Majority vote", PAPERS_METHOD, parameters=("trajectory.rule=vote",)),
            TableRow(
                "Eq. 1, three weights", PAPERS_METHOD, parameters=("trajectory.weigh_match=false",)
            ),
            TableRow("Eq. 1, four weights", PAPERS_METHOD),
        )
        note = (
            "Three weights are the paper's: confidence (1 here, with no detector), change and view."
            " The fourth is added: it lowers frames that resemble nobody."
        )
        columns = tuple(metric.name for metric in _AS_IT_GROWS)
        return (Table("Accuracy as the clip grows", rows, columns, notes=(note,)),)

    def figures(self, experiment: Experiment, rows: Sequence[Row]) -> Sequence[Figure]:
        return trajectory_figures(experiment, rows, self.tables("identity", "pictures")[0])

    def _draw_clips(
        self, faces: Faces, prototypes: IntArray, seed: int
    ) -> tuple[IntArray, FloatArray]:
        """Return the view and the box's shift for each frame, person by person and clip by clip."""
        usable = np.setdiff1d(np.arange(len(faces.names)), prototypes)
        views, shifts = [], []
        people = np.unique(faces.people)
        draws = np.random.default_rng(seed).spawn(len(people))
        for person, draw in zip(people, draws, strict=True):
            person_views = usable[faces.people[usable] == person]
            poses = head_movements(draw, self.clips, FRAMES).reshape(-1, 2)
            views.append(person_views[KDTree(faces.pose[person_views]).query(poses)[1]])
            shifts.append(self.jitter * drift(draw, self.clips, FRAMES).reshape(-1, 2))
        return np.concatenate(views), np.concatenate(shifts)


def drift(draw: np.random.Generator, clips: int, frames: int) -> FloatArray:
    """Draw (clips, frames, 2) of x[t] = ρ x[t − 1] + noise, with unit variance from the start."""
    noise = draw.standard_normal((clips, frames, 2))
    noise[:, 1:] *= np.sqrt(1 - CORRELATION**2)
    for frame in range(1, frames):
        noise[:, frame] += CORRELATION * noise[:, frame - 1]
    return noise


def head_movements(draw: np.random.Generator, clips: int, frames: int) -> FloatArray:
    """Draw (clips, frames, 2) poses, which start anywhere and turn back at the head's reach."""
    start = draw.uniform(-REACH, REACH, (clips, 1, 2))
    free = start + np.cumsum(SPEED * drift(draw, clips, frames), axis=1)
    return np.asarray(np.abs((free - REACH) % (4 * REACH) - 2 * REACH) - REACH)
