"""Reading `--finder` and `--recogniser`, whose pretrained parts may not be installed."""

from facebench.base.detection import Finder
from facebench.base.method import Method
from facebench.errors import InputError, UnknownNameError
from facebench.pipeline.chains import read_method
from facebench.pipeline.compatibility import Problem
from facebench.registry import Registry
from facebench.tasks.classification import Identity
from facebench.tasks.finding import FaceTracking

HOW_TO_INSTALL = (
    'In facebench\'s source folder, run: python -m pip install "./plugins/facebench-deep[faces]"'
)


def read_finder(chain: str, registry: Registry) -> Finder:
    """Build an unfitted ``detector[+tracker]``."""
    finder = _read(chain, registry, Problem(FaceTracking(), "scenes"))
    assert isinstance(finder, Finder)
    return finder


def read_recogniser(chain: str, registry: Registry) -> Method:
    """Build unfitted representations and their classifier."""
    method = _read(chain, registry, Problem(Identity(), "pictures", has_context=True))
    assert isinstance(method, Method)
    return method


def _read(chain: str, registry: Registry, problem: Problem) -> Method | Finder:
    try:
        return read_method(chain, registry, problem)
    except UnknownNameError as error:
        try:
            registry.default("pretrained-recogniser")
        except InputError:
            raise InputError(
                f"{error}\nPretrained detectors and embeddings come with facebench-deep, which "
                f"isn't installed. {HOW_TO_INSTALL}"
            ) from None
        raise
