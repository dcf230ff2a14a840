"""Clustering algorithms. Each starts from a sparse graph, and none holds a matrix of all pairs."""

import heapq
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge, Gt, Le
from scipy import sparse
from sklearn.utils import gen_batches

from facebench import FloatArray, Part
from facebench.base import IntArray, Value

MOST_NEIGHBOURS = 20
"""For each face. This bounds the graph, however loose the threshold or large a cluster."""

_ROWS_AT_ONCE = 256

_Cosine = Annotated[float, Gt(0), Le(1)]
_Pair = tuple[int, int]


class Clusterer(Part):
    """Sorts faces into people. In a chain, it follows the representations."""

    role = "clusterer"

    def cluster(self, vectors: FloatArray) -> IntArray:
        """Cluster some faces.

        Parameters
        ----------
        vectors : (n_faces, n_features)
            Of unit length.

        Returns
        -------
        (n_faces,)
            The number of each face's cluster. A face with −1 is alone.
        """
        raise NotImplementedError


class _GraphClusterer(Clusterer):
    # The finer steps are for models, such as dlib's, that give even strangers a high cosine.
    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {
        "threshold": [percent / 100 for percent in (*range(15, 90, 5), *range(88, 100))]
    }

    def __init__(self, threshold: _Cosine = 0.5) -> None:
        self.threshold = threshold

    def _neighbours(self, vectors: FloatArray) -> sparse.csr_array:
        """Give each row's highest inner products that reach the threshold, itself included."""
        columns, values = [], []
        for rows in gen_batches(len(vectors), _ROWS_AT_ONCE):
            for cosines in vectors[rows] @ vectors.T:
                close = np.flatnonzero(cosines >= self.threshold)
                if len(close) > MOST_NEIGHBOURS:
                    close = close[np.argpartition(-cosines[close], MOST_NEIGHBOURS)]
                columns.append(close[:MOST_NEIGHBOURS].copy())  # a view would keep the rest
                values.append(cosines[columns[-1]])
        arrays = np.concatenate(values), np.concatenate(columns), np.cumsum([0, *map(len, columns)])
        return sparse.csr_array(arrays, shape=(len(vectors), len(vectors)))


def _edges(neighbours: sparse.csr_array) -> Any:
    """Keep one entry for each pair of different faces."""
    return sparse.triu(neighbours.maximum(neighbours.T), k=1)


class AverageLinkage(_GraphClusterer):
    """Merges the two most similar clusters, for as long as their mean cosine reaches a threshold.

    The result is exact if no face has 20 others within the threshold. Otherwise merges may come in
    another order, but go on until no two clusters reach the threshold.

    Parameters
    ----------
    threshold
        The least mean cosine between the faces of two clusters that are merged.
    """

    name = "average-linkage"

    def cluster(self, vectors: FloatArray, photos: Iterable[Hashable] | None = None) -> IntArray:
        """Keep apart the faces that have the same entry in `photos`."""
        faces = range(len(vectors))
        clusters = _Clusters(vectors, faces if photos is None else photos)
        unsettled, n_clusters = np.array(faces), 0
        while len(unsettled) and clusters.sets.n_subsets != n_clusters:
            n_clusters = clusters.sets.n_subsets
            neighbours = self._neighbours(clusters.means[unsettled])
            edges = _edges(neighbours)
            ends = zip(unsettled[edges.row].tolist(), unsettled[edges.col].tolist(), strict=True)
            clusters.merge_along(zip((-edges.data).tolist(), ends, strict=True), self.threshold)
            # The graph can lack an edge only between two rows that are both full.
            is_full = np.diff(neighbours.indptr) == MOST_NEIGHBOURS
            unsettled = np.unique([clusters.sets[face] for face in unsettled[is_full]])
        return np.array([clusters.sets[face] for face in faces])


class _Clusters:
    """Sets of faces. Each one's mean vector and photos are kept under its root face."""

    def __init__(self, vectors: FloatArray, photos: Iterable[Hashable]) -> None:
        from scipy.cluster.hierarchy import DisjointSet

        self.sets = DisjointSet(range(len(vectors)))
        self.means = vectors.copy()
        self._photos = [{photo} for photo in photos]

    def merge_along(self, edges: Iterable[tuple[float, _Pair]], threshold: float) -> None:
        """Merge the closest clusters first. An edge is a negated cosine and its two clusters.

        The mean cosine of two clusters is the inner product of their means. A merged cluster is
        no closer to a third than the closer of its halves was. So an old edge is an upper bound,
        which is computed again only when it comes first, and is then queued once for its pair.
        """
        queue = sorted(edges)
        queued_again: dict[_Pair, float] = {}
        while queue:
            _, pair = heapq.heappop(queue)
            queued_again.pop(pair, None)
            first, second = self.sets[pair[0]], self.sets[pair[1]]
            if first == second:
                continue
            cosine = float(self.means[first].dot(self.means[second]))
            if cosine < threshold or cosine <= queued_again.get((first, second), 0):
                continue
            if queue and -cosine > queue[0][0]:
                heapq.heappush(queue, (-cosine, (first, second)))
                queued_again[first, second] = cosine
            elif self._photos[first].isdisjoint(self._photos[second]):
                self._merge(first, second)

    def _merge(self, first: int, second: int) -> None:
        self.sets.merge(first, second)
        kept = self.sets[first]
        absorbed = second if kept == first else first
        self._photos[kept] |= self._photos[absorbed]
        share = len(self._photos[absorbed]) / len(self._photos[kept])
        self.means[kept] += share * (self.means[absorbed] - self.means[kept])


class Dbscan(_GraphClusterer):
    """DBSCAN, by scikit-learn: clusters grow through faces that have enough close neighbours.

    Only each face's 20 nearest neighbours count. A face that is noise is a cluster of its own.

    Parameters
    ----------
    threshold
        The least cosine of two neighbours.
    min_samples
        The neighbours that a core face needs, itself included. With 2, a person needs only two
        faces, and the clusters are the connected components.
    """

    name = "dbscan"

    def __init__(
        self, threshold: _Cosine = 0.5, min_samples: Annotated[int, Ge(1), Le(MOST_NEIGHBOURS)] = 2
    ) -> None:
        self.threshold = threshold
        self.min_samples = min_samples

    def cluster(self, vectors: FloatArray) -> IntArray:
        from sklearn.cluster import DBSCAN

        neighbours = self._neighbours(vectors)
        distances = (neighbours + neighbours.T + sparse.eye_array(len(vectors))).sign()
        dbscan = DBSCAN(eps=1, min_samples=self.min_samples, metric="precomputed")
        return np.asarray(dbscan.fit_predict(distances))


class ChineseWhispers(_GraphClusterer):
    """Chinese whispers: each face in turn joins the cluster that most of its neighbours are in.

    This is NetworkX's asynchronous label propagation, with cosines as weights. Only each face's 20
    nearest neighbours count, so a person with hundreds of faces may be split.

    Parameters
    ----------
    threshold
        The least cosine of two neighbours.
    random_state
        Seeds the order of the faces.
    """

    name = "chinese-whispers"

    def __init__(self, threshold: _Cosine = 0.5, random_state: int | None = None) -> None:
        self.threshold = threshold
        self.random_state = random_state

    def cluster(self, vectors: FloatArray) -> IntArray:
        import networkx as nx

        graph = nx.from_scipy_sparse_array(_edges(self._neighbours(vectors)))
        communities = nx.community.fast_label_propagation_communities(
            graph, weight="weight", seed=self.random_state
        )
        labels = np.empty(len(vectors), int)
        for number, members in enumerate(communities):
            labels[list(members)] = number
        return labels
