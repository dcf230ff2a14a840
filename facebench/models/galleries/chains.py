"""Reading `--finder` and `--recogniser`."""

from facebench.base.detection import Finder
from facebench.base.method import Method
from facebench.pipeline.chains import read_method
from facebench.pipeline.compatibility import Problem
from facebench.registry import Registry
from facebench.tasks.classification import Identity
from facebench.tasks.finding import FaceTracking


def read_finder(chain: str, registry: Registry) -> Finder:
    """Build an unfitted ``detector[+tracker]``."""
    finder = read_method(chain, registry, Problem(FaceTracking(), "scenes"))
    assert isinstance(finder, Finder)
    return finder


def read_recogniser(chain: str, registry: Registry) -> Method:
    """Build unfitted representations and their classifier."""
    method = read_method(chain, registry, Problem(Identity(), "pictures", has_context=True))
    assert isinstance(method, Method)
    return method
