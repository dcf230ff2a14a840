"""The pictures of a report that asks for faces."""

import io
from base64 import b64encode
from collections.abc import Iterable

from PIL import Image

from facebench.base.protocol import Experiment
from facebench.base.samples import Samples
from facebench.errors import InputError
from facebench.results.run import Run

_LARGEST_SIDE = 112


def samples_for_faces(run: Run, experiment: Experiment) -> Samples:
    """Return the samples that a run measured, or raise `InputError` for other data."""
    samples = experiment.samples
    if samples.kind not in ("pictures", "clips"):
        raise InputError(f"--faces needs pictures or clips, and this run has {samples.kind}.")
    if not run.has_samples(samples, experiment.fingerprint):
        raise InputError("The data has changed since the run. Give --data the copy that it used.")
    return samples


def thumbnails(samples: Samples, wanted: Iterable[int], max_bytes: int) -> dict[int, str]:
    """Return data URLs by sample, for the first of `wanted` that fit into `max_bytes`."""
    found = {}
    for index in wanted:
        url = _thumbnail(samples, index)
        if (max_bytes := max_bytes - len(url)) < 0:
            break
        found[index] = url
    return found


def _thumbnail(samples: Samples, index: int) -> str:
    """A clip shows its middle frame."""
    data = samples.data[index]
    picture = Image.fromarray(data[len(data) // 2] if samples.kind == "clips" else data)
    picture.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    file = io.BytesIO()
    picture.save(file, "webp", quality=75, method=2)
    return "data:image/webp;base64," + b64encode(file.getvalue()).decode("ascii")
