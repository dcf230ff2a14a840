"""Reading many pictures into one stack of crops, in any view."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from facebench._execution.keys import key_of
from facebench._progress import notes_log, progress_bar
from facebench._reprs import short_repr
from facebench.base.aligner import Aligner
from facebench.base.detection import Box
from facebench.base.kinds import FloatArray, Pictures
from facebench.base.protocol import Request
from facebench.base.views import SampleSource, View
from facebench.errors import InputError, PluginError
from facebench.io.decoding import OUT_OF_MEMORY, PictureError
from facebench.io.photos import Photo
from facebench.preprocessing.crops import Eyes, Size
from facebench.preprocessing.probes import probing_keys
from facebench.preprocessing.regions import Region, cut_view, rough_place
from facebench.registry import Registry, registry

T = TypeVar("T")

_KEPT_BYTES = 4 << 20


@dataclass(frozen=True)
class Source:
    """A picture file, and the face's position in the upright picture. By default it fills it."""

    path: Path
    """An array of pixels may stand in for the file."""
    box: Box | None = None
    eyes: Eyes | None = None
    """If given, the crop is aligned to them, and `box` is ignored."""


@short_repr
@dataclass(frozen=True)
class PictureStack:
    """Crops, in the order of their sources."""

    pictures: Pictures
    """(n, height, width), grey."""

    digests: tuple[str, ...]
    """Of each file's content."""
    source: SampleSource
    """For `Samples.source`, so that methods can ask for other views."""


@dataclass(frozen=True)
class PictureSource(SampleSource):
    """Pictures, and the region of each that its sample shows."""

    photos: Sequence[Photo]
    regions: Sequence[Region]
    request: Request
    faceless: frozenset[int] = frozenset()
    """The rows of failures to acquire, in which no landmarks are expected."""
    _notes: dict[View, str] = field(default_factory=dict, init=False)

    def cut(self, view: View) -> Pictures:
        digests = [photo.digest for photo in self.photos]
        if view.template:
            return self._aligned(view, make_aligner(view.template, registry(self.request.plugins)))
        # The key leaves out the paths and the number of threads, which change no crop.
        key = key_of(type(self), "".join(digests), repr(list(self.regions)), view)
        return self.request.cache.through(
            key if all(digests) else None,
            lambda: self._stack("Reading pictures", view, partial(cut_view, view=view))[0],
        )

    def notes(self) -> list[str]:
        return list(self._notes.values())

    def sides(self) -> FloatArray:
        def side(row: int) -> float:
            return rough_place(self.photos[row], self.regions[row])[0].side

        return np.array(for_each_photo("Measuring faces", side, self.photos, self.request.jobs))

    def _aligned(self, view: View, aligner: Aligner) -> Pictures:
        """Landmarks are slow to find, so each picture is cached by itself."""
        cut = cached_by_content(_aligned_view, self.request, view, aligner)
        pictures, n_unaligned = self._stack("Aligning faces", view, cut)
        if n_unaligned and view not in self._notes:
            self._notes[view] = unaligned_note(aligner, n_unaligned, len(pictures), "pictures")
        return pictures

    def _stack(
        self, title: str, view: View, cut: Callable[[Photo, Region], tuple[Pictures, bool]]
    ) -> tuple[Pictures, int]:
        pictures = np.empty((len(self.photos), *view.shape), np.uint8)

        def fill(row: int) -> bool:
            pictures[row], unaligned = cut(self.photos[row], self.regions[row])
            return unaligned and row not in self.faceless

        return pictures, sum(for_each_photo(title, fill, self.photos, self.request.jobs))


def read_pictures(sources: Sequence[Source], size: Size, request: Request) -> PictureStack:
    """Decode and crop pictures, or take them from the cache. Each thread holds one at a time.

    Raises an `InputError` that lists every picture that can't be used.

    Parameters
    ----------
    sources
        The files, each with its face's box or eyes if known.
    size : int or (height, width)
        Of the crops.
    request
        Provides the cache and the number of threads.

    Returns
    -------
    PictureStack
        With (n_sources, height, width) grey crops.
    """
    photos = [Photo(source.path) for source in sources]
    digests = digests_of(photos)
    faces = PictureSource(photos, [Region(source.box, source.eyes) for source in sources], request)
    return PictureStack(faces.cut(View(size)), digests, faces)


