"""Registers the built-in tasks, as any other package would."""

from facebench.base.hooks import hookimpl
from facebench.base.part import Part
from facebench.tasks.classification import Classification, Identity
from facebench.tasks.pose import Pose
from facebench.tasks.regression import Regression
from facebench.tasks.tracking import FaceTracking
from facebench.tasks.verification import Verification


@hookimpl
def facebench_parts() -> list[type[Part]]:
    """Register the tasks, in the order in which they are listed and tried."""
    return [Identity, Pose, Classification, Regression, Verification, FaceTracking]
