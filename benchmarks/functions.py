"""A user's function through facebench, against the same function in a plain batched loop."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import facebench
from benchmarks.timing import Ratio, best_times
from facebench import FloatArray, Pictures

_SIDE, _PATCH, _WIDTH, _BATCH = 112, 8, 512, 32
_CROPS_EACH = 10


def measure(n_crops: int = 10_000, repeats: int = 1) -> list[Ratio]:
    """The crops are generated noise. The network has random weights, and 0.45 GFLOPs a face."""
    random = np.random.default_rng(0)
    shapes = [(3 * _PATCH**2, _WIDTH), *[(_WIDTH, _WIDTH)] * 4]
    layers = [random.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for shape in shapes]

    def network(faces: Pictures) -> FloatArray:
        hidden = faces.reshape(-1, shapes[0][0]) / np.float32(255)
        for weights in layers:
            hidden = np.maximum(hidden @ weights, 0)
        return np.asarray(hidden.reshape(len(faces), -1, _WIDTH).mean(axis=1))

    part = facebench.representation(network, size=_SIDE, batch_size=_BATCH)
    with TemporaryDirectory() as scratch:
        files = _write_crops(Path(scratch), n_crops)
        stored: dict[str, object] = {}

        def plain_loop() -> None:
            batches = (files[start : start + _BATCH] for start in range(0, n_crops, _BATCH))
            faces = (
                np.stack([np.asarray(Image.open(file)) for file in batch]) for batch in batches
            )
            stored["plain"] = files, np.concatenate(list(map(network, faces)))

        def compare(method: object, **embeddings: object) -> None:
            results = facebench.compare(
                "folder",
                [method],
                data=scratch,
                embeddings=embeddings,
                set={"protocol.crop": "none"},
                splits=1,
                cache=False,
            )
            assert not results.failed

        plain, embedding, direct, scoring = best_times(
            plain_loop,
            lambda: facebench.embed(scratch, part, crop="none"),
            lambda: compare(part),
            lambda: compare("plain", **stored),
            repeats=repeats,
        )
    note = f"{1000 * plain / n_crops:.2g} ms a crop in the loop"
    return [
        Ratio(f"{n_crops:,} crops: embed against a plain loop", embedding, plain, "s", note),
        Ratio(
            f"{n_crops:,} crops: compare against that loop and --embeddings",
            direct,
            plain + scoring,
            "s",
            f"{scoring:.3g} s of the second is compare",
        ),
    ]


def _write_crops(folder: Path, count: int) -> list[Path]:
    random = np.random.default_rng(0)
    files = [folder / f"p{number // _CROPS_EACH}" / f"{number}.jpg" for number in range(count)]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        coarse = Image.fromarray(random.integers(0, 256, (14, 14, 3), np.uint8))
        coarse.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC).save(file, quality=90)
    return files
