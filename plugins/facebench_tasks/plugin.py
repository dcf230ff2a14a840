"""Registers these tasks, as any other package would."""

from facebench import Part, hookimpl
from facebench_tasks.detection.task import FaceDetection


@hookimpl
def facebench_parts() -> list[type[Part]]:
    """Return the tasks, in the order in which they are listed."""
    return [FaceDetection]
