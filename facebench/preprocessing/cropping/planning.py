"""From ``--crop`` and a sample of a set to a `CropPlan`, and from a plan to its cropper."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from sklearn.base import clone

from facebench.base.crop_plan import CropPlan
from facebench.base.detection import Detector, Tracker
from facebench.base.kinds import Array
from facebench.base.protocol import Request
from facebench.errors import InputError
from facebench.io.photos import Photo
from facebench.preprocessing.cropping.boxes import BoxedPhoto, boxes_are_whole, match_boxes
from facebench.preprocessing.cropping.cropper import FaceCropper
from facebench.preprocessing.cropping.evidence import (
    FACE_SEARCH,
    HEAD_SEARCH,
    evidence_in,
    sample_of,
    verdict_on,
)
from facebench.preprocessing.cropping.framing import (
    finds_faces_in,
    framing_cropper,
    sample_of_crops,
)
from facebench.preprocessing.pictures import survey
from facebench.registry import record_of, registry

_REFUSAL = "`predict` will need a box for each picture, in a manifest"


class CropPlanner:
    """Decides, once for a set and from a sample of it, whether and how to crop.

    Parameters
    ----------
    crop
        "auto", "none", a detector's name, or a model file of ``video train``.
    size
        The samples' side.
    request
    coarse
        Whether "auto" may crop by skin colour. Such crops suit pose, but vary too much for telling
        people apart.
    """

    def __init__(self, crop: str, size: int, request: Request, coarse: bool = False) -> None:
        self.crop = crop
        self.size = (size, size)
        self.request = request
        self.coarse = coarse
        self.parts = registry(request.plugins)

    def plan_unboxed(self, photos: Sequence[Photo], clip_ids: Sequence[int] = ()) -> CropPlan:
        """Decide on pictures without a box, or on frames if the clip of each is given."""
        if self.crop == "none":
            return CropPlan("Not cropped: the pictures are used whole.")
        faces = self._search(FACE_SEARCH)
        if self.crop != "auto":
            account = f"Cropped to the face that {self.crop} finds."
            return CropPlan(account, record_of(faces))
        heads = self._search(HEAD_SEARCH) if self.coarse and self._frontal_only else None
        cropper = FaceCropper(self.size, faces)
        evidence = survey(evidence_in, sample_of(photos), self.request, cropper, heads)
        # The tracker needs to see the face in one frame only, so each clip's best one counts.
        sources = zip(clip_ids or range(len(evidence)), evidence, strict=True)
        readable = [(source, seen) for source, seen in sources if seen]
        best = dict(sorted(readable, key=lambda pair: pair[1].confidence))
        noun = "clips" if clip_ids else "pictures"
        plan, role, doubted_below = verdict_on(
            list(best.values()), self._detector.name, noun, self._frontal_only
        )
        if role is None:
            return plan
        return replace(plan, detector=record_of(self._search(role, doubted_below=doubted_below)))

    def plan_like_boxes(self, sample: Sequence[BoxedPhoto]) -> CropPlan:
        """Choose the search that finds the given boxes best, if any finds them well enough."""
        if boxes_are_whole(sample, self.request):
            return CropPlan("Not cropped: each box covers its whole picture.", are_crops=True)
        refusal = CropPlan("They get no answer.", needs_box=True, in_predict=f"{_REFUSAL}.")
        if self.crop == "none":
            return refusal
        detector, name = self._search(FACE_SEARCH), self._detector.name
        match = match_boxes(sample, self._cropper_of(detector), self.request)
        if self.crop == "auto" and self._frontal_only and match.n_same_face < 0.9 * match.n_tried:
            by_skin = self._search(HEAD_SEARCH)
            skin_match = match_boxes(sample, self._cropper_of(by_skin), self.request)
            finds_more = skin_match.n_same_face >= match.n_same_face + match.n_tried / 5
            if skin_match.finds_faces and (finds_more or not match.finds_faces):
                detector, name, match = by_skin, "skin colour", skin_match
        finds = f"{name} finds {match.n_same_face} of {match.n_tried} sampled faces"
        if not match.finds_faces:
            return replace(refusal, in_predict=f"{_REFUSAL}, since {finds}.")
        caveat = f"`predict` may be less accurate on pictures without a box: {finds}"
        if match.frames_alike:
            account = f"Cropped like the boxes, around the face that {name} finds."
            return CropPlan(account, record_of(detector), match.window, in_predict=f"{caveat}.")
        return CropPlan(
            f"Cropped to the face that {name} finds.",
            record_of(detector),
            detector.window,
            both_ways=True,
            in_predict=f"{caveat}, and frames them unlike the boxes. So `fit` trains on both "
            "crops of each picture.",
        )

    def cropper(self, plan: CropPlan) -> FaceCropper:
        """Return the cropper that follows a plan, whether it is new or from a stored run."""
        if plan.detector is None:
            cropper = FaceCropper(self.size, needs_box=plan.needs_box)
        elif self._is_model_file:
            cropper = self._cropper_of(self._search(FACE_SEARCH, **plan.detector["parameters"]))
        else:
            try:
                cropper = self._cropper_of(self.parts.restore(Detector, plan.detector, {}))
            except InputError as error:
                raise InputError(f"The run's cropping can't be repeated. {error}") from None
        return replace(
            cropper, window=plan.window or cropper.window, keeps_stills=plan.keeps_stills
        )

    def cropper_for_crops(
        self, crops: Sequence[Photo], deciding: Sequence[Photo], only_to_check: bool = False
    ) -> FaceCropper | None:
        """Return a cropper for ready-made crops, which frames whole photos as they are framed.

        It also checks that each crop shows a face, if its detector finds nearly all of them. The
        frontal search never checks, since a turned head that it misses is a face all the same.

        Parameters
        ----------
        crops, deciding
            All the pictures, and those that the decision may use.
        only_to_check
            Whether a cropper that wouldn't check the crops is of no use.

        Returns
        -------
        FaceCropper or None
            None if every picture is to be taken whole, unchecked.
        """
        if only_to_check and self._frontal_only:
            return None
        cropper = self._cropper_of(self._search(FACE_SEARCH))
        sample = sample_of_crops(deciding)
        needs_face = finds_faces_in(sample, cropper, self.request)
        if only_to_check and not needs_face:
            return None
        checks_crops = needs_face and not self._frontal_only
        return framing_cropper(
            crops, sample, cropper, self.request, needs_face=needs_face, checks_crops=checks_crops
        )

    @cached_property
    def _named(self) -> FaceCropper:
        """The cropper that the user named or, for "auto", the best one that works."""
        if self.crop != "auto":
            return FaceCropper.of(self.crop, self.request.plugins)
        with suppress(InputError):
            return FaceCropper.of(self.parts.default("photo-detector"), self.request.plugins)
        return FaceCropper.of(plugins=self.request.plugins)

    @property
    def _detector(self) -> Detector:
        return self._named.finder.detector

    @property
    def _frontal_only(self) -> bool:
        """Whether the detector needs the frontal search, and perhaps the skin detector."""
        return self._detector.name == self.parts.default("crop-detector")

    @property
    def _is_model_file(self) -> bool:
        return self.crop not in ("auto", *self.parts.names(Detector))

    def _search(self, role: str, **parameters: object) -> Detector:
        """Return the named detector or, if that is frontal only, the role's search around it."""
        if not self._frontal_only:
            return self._detector
        search = self.parts.make(Detector, self.parts.default(role))
        inherited = self._detector.get_params() | parameters
        shared_names = inherited.keys() & search.get_params()
        search.set_params(**{name: inherited[name] for name in shared_names})
        return search

    def _cropper_of(self, detector: Detector) -> FaceCropper:
        """Fit a search, which needs no scenes. That for heads crops a clip frame by frame."""
        if detector.name in map(self.parts.default, (FACE_SEARCH, HEAD_SEARCH)):
            detector = clone(detector).restore(self.request.remember(_learned, type(detector)()))
        if detector.name == self.parts.default(HEAD_SEARCH):
            tracker = None
        elif self._is_model_file:
            tracker = self._named.tracker
        else:
            tracker = self.parts.make(Tracker, self.parts.default("tracker"))
        return FaceCropper(self.size, detector, detector.window, tracker)


def _learned(detector: Detector) -> Mapping[str, Array]:
    return detector.fit(()).export()
