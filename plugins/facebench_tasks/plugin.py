"""Registers these tasks, as any other package would."""

from facebench import Part, hookimpl
from facebench_tasks.clustering.task import CLUSTERERS, Clustering
from facebench_tasks.detection.task import FaceDetection
from facebench_tasks.quality.task import MEASURES, Quality


@hookimpl
def facebench_parts() -> list[type[Part]]:
    """Return the tasks and their parts, in the order in which they are listed."""
    return [FaceDetection, Clustering, Quality, *CLUSTERERS, *MEASURES]
