"""The head of a row from ``--predictions``, which learns nothing and repeats the file's answers."""

from collections.abc import Sequence
from typing import Any

from facebench.base.classifier import Answer
from facebench.base.head import Head
from facebench.base.kinds import Array
from facebench.base.method import Method
from facebench.base.protocol import Protocol
from facebench.base.samples import Samples, Split
from facebench.base.task import Task


class GivenAnswers(Task):
    """Stands in for any task in the trials of such a row. The task itself still scores it."""

    def head(self, method: Method) -> Head:
        return _RepeatingHead()

    def query(self, method: Method, protocol: Protocol, samples: Samples, split: Split) -> Array:
        return samples.predictions[str(method.views[0])][split.test]


class _RepeatingHead(Head):
    def answer(self, features: Sequence[Array], query: Any = None) -> Answer:
        return Answer(query)