def digests_of(photos: Sequence[Photo]) -> tuple[str, ...]:
    """Identify each picture by its content."""
    digests = []
    with progress_bar("Checking pictures", len(photos)) as advance:
        for photo in photos:
            digests.append(photo.digest)
            advance(1)
    return tuple(digests)


def cached_by_content(
    function: Callable[..., T], request: Request, *shared: object
) -> Callable[..., T]:
    """Make ``function(photo, *shared, *arguments)`` a cached function of the photo and the rest."""
    base = probing_keys()(function, shared)

    def cached(photo: Photo, *arguments: object) -> T:
        key = key_of(base, photo.digest, arguments) if base and photo.digest else None
        return request.cache.through(key, lambda: function(photo, *shared, *arguments))

    return cached


def survey(
    function: Callable[..., T], photos: Sequence[Photo], request: Request, *arguments: object
) -> list[T | None]:
    """Apply a function to a few pictures of a set, on threads and through the cache.

    Pictures of an ordinary size keep their pixels, so that cropping them needs no second decoding.

    Parameters
    ----------
    function
        Called with a `Photo` and the `arguments`.
    photos, request, *arguments

    Returns
    -------
    list
        Its results, with None for a picture that can't be read. Reading the set reports those.
    """
    cached = cached_by_content(function, request, *arguments)

    def work(row: int) -> T | None:
        try:
            return cached(photos[row])
        except PluginError:
            raise
        except InputError:
            return None

    return for_each_photo("Sampling pictures", work, photos, request.jobs, _KEPT_BYTES)


def for_each_photo(
    title: str, work: Callable[[int], T], photos: Sequence[Photo], jobs: int, kept_bytes: int = 0
) -> list[T]:
    """Call `work` with each row on threads. One `InputError` lists the pictures that fail.

    Each photo's pixels are freed afterwards, if they exceed `kept_bytes`.
    """

    def attempt(row: int) -> T | PictureError:
        item = photos[row].item
        name = item if isinstance(item, Path) else f"Picture {row}"
        try:
            return work(row)
        except MemoryError:
            return PictureError(name, OUT_OF_MEMORY)
        except PluginError:
            raise
        except InputError as error:
            return PictureError(name, cause_of(error))
        finally:
            if photos[row].nbytes > kept_bytes:
                photos[row].release()

    results, faults = [], []
    with progress_bar(title, len(photos)) as advance, ThreadPoolExecutor(max(1, jobs)) as threads:
        for result in threads.map(attempt, range(len(photos))):
            if isinstance(result, PictureError):
                faults.append(str(result))
            else:
                results.append(result)
            advance(1)
    if faults:
        heading = f"{len(faults):,} of {len(photos):,} pictures can't be used. Replace or remove:"
        raise InputError("\n  ".join([heading, *faults]))
    return results


def cause_of(error: InputError) -> str:
    """Return what is wrong with a picture, without its name."""
    return error.cause if isinstance(error, PictureError) else str(error)


def make_aligner(name: str, parts: Registry) -> Aligner:
    """Return the aligner that a view names, or raise `InputError` if it can't work."""
    aligner = parts.make(Aligner, name)
    aligner.check()
    return aligner


def unaligned_note(aligner: Aligner, count: int, total: int, noun: str) -> str:
    """Warn of the faces that had no landmarks, and return the text for the run's notes."""
    note = (
        f"{aligner.name} found no landmarks in {count:,} of {total:,} {noun}, "
        "which are cut to their boxes without alignment."
    )
    notes_log.warning(note)
    return note


def _aligned_view(
    photo: Photo, view: View, aligner: Aligner, region: Region
) -> tuple[Pictures, bool]:
    return cut_view(photo, region, view, aligner)
