"""Head pose on people who were not trained on (Li et al. 2000, Section 3)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facebench import (
    POSE_METRICS,
    Experiment,
    FloatArray,
    Measure,
    Protocol,
    Samples,
    Setting,
    Split,
    Table,
    TableRow,
)
from facebench.base import Kind, Prediction, Request
from facebench.datasets import folds_by_person
from facebench_protocols.loading import for_pose
from facebench_protocols.qmul import LI_2000, QMUL
from facebench_protocols.qmul_faces import PATCH, POSE_FOLDS, PatchSide, read_faces


def _support_share(samples: Samples, split: Split, prediction: Prediction) -> FloatArray:
    return np.full(len(split.test), prediction.diagnostics.get("support_share", np.nan))


_SUPPORT_SHARE = Measure(
    name="support_share", label="Support vectors", better="neither", values=_support_share
)


class QmulPose(Protocol):
    """QMUL: head pose, in five folds by person.

    Parameters
    ----------
    size
        The side of a patch, in pixels.
    """

    name = "qmul-pose"
    task = "pose"
    data_sets = (QMUL,)
    citations = (LI_2000,)

    def __init__(self, size: PatchSide = PATCH) -> None:
        self.size = size

    def load(self, request: Request) -> Experiment:
        faces = read_faces(request, second_sets=True)
        # The context holds the true poses, which are the answers here.
        stills = replace(faces.stills(self.size), context=None)
        folds = folds_by_person(faces.people, POSE_FOLDS, request.seed)
        return Experiment(
            title="QMUL multi-view faces: head pose",
            task="pose",
            samples=for_pose(stills),
            settings=(Setting("by-person", folds, "Unseen people", groups=faces.people),),
            metrics=(*POSE_METRICS, _SUPPORT_SHARE),
            fingerprint=faces.fingerprint,
            reference=faces.reference,
        )

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        untuned = ("rbf.gamma=1",)  # tuning it would make these rows take five times as long
        rows = (
            TableRow("PCA and SVR", "pca+rbf+svr-pose"),
            TableRow("HOG and SVR", "hog+rbf+svr-pose", "not from the paper", untuned),
            TableRow("HOG and ridge", "hog+rbf+ridge", "not from the paper", untuned),
        )
        note = (
            "Pitch is the paper's tilt. The paper reports errors of around 10° in both angles, "
            "with about 5% support vectors, and doesn't say on which pictures."
        )
        return (Table("Pose", rows, ("yaw_mae", "pitch_mae", "support_share"), notes=(note,)),)
