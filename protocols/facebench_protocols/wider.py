"""Face detection on the validation set of WIDER FACE (Yang et al. 2016)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import scipy

from facebench import (
    Box,
    Citation,
    DataSet,
    Experiment,
    FloatArray,
    InputError,
    Protocol,
    Samples,
    Setting,
    Split,
    Table,
    file_digest,
    files_matching,
)
from facebench.base import (
    Answer,
    Array,
    BoolArray,
    Judge,
    Kind,
    Prediction,
    Request,
    digest_of,
    object_array,
)
from facebench_protocols.finding import CASCADE
from facebench_protocols.loading import refuse_incomplete
from facebench_tasks import DETECTION_METRICS, AnnotatedImage

WIDER = DataSet(
    name="wider",
    title="WIDER FACE",
    terms="CC BY-NC-ND.",
    source="http://shuoyang1213.me/WIDERFACE/",
    citation=Citation(
        "S. Yang, P. Luo, C. C. Loy and X. Tang. WIDER FACE: a face detection benchmark. IEEE "
        "Conference on Computer Vision and Pattern Recognition, 2016.",
        """@inproceedings{yang2016wider,
  author    = {Yang, S. and Luo, P. and Loy, C. C. and Tang, X.},
  title     = {{WIDER FACE}: A Face Detection Benchmark},
  booktitle = {IEEE Conference on Computer Vision and Pattern Recognition},
  year      = {2016}
}""",
    ),
    holds=(
        "eval_tools/ground_truth/wider_easy_val.mat",
        "ground_truth/wider_easy_val.mat",
        "wider_easy_val.mat",
    ),
)

_SETTINGS = ("easy", "medium", "hard")
_THRESHOLDS = 1 - np.arange(1000, 0, -1) / 1000


@dataclass(frozen=True)
class _WiderImage(AnnotatedImage):
    """Its `boxes` are all of the maker's, whose widths and heights count both end pixels."""

    counted: Mapping[str, Array] = field(default_factory=dict)
    """By setting, the numbers of the boxes that count, from 1."""
    setting: str = "hard"

    def true_boxes(self) -> tuple[FloatArray, BoolArray]:
        counts = np.zeros(len(self.boxes), bool)
        counts[self.counted[self.setting].astype(int) - 1] = True
        return np.reshape(self.boxes, (-1, 4)) + np.array([0.0, 0, 1, 1]), counts


class Wider(Protocol):
    """Face detection in 3,226 images of crowds and events, scored as the maker's tool does.

    The settings `easy`, `medium` and `hard` share the boxes, and ignore different ones. The data
    is a folder with the maker's `eval_tools`, or their `ground_truth` alone. Detectors also need
    `WIDER_val/images` in it, and `--predictions` need no images. Nothing is trained.
    """

    name = "wider"
    task = "detection"
    kind = "scenes"
    data_sets = (WIDER,)
    citations = (WIDER.citation,)

    def load(self, request: Request) -> Experiment:
        root = WIDER.locate(request.data)
        folder = next(file for glob in WIDER.holds for file in files_matching(root, glob)).parent
        events, stems, boxes = _read_lists(
            folder, "face", "event_list", "file_list", "face_bbx_list"
        )
        counted = {setting: _read_lists(folder, setting, "gt_list")[0] for setting in _SETTINGS}
        events = np.repeat([event.item() for event in events], list(map(len, stems)))
        names = [
            f"{event}/{stem.item()}.jpg" for event, stem in zip(events, _flat(stems), strict=True)
        ]
        images = []
        for name, faces, *numbers in zip(
            names, _flat(boxes), *map(_flat, counted.values()), strict=True
        ):
            path = root / "WIDER_val" / "images" / name
            images.append(
                _WiderImage(
                    boxes=tuple(map(Box._make, faces.tolist())),
                    path=path,
                    digest=file_digest(path) if request.needs_pictures else "",
                    counted=dict(zip(_SETTINGS, map(np.ravel, numbers), strict=True)),
                )
            )
        if request.needs_pictures:
            absent = [f"{image.path} can't be read" for image in images if not image.digest]
            refuse_incomplete(WIDER, root, absent, ", or give only --predictions.")
        n_faces = np.array([len(image.boxes) for image in images], float)
        columns = {"event": events, "faces": n_faces}
        samples = Samples(
            object_array(images),
            "scenes",
            np.array(names),
            n_faces,
            units=np.arange(len(names)),
            unit_name="images",
            columns=columns,
        )
        split = Split.of(np.zeros(len(names), bool))
        return Experiment(
            title="Face detection on WIDER FACE's validation set",
            task="detection",
            samples=samples,
            settings=tuple(Setting(setting, (split,)) for setting in _SETTINGS),
            metrics=DETECTION_METRICS,
            fingerprint=digest_of(names, np.concatenate(_flat(boxes))),
        )

    def record(
        self, judge: Judge, answer: Answer, samples: Samples, split: Split, setting: Setting
    ) -> Prediction:
        """Count both end pixels of a box, and round each confidence down to one of 1,000 steps.

        The steps span the confidences of all detections.
        """
        rows = np.concatenate(answer.predicted)
        if len(rows):
            scaled = (rows[:, 4] - rows[:, 4].min()) / (np.ptp(rows[:, 4]) or 1)
            rows[:, 4] = _THRESHOLDS[np.searchsorted(_THRESHOLDS, scaled, "right") - 1]
            rows[:, 2:4] += 1
        ends = np.cumsum([len(detections) for detections in answer.predicted])
        images = object_array([replace(image, setting=setting.name) for image in samples.data])
        rounded = Answer(object_array(np.split(rows, ends[:-1])))
        return judge(rounded, replace(samples, data=images), split)

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return (
            Table("Methods", (CASCADE,), ("ap",), "settings"),
            Table(
                "All detections",
                (CASCADE,),
                ("recall", "false_positives"),
                "settings",
                is_detail=True,
            ),
        )


def _read_lists(folder: Path, kind: str, *names: str) -> list[Array]:
    """Return some of a file's variables, each with an entry for each event."""
    file = folder / f"wider_{kind}_val.mat"
    try:
        content = scipy.io.loadmat(file, variable_names=names)
        return [content[name].ravel() for name in names]
    except Exception:  # SciPy's reader raises many kinds
        raise InputError(
            f"{file} is missing or damaged. Get eval_tools again from {WIDER.source}."
        ) from None


def _flat(by_event: Array) -> list[Array]:
    """Return an entry for each image."""
    return [entry for event in by_event for entry in event.ravel()]
