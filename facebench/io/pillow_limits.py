"""Raising Pillow's limits only while pictures are read."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from PIL import Image, PngImagePlugin

_lock = threading.Lock()
_restore = ExitStack()
_readers = 0


@contextmanager
def raised_limits(pixels: int, text_bytes: int) -> Iterator[None]:
    """Let Pillow read this many pixels, and this much text in one chunk of a PNG.

    Its settings hold for the whole process, so the first thread to enter raises them, and the last
    to leave restores those of the program that uses facebench.
    """
    global _readers
    with _lock:
        if not _readers:
            _raise(Image, "MAX_IMAGE_PIXELS", pixels)
            _raise(PngImagePlugin, "MAX_TEXT_CHUNK", text_bytes)
        _readers += 1
    try:
        yield
    finally:
        with _lock:
            _readers -= 1
            if not _readers:
                _restore.close()


def _raise(module: object, setting: str, least: int) -> None:
    limit = getattr(module, setting)
    if limit is not None and limit < least:
        _restore.callback(setattr, module, setting, limit)
        setattr(module, setting, least)
