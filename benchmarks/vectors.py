"""From photos to vectors, against a plain loop over OpenCV and ONNX Runtime with the same weights.

It needs facebench-deep, `lfw-colour`, and the folder of `.ci/weights` in FACEBENCH_WEIGHTS and
FACEBENCH_MAKERS.
"""

import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
from PIL import Image

from benchmarks.processes import facebench
from benchmarks.timing import Ratio
from facebench.datasets import render_background

SETS = {(1632, 1224): 1000, (4000, 3000): 200}
_GRAIN = 4
_PAIR_EVERY = 4


def measure() -> list[Ratio]:
    """The photos are composed: LFW's, enlarged, on a grainy ground. Every fourth has two."""
    return [ratio for size, count in SETS.items() for ratio in _measure_set(size, count)]


def portraits() -> list[Path]:
    """List LFW's colour pictures, one person after another."""
    return sorted(Path(os.environ["FACEBENCH_DATA"], "lfw-colour").glob("*/*.jpg"))


def backdrop(size: tuple[int, int]) -> Image.Image:
    """Generate a ground whose grain makes a file as slow to decode as a camera's."""
    smooth = np.asarray(Image.fromarray(render_background(0, (240, 320))).resize(size))
    grain = np.random.default_rng(0).standard_normal((*size[::-1], 1), np.float32)
    return Image.fromarray((smooth + _GRAIN * grain).clip(0, 255).astype(np.uint8))


def _measure_set(size: tuple[int, int], count: int) -> list[Ratio]:
    with TemporaryDirectory() as scratch:
        photos, ground, sources = Path(scratch), backdrop(size), portraits()
        joblib.Parallel(-1, prefer="threads")(
            joblib.delayed(_compose)(ground, sources, number, photos) for number in range(count)
        )
        name = f"{count:,} photos of {size[0] * size[1] / 1e6:.0f} megapixels against a plain loop"
        return [
            _compare(f"embed {name}", photos),
            _compare(f"embed --all-faces, {name}", photos, "--all-faces"),
        ]


def _compare(name: str, photos: Path, *options: str) -> Ratio:
    """Time both as commands, with their start. Each run of facebench has an empty cache."""
    with TemporaryDirectory() as scratch:
        cache, ours, theirs = (Path(scratch, file) for file in ("cache", "ours.npz", "theirs.npz"))
        cost = facebench(
            "embed", photos, "--method=mobilefacenet", "--out", ours, *options, cache=cache
        )
        loop = os.environ["FACEBENCH_MAKERS"], "-I", Path(__file__).with_name("plain_vectors.py")
        start = time.perf_counter()
        subprocess.run(
            [*loop, os.environ["FACEBENCH_WEIGHTS"], photos, theirs, *options], check=True
        )
        seconds = time.perf_counter() - start
        with np.load(ours) as found, np.load(theirs) as plainly_found:
            n_faces, n_plain = np.count_nonzero(found["faces"]), len(plainly_found["vectors"])
    megabytes = np.mean([file.stat().st_size for file in photos.iterdir()]) / 1e6
    note = (
        f"composed, {megabytes:.1f} MB each; {n_faces:,} faces against {n_plain:,}; "
        f"{cost.gibibytes:.2f} GiB"
    )
    return Ratio(name, cost.seconds, seconds, "s", note)


def _compose(ground: Image.Image, sources: Sequence[Path], number: int, folder: Path) -> None:
    """Paste portraits into the halves of a photo. A face takes 8% to 32% of its height."""
    random, photo, half = np.random.default_rng(number), ground.copy(), ground.width // 2
    for left in (0, half) if number % _PAIR_EVERY == 0 else (half // 2,):
        side = round(ground.height * random.uniform(0.16, 0.64))
        with Image.open(sources[random.integers(len(sources))]) as source:
            portrait = source.resize((side, side), Image.Resampling.BILINEAR)
        x, y = random.integers(0, (half - side, ground.height - side)).tolist()
        photo.paste(portrait, (left + x, y))
    photo.save(folder / f"{number:04}.jpg", quality=92)
