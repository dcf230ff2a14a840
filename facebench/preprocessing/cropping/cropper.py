"""Cropping a picture or a clip to a sample."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeAlias

from facebench._archive import prefixed, under
from facebench._execution.keys import digest_of
from facebench._reprs import short_repr
from facebench.base.aligner import Aligner
from facebench.base.detection import Box, Detection, Detector, Finder, Tracker
from facebench.base.kinds import Array, Pictures
from facebench.base.views import View
from facebench.errors import InputError, PluginError, blaming
from facebench.io.arrays import as_picture
from facebench.io.photos import WORKING_SIDE, AnyPicture, Photo
from facebench.preprocessing.clips import followed
from facebench.preprocessing.cropping.stills import Continuity
from facebench.preprocessing.cropping.training_crops import TrainingCrops, with_margin
from facebench.preprocessing.crops import check_box, crop_box, crop_picture
from facebench.preprocessing.pictures import cause_of
from facebench.preprocessing.places import Place, box_at, resample
from facebench.preprocessing.regions import Region, cut_view
from facebench.preprocessing.stored_finders import read_video_model
from facebench.registry import Registry, record_of, registry

Aligners: TypeAlias = Mapping[View, Aligner | None]
"""Views, each with the aligner of its template."""

NO_FACE = "no face was found"
NEEDS_BOX = (
    "it needs a box in a manifest, since the model was fitted on boxes that no detector reproduces"
)

_TRACKED_SIDE = 96
_FACE_IN_CROP = 0.3
"""The confidence that suffices where a face is expected. Heads in profile often get under 0.5."""


@short_repr
@dataclass(frozen=True)
class Crop:
    """A (height, width) grey sample, or None and the reason why there is none."""

    picture: Pictures | None
    reason: str = ""

    faces: int = 0
    """How many were found, if any were looked for. The largest and most central is cropped."""

    region: Region = field(default_factory=Region)
    """Where the crop lies in the picture, for cutting other views."""
    views: Mapping[View, Pictures] = field(default_factory=dict)
    """For a frame of a clip, the same face in the other views that were asked for."""

    @property
    def box(self) -> Box | None:
        """The cropped box, in pixels of the upright picture at full size. None for the whole."""
        return self.region.box


@short_repr
@dataclass(frozen=True)
class FaceCropper:
    """Detects the face in a picture or a clip, and crops it. Make one with `of`.

    Called on a clip's RGB frames, it returns grey crops of the main face, for `read_clips`.

    Parameters
    ----------
    size : (height, width)
        Of the grey crops.
    detector
        Without one, pictures are resized whole.
    window
        What to cut from a picture, from the face's centre and in units of its side.
    tracker
        Follows faces through a clip. Without one, each frame is cropped as a picture.
    needs_box
        Whether a picture without a box is refused, since training had boxes that no search finds.
    training_crops
        If training had ready-made crops: a picture is then resized whole, unless this shows that
        it is a whole photo.
    keeps_stills
        Whether a clip of separate photos, or of very few frames, keeps the main face of each.
        Otherwise it keeps its main track, as video does.
    """

    size: tuple[int, int] = (_TRACKED_SIDE, _TRACKED_SIDE)
    detector: Detector | None = None
    window: Box = Detector.window
    tracker: Tracker | None = None
    needs_box: bool = False
    training_crops: TrainingCrops | None = None
    keeps_stills: bool = True

    learned: str = field(init=False, repr=False)
    """A digest of the detector's state, which a cache key would miss."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "learned", digest_of(self.detector and self.detector.export()))

    @classmethod
    def of(cls, how: str | Path | None = None, plugins: Iterable[Path | str] = ()) -> Self:
        """Crop with a detector and a tracker.

        Parameters
        ----------
        how
            A model file of ``video train``, or the name of a detector that needs no training.
        plugins
            The files of any parts that aren't installed.

        Returns
        -------
        FaceCropper
        """
        parts = registry(plugins)
        name, tracker = str(how or parts.default("crop-detector")), None
        if name not in parts.names(Detector) and (Path(name).exists() or Path(name).suffix):
            finder = read_video_model(Path(name), parts).finder
            detector, tracker = finder.detector, finder.tracker
        elif (detector := parts.make(Detector, name)).learns:
            raise InputError(
                f"The detector {name} must be trained. Run `facebench video train --out MODEL`, "
                "and give MODEL in its place."
            )
        detector.check()
        tracker = tracker or parts.make(Tracker, parts.default("tracker"))
        return cls(detector=detector, window=detector.window, tracker=tracker)

    @property
    def finder(self) -> Finder:
        """The detector and the tracker, as a method."""
        if self.detector is None:
            raise InputError("This cropper has no detector: it resizes pictures whole.")
        name = "+".join(part.name for part in (self.detector, self.tracker) if part)
        return Finder(name, self.detector, self.tracker)

    def __call__(self, frames: Iterable[Pictures]) -> list[Pictures]:
        """Return a (height, width) crop for each frame that shows the main face."""
        crops = self.crop_clip(frames).values()
        return [crop.picture for crop in crops if crop.picture is not None]

    def crop(self, picture: AnyPicture | Photo, box: Box | None = None) -> Crop:
        """Crop a picture's main face.

        Parameters
        ----------
        picture
            A file or an array.
        box
            If given, it is cropped and no face is searched for.

        Returns
        -------
        Crop
            The same as the first of `crop_all`.
        """
        return self._crops(picture, box, everyone=False)[0]

    def crop_all(self, picture: AnyPicture | Photo, box: Box | None = None) -> list[Crop]:
        """Crop every face in a picture. Bad input returns a reason instead of raising.

        Parameters
        ----------
        picture
            A file or an array.
        box
            If given, this alone is cut out.

        Returns
        -------
        list of Crop
            The main face first. Without a face, one that holds the reason.
        """
        return self._crops(picture, box, everyone=True)

    def regions(self, photo: Photo, box: Box | None, everyone: bool) -> list[Region]:
        """Decide what to cut from a photo. A failure to acquire raises `InputError`.

        Parameters
        ----------
        photo
        box
            If given, this alone is to be cut out.
        everyone
            As for `locate`.

        Returns
        -------
        list of Region
            The main face first.
        """
        if box is not None:
            check_box(box, photo.shape)
            return [Region(box)]
        if self.needs_box:
            raise InputError(NEEDS_BOX)
        ready_made, faces = self.training_crops, None
        if ready_made is None:
            faces = self.faces_in(photo, everyone) if self.detector else None
        elif ready_made.may_be_photo(photo.shape):
            faces = ready_made.faces_to_frame(photo, partial(self.faces_in, everyone=True))
        elif ready_made.checks_every_picture and not self.shows_face(photo):
            faces = []
        if faces is None:
            return [Region()]
        if not faces:
            raise InputError(NO_FACE)
        return [
            Region(
                box_at(Place.of(face.box, face.roll), self.window), face=face.box, roll=face.roll
            )
            for face in faces
        ]

    def cut(
        self, photo: Photo, region: Region, view: View | None = None, aligner: Aligner | None = None
    ) -> Pictures:
        """Cut one of a photo's `regions` out.

        Parameters
        ----------
        photo, region
        view
            By default, the grey sample.
        aligner
            That of the view's template, if it has one.

        Returns
        -------
        view.shape, uint8
        """
        if region.face is None or view not in (None, View(self.size)):
            return cut_view(photo, region, view or View(self.size), aligner)[0]
        grey = as_picture(self.working_copy(photo))
        place = Place.of(region.face, region.roll).within(Place(0, len(grey) / photo.shape[0]))
        # Twice the size, so that rotating the face upright blurs little.
        density = 2 * max(self.size) / self.window.side
        shape = round(density * self.window.height), round(density * self.window.width)
        centre, step = Place(complex(*self.window.centre), 1 / density).within(place)
        return crop_picture(resample(grey, centre, step, shape), self.size)

    def crop_clip(
        self, frames: Iterable[Pictures], views: Aligners | None = None
    ) -> dict[int, Crop]:
        """Crop the main face of a clip.

        The main track has the largest sum of face size times confidence over all frames.
        No other track is joined to it, since after a cut that may be another person's.
        Separate photos, and a clip of very few frames, keep the main face of each picture, framed
        as a tracked one is.

        Parameters
        ----------
        frames
            Each (height, width, 3), RGB.
        views
            Other views to cut of each face, each with the aligner of its template or None.

        Returns
        -------
        dict
            By the frame's index, for the frames that show the face.
        """
        views = views or {}
        if not (self.detector and self.tracker):
            mains = (self._with_views(self.crop(frame), frame, views) for frame in frames)
            return {index: crop for index, crop in enumerate(mains) if crop.picture is not None}
        crops: dict[int, dict[int, Crop]] = defaultdict(dict)
        weights: dict[int, float] = defaultdict(float)
        stills: dict[int, Crop] = {}
        continuity = Continuity()
        for index, (frame, faces) in enumerate(followed(self.finder, frames)):
            for track, face in faces.items():
                crops[track][index] = self._in_frame(frame, face.box, len(faces), views)
                weights[track] += face.box.side * face.confidence
            continuity.update(frame, faces.keys())
            # Only the last frame settles what the clip is, and by then this one is gone.
            if self.keeps_stills and continuity.may_be_still:
                stills[index] = self._still(frame, views)
        main = crops[max(weights, key=weights.__getitem__)] if weights else {}
        kept = main | stills if continuity.are_stills else main
        return {index: kept[index] for index in sorted(kept) if kept[index].picture is not None}

    def working_copy(self, photo: Photo) -> Pictures:
        """Return the reduced picture on which faces are detected and the grey crop is cut.

        Parameters
        ----------
        photo

        Returns
        -------
        (rows, columns, 3), RGB
        """
        return photo.working_copy(max(WORKING_SIDE, 8 * max(self.size)))

    def locate(self, picture: Pictures, everyone: bool = False) -> list[Detection]:
        """Detect faces, as `Detector.detect_in_photo` does.

        Parameters
        ----------
        picture : (rows, columns, 3), RGB
        everyone
            Whether faces other than the main one are wanted too.

        Returns
        -------
        list of Detection
            In the pixels of `picture`, the main face first. Empty without a detector.
        """
        if self.detector is None:
            return []
        blame = blaming(f"The detector {self.detector.name}")
        if self.detector.photo_side is None:
            with blame:
                return self.detector.detect_in_photo(picture, everyone)
        rows, columns = picture.shape[:2]
        centre, extent = complex(columns, rows) / 2, math.sqrt(rows * columns)
        side = min(self.detector.photo_side, extent)
        height, width = (max(1, round(side * (columns / rows) ** power)) for power in (-0.5, 0.5))
        zoom = extent / side
        shrunk = resample(picture, centre, zoom, (height, width))
        with blame:
            faces = self.detector.detect_in_photo(shrunk, everyone)
        origin = centre - zoom * complex(width, height) / 2
        return [_scaled(face, zoom, origin) for face in faces]

    def faces_in(self, photo: Photo, everyone: bool = False) -> list[Detection]:
        """Detect faces on a photo's `working_copy`, so that a large one is never decoded whole.

        Parameters
        ----------
        photo
        everyone
            As for `locate`.

        Returns
        -------
        list of Detection
            In the pixels of the photo at full size, the main face first.
        """
        picture = self.working_copy(photo)
        return [
            _scaled(face, photo.shape[0] / len(picture)) for face in self.locate(picture, everyone)
        ]

    def shows_face(self, crop: Photo) -> bool:
        """Return whether the detector sees a face in a picture that should be a face crop.

        Parameters
        ----------
        crop

        Returns
        -------
        bool
        """
        colour, detector = self.working_copy(crop), self.finder.detector
        rows, columns = colour.shape[:2]
        middle = Box(0.1 * columns, 0.1 * rows, 0.8 * columns, 0.8 * rows)
        with blaming(f"The detector {detector.name}"):
            (expected,) = detector.search(colour, [middle])
        if expected and expected.confidence >= _FACE_IN_CROP:
            return True
        return bool(self.locate(colour) or self.locate(with_margin(colour)))

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Export the cropper, for a stored model.

        Returns
        -------
        values : dict
            Its parameters, which JSON can hold.
        arrays : dict
            The detector's learned state, by name.
        """
        values = {
            "size": list(self.size),
            "detector": self.detector and record_of(self.detector),
            "window": list(self.window),
            "tracker": self.tracker and record_of(self.tracker),
            "needs_box": self.needs_box,
            "training_crops": self.training_crops and self.training_crops._asdict(),
            "keeps_stills": self.keeps_stills,
        }
        learned = self.detector.export() if self.detector else {}
        return values, prefixed("detector", learned)

    @classmethod
    def restore(
        cls, values: Mapping[str, Any], arrays: Mapping[str, Array], parts: Registry | None = None
    ) -> Self:
        """Rebuild a stored cropper. Raises `InputError` if one of its parts isn't registered.

        Parameters
        ----------
        values, arrays
            The output of `export`.
        parts
            The registry. By default, that of the installed packages.
        """
        parts = parts or registry()
        (height, width), detector, tracker = values["size"], values["detector"], values["tracker"]
        if crops := values.get("training_crops"):
            crops = TrainingCrops(**crops | {"shapes": tuple(map(tuple, crops["shapes"]))})
        return cls(
            (height, width),
            detector and parts.restore(Detector, detector, under("detector", arrays)),
            Box(*values["window"]),
            tracker and parts.restore(Tracker, tracker, {}),
            values["needs_box"],
            crops,
            values.get("keeps_stills", False),
        )

    def _crops(self, item: AnyPicture | Photo, box: Box | None, everyone: bool) -> list[Crop]:
        photo = item if isinstance(item, Photo) else Photo(item)
        try:
            regions = self.regions(photo, box, everyone)
            n_faces = sum(region.face is not None for region in regions)
            return [
                Crop(self.cut(photo, region), faces=n_faces, region=region)
                for region in (regions if everyone else regions[:1])
            ]
        except PluginError:
            raise
        except InputError as error:
            return [Crop(None, cause_of(error))]

    def _still(self, frame: Pictures, views: Aligners) -> Crop:
        """Search a frame as a photo, and crop its main face as a tracked one."""
        if not (faces := self.faces_in(Photo(frame))):
            return Crop(None, NO_FACE)
        return self._in_frame(frame, faces[0].box, len(faces), views)

    def _in_frame(self, frame: Pictures, box: Box, faces: int, views: Aligners) -> Crop:
        grey = crop_picture(crop_box(frame, box, _TRACKED_SIDE), self.size)
        return self._with_views(Crop(grey, faces=faces, region=Region(box, face=box)), frame, views)

    def _with_views(self, crop: Crop, frame: Pictures, views: Aligners) -> Crop:
        if crop.picture is None:
            return crop
        cuts = {
            view: crop.picture
            if view == View(self.size)
            else cut_view(Photo(frame), crop.region, view, aligner)[0]
            for view, aligner in views.items()
        }
        return replace(crop, views=cuts)


def _scaled(face: Detection, zoom: float, origin: complex = 0j) -> Detection:
    def moved(x: float, y: float) -> tuple[float, float]:
        return origin.real + zoom * x, origin.imag + zoom * y

    box = Box(*moved(*face.box[:2]), zoom * face.box.width, zoom * face.box.height)
    return replace(face, box=box, keypoints=tuple(moved(*point) for point in face.keypoints))
