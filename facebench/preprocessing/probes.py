"""Cache keys for work with a third party's detector or aligner, whose weights may have changed.

The parts are probed on generated heads. With a user's own photos, adding one would change the
probe, and so crop all the others again.
"""

import functools
from collections.abc import Callable

from facebench._execution.keys import Key, digest_of, key_of
from facebench.base.aligner import Aligner
from facebench.base.detection import Detector
from facebench.datasets.generated.shots import Shot, render_shot

_POSES = ((0, 0), (15, -5), (-30, 10))


def probing_keys() -> Callable[..., Key | None]:
    """Return a `key_of` that also covers what its parts find, and that probes each only once."""
    probe = functools.cache(_probe)

    def probed_key_of(*values: object) -> Key | None:
        key = key_of(*values)
        outputs = [probe(part) for part in key.third_party_parts] if key else []
        return key_of(*values, probed=digest_of(outputs)) if outputs and all(outputs) else key

    return probed_key_of


def _probe(part: object) -> str | None:
    """Digest what a part finds. Finding nothing says nothing about its weights, and gives None."""
    outputs: list[object] = []
    try:
        if isinstance(part, Detector):
            outputs = [
                face for shot in _shots() for face in part.detect_in_photo(shot.frame.copy())
            ]
        elif isinstance(part, Aligner):
            landmarks = (part.landmarks(shot.frame.copy(), shot.box) for shot in _shots())
            outputs = [points for points in landmarks if points is not None]
    except Exception:  # the real call reports it
        return None
    return digest_of(outputs) if outputs else None


@functools.cache
def _shots() -> list[Shot]:
    return [render_shot(person, seed=0, pose=pose) for person, pose in enumerate(_POSES)]
