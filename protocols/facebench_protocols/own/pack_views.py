"""Showing the faces of an InsightFace pack to a method as InsightFace's own evaluation does."""

from dataclasses import dataclass, replace

import numpy as np

from facebench import Aligner, Experiment, View, registry
from facebench.base import Array, Request, SampleSource

_SIDE = 112
_ARCFACE = ((38.8, 52.2), (74.0, 52.0), (56.5, 72.2), (42.0, 92.9), (71.2, 92.7))
"""The pixels to which a pack's eyes, nose and corners of the mouth are aligned."""

_NOTE = (
    "As in InsightFace's evaluation, faces aren't aligned to its template again, and each face's "
    "vector is summed with that of its mirror image."
)


@dataclass(frozen=True)
class _AlignedFaces(SampleSource):
    """Faces on ArcFace's template. Only a view with another template aligns them anew."""

    faces: SampleSource
    plugins: tuple[str, ...]

    def cut(self, view: View) -> Array:
        if view.template and view.size[0] == view.size[1]:
            points = _SIDE * np.array(registry(self.plugins).get(Aligner, view.template).template)
            if len(points) == len(_ARCFACE) and np.allclose(points, _ARCFACE, rtol=0, atol=1):
                view = View(view.size, view.colour)
        return self.faces.cut(view)

    def notes(self) -> list[str]:
        return self.faces.notes()


def as_insightface_scores(experiment: Experiment, request: Request) -> Experiment:
    """Take a pack's faces as aligned, and add their mirror images."""
    if (source := experiment.samples.source) is None:
        return experiment
    source = _AlignedFaces(source, request.plugins)
    samples = replace(experiment.samples, source=source, adds_mirror_image=True)
    return replace(experiment, samples=samples, notes=(*experiment.notes, _NOTE))
