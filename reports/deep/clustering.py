"""The threshold of ``facebench cluster``: ``python clustering.py FOLDER`` prints its table.

FOLDER keeps the vectors, and the sets are those of galleries.py.
"""

from collections.abc import Iterator

import numpy as np
from galleries import DATA, Faces, by_folder, lfw_sides, utkface_sides
from sklearn.preprocessing import normalize

from facebench import Samples, Split
from facebench.base import Prediction
from facebench_tasks import CLUSTERING_METRICS, AverageLinkage

THRESHOLDS = {
    "mobilefacenet": (0.4, 0.45, 0.5, 0.55, 0.6),
    "dlib": (0.91, 0.92, 0.93, 0.94, 0.95),
}


def bcubed_f(faces: Faces, network: str, threshold: float) -> float:
    """Cluster some faces, and score the clusters."""
    clusters = AverageLinkage(threshold).cluster(normalize(faces.vectors[network]))
    samples, everyone = Samples(clusters, "vectors", faces.people, faces.people), clusters >= 0
    prediction = Prediction({"cluster": clusters})
    return CLUSTERING_METRICS[0].prepare(samples, Split.of(~everyone), prediction)(everyone)


def sets() -> Iterator[tuple[str, Faces]]:
    """Yield the development sets, and then the test sets."""
    sides = zip(("development", "test"), lfw_sides(), utkface_sides(), strict=True)
    for side, news, adults in sides:
        yield f"LFW, {side}", news
        yield f"UTKFace, {side}", adults
    yield "LFW, everyone", by_folder("lfw", "lfw-112/*/*.jpg")
    pictures = by_folder("cfp", "cfp/Data/Images/*/*/*.jpg")
    people = [path.parts[-3] for path in sorted(DATA.glob("cfp/Data/Images/*/*/*.jpg"))]
    is_frontal = pictures.people == "frontal"
    pictures = pictures._replace(people=np.array(people))
    yield "CFP, frontal", pictures.where(is_frontal)
    yield "CFP, with profiles", pictures


if __name__ == "__main__":
    named_sets = list(sets())
    for network, thresholds in THRESHOLDS.items():
        print(f"\n| `{network}` | Faces |", " | ".join(map(str, thresholds)), "|")
        print("|---|" + "--:|" * (1 + len(thresholds)))
        for name, faces in named_sets:
            scores = (f"{100 * bcubed_f(faces, network, each):.1f}" for each in thresholds)
            print(f"| {name} | {len(faces.people):,} |", " | ".join(scores), "|", flush=True)
