"""Contract checks for parts, like scikit-learn's estimator checks.

Each takes a class or an instance, runs it on a little generated data, and raises `ContractError`
at the first violation. They need no test framework.
"""

from facebench.testing.aligner import check_aligner
from facebench.testing.any_part import check_part
from facebench.testing.augmenter import check_augmenter
from facebench.testing.classifier import check_classifier
from facebench.testing.clauses import ContractError
from facebench.testing.degradation import check_degradation
from facebench.testing.detector import check_detector
from facebench.testing.kernel import check_kernel
from facebench.testing.protocol import check_protocol
from facebench.testing.recipe import check_recipe
from facebench.testing.representation import check_representation
from facebench.testing.task import check_task
from facebench.testing.tracker import check_tracker

__all__ = [
    "ContractError",
    "check_aligner",
    "check_augmenter",
    "check_classifier",
    "check_degradation",
    "check_detector",
    "check_kernel",
    "check_part",
    "check_protocol",
    "check_recipe",
    "check_representation",
    "check_task",
    "check_tracker",
]
