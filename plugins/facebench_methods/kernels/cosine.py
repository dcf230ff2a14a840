"""The cosine of the angle between vectors, which is how face embeddings are compared."""

import numpy as np

from facebench import FloatArray, Kernel
from facebench.base import Array


class Cosine(Kernel):
    """The cosine of the angle between two vectors. A zero vector is at right angles to all."""

    name = "cosine"
    definite = True

    def prepare(self, X: Array) -> FloatArray:
        vectors = np.asarray(X, np.float32)
        lengths = np.sqrt(np.vecdot(vectors, vectors))[:, None]
        return np.asarray(vectors / np.where(lengths > 0, lengths, 1))

    def pairwise(self, left: FloatArray, right: FloatArray) -> FloatArray:
        return left @ right.T

    def paired(self, left: Array, right: Array) -> FloatArray:
        return np.asarray(np.vecdot(self.prepare(left), self.prepare(right)))

    def gram(self, pairwise: FloatArray, scale: float) -> FloatArray:
        return pairwise
