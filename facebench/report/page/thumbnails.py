"""The pictures of a report that asks for faces."""

import io
from base64 import b64encode
from collections.abc import Iterable

from PIL import Image

from facebench.base.samples import Samples

_LARGEST_SIDE = 112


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
