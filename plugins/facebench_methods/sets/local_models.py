"""Dividing a set of frames into patches that are nearly linear (Wang and Chen 2009).

A patch that is too curved is split between its two most distant frames, each frame going to the
nearer one. With the default number of neighbours, a set of up to 11 frames is one patch.
"""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csgraph

from facebench import FloatArray
from facebench.base import IntArray
from facebench_methods.kernels.euclidean import squared_distances

NEIGHBOURS = 10
NONLINEARITY = 1.3
VARIANCE = 0.95


def sample_frames(sets: Iterable[FloatArray], most: int) -> FloatArray:
    """Copy at most so many of all the sets' frames, evenly spaced: (n_frames, n_features)."""
    every = [frame for frames in sets for frame in frames]
    return np.array(every[:: -(-len(every) // most)], np.float32)


def geodesic_distances(distances: FloatArray, neighbours: int) -> FloatArray:
    """Find the shortest paths in a graph of nearest neighbours, with more until it is connected.

    Frames that tie with the last neighbour count too, so the frames' order doesn't matter.

    Parameters
    ----------
    distances : (n_frames, n_frames)

    Returns
    -------
    (n_frames, n_frames)
    """
    for reach in np.sort(distances, axis=0)[neighbours:-1]:
        edges = np.where(distances <= reach, distances, np.inf)
        graph = csgraph.csgraph_from_dense(edges, null_value=np.inf)
        if csgraph.connected_components(graph, directed=False)[0] == 1:
            return np.asarray(csgraph.dijkstra(graph, directed=False))
    return distances


def linear_patches(frames: FloatArray, neighbours: int, nonlinearity: float) -> list[IntArray]:
    """Split a set until no patch's mean ratio of geodesic to straight distance is over a limit.

    Parameters
    ----------
    frames : (n_frames, n_features)

    Returns
    -------
    list of (n_members,)
        The frames of each patch.
    """
    centred = frames - frames.mean(axis=0)
    straight = np.sqrt(squared_distances(centred, centred), dtype=float)
    geodesic = geodesic_distances(straight, neighbours)
    patches: list[IntArray] = []
    waiting: list[IntArray] = [np.arange(len(frames))]
    while waiting:
        members = waiting.pop()
        paths, lines = (matrix[np.ix_(members, members)] for matrix in (geodesic, straight))
        apart = lines > 0
        if not apart.any() or np.mean(paths[apart] / lines[apart]) <= nonlinearity:
            patches.append(members)
            continue
        first, second = divmod(paths.argmax(), len(members))
        side = paths[first] <= paths[second]
        waiting += [members[side], members[~side]]
    return patches


def principal_weights(gram: FloatArray, variance: float, floor: float) -> FloatArray:
    """Find the principal axes of some frames, as weighted sums of those frames.

    Parameters
    ----------
    gram : (n_frames, n_frames)
        The frames' inner products, about any origin.
    variance
        The share of the variance to keep.
    floor
        An axis of no more variance than this is rounding, and is dropped.

    Returns
    -------
    (n_axes, n_frames), float32
        Rows that sum to zero, and give orthonormal axes. Equal frames have none.
    """
    means = gram.mean(axis=0, dtype=float)
    values, vectors = np.linalg.eigh(gram - means - means[:, None] + means.mean())
    values, vectors = values[::-1], vectors[:, ::-1]
    before = np.cumsum(values) - values
    kept = (before < variance * values.sum()) & (values > floor * len(gram))
    return np.ascontiguousarray((vectors[:, kept] / np.sqrt(values[kept])).T, np.float32)
