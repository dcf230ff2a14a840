"""Naming one photo from a gallery of 100,000 people. It needs facebench-deep and `lfw-colour`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import facebench
from benchmarks import processes
from benchmarks.timing import Ratio
from benchmarks.vectors import portraits
from facebench.models import FaceTemplates

_SIZES = (10_000, 100_000)


def measure(against: Path | None = None) -> Iterator[Ratio]:
    """The templates are generated. The parts are BlazeFace and dlib, which 0.2.0 has too."""
    model, photo = facebench.VideoModel.pretrained("blazeface+kalman", "dlib"), portraits()[0]
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "people.gallery")
        gallery = facebench.enroll("anna", photo, model, file)

        def cost(size: int, checkout: Path | None = None) -> processes.Cost:
            features = np.random.default_rng(0).standard_normal((size, 128), np.float32)
            people = np.char.add("person ", np.arange(size).astype("U6"))
            templates = FaceTemplates(people, features, np.full((size, 2), np.nan), np.ones(size))
            replace(gallery, templates=templates).save(file)
            command = "predict", file, photo
            return processes.facebench(*command, cache=Path(scratch), checkout=checkout)

        small, large = map(cost, _SIZES)
        pairs = {f"{_SIZES[0]:,} people against {_SIZES[1]:,}": (small, large)}
        if against:
            pairs[f"{_SIZES[1]:,} against the other checkout"] = large, cost(_SIZES[1], against)
    for name, (first, second) in pairs.items():
        seconds = first.processor_seconds, second.processor_seconds
        yield Ratio(f"{name}: processor time", *seconds, "s", "generated")
        yield Ratio(f"{name}: memory", first.gibibytes, second.gibibytes, "GiB")
