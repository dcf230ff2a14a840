"""Generated clips in which real heads, cut from photos, move over a photo without faces."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from facebench import Box, FloatArray, Pictures, Scene
from facebench_protocols.mot import Truth

FRAMES = 75
_WIDTH, _HEIGHT = 320, 240
_PAN = 24
_NOISE = 2.0

_SPAN = 1.7
"""The side of a cut-out head, in sides of its face."""

_CUT_OUT = 128
_LEAST_VISIBLE = 0.6

# For each head from the rear to the front: frames, and its x in each, in sides from the middle.
_RIGHTWARDS, _LEFTWARDS = ((0, -1.6), (75, 1.6)), ((0, 1.6), (75, -1.6))
_HIDER = ((0, 1.6), (28, 0), (45, 0), (75, -1.6))
EVENTS = {
    "cross": (_RIGHTWARDS, _LEFTWARDS),
    "turn back": (((0, -1.6), (37, 0), (75, -1.6)), ((0, 1.6), (37, 0), (75, 1.6))),
    "hide": (((0, 0), (75, 0)), _HIDER),
    "three": (((0, 0), (75, 0)), ((0, -1.7), (50, 1.7)), ((20, 1.7), (75, -1.7))),
    "replace": (((0, 0), (36, 0)), ((37, 0), (75, 0)), _HIDER),
    "cut": (((0, -0.3), (36, 0)), ((37, 0), (75, 0.3))),
}
"""In "replace" and "cut", the first head gives way to the second in the same place."""

_REPLACING = ("replace", "cut")


@dataclass(frozen=True)
class ComposedClip:
    """The recipe of a clip, which takes far less memory than its frames."""

    event: str
    people: Sequence[Sequence[Scene]]
    """For each head, its pictures with one box: of a turn from side to side, or only one."""
    backdrop: bytes
    grey: bool
    seed: tuple[int, ...]

    def render(self) -> Iterator[tuple[Pictures, Truth]]:
        """Yield each frame, and the boxes in it."""
        random = np.random.default_rng(self.seed)
        side, direction = random.uniform(52, 64), random.choice((-1, 1))
        plans = EVENTS[self.event]
        courses = [_course(plan, side, direction, random) for plan in plans]
        if self.event in _REPLACING:
            for course in courses[:2]:
                course[:, 1:3] = courses[2 if self.event == "replace" else 0][:, 1:3]
            courses[0][plans[1][0][0] :] = courses[1][: plans[1][0][0]] = np.nan
        heads = [[_cut_out(scene) for scene in pictures] for pictures in self.people]
        backdrop = Image.open(io.BytesIO(self.backdrop)).convert("RGB")
        backdrop = ImageOps.fit(backdrop, (_WIDTH + 2 * _PAN, _HEIGHT))
        for index, pan in enumerate(np.rint(_PAN * (1 + _wave(random))).astype(int)):
            frame = _crop(backdrop, pan, 0, pan + _WIDTH, _HEIGHT)
            owners = Image.new("L", frame.size)
            boxes = {}
            for person, (pictures, course) in enumerate(zip(heads, courses, strict=True), 1):
                if not np.isnan(course[index, 0]):
                    boxes[person] = _paste(pictures, course[index], person, frame, owners)
            pixels = np.asarray(frame.convert("L").convert("RGB") if self.grey else frame)
            noise = _NOISE * random.standard_normal((_HEIGHT, _WIDTH, 1), np.float32)
            yield (pixels + noise).clip(0, 255).astype(np.uint8), _truth(boxes, owners)


def _wave(random: np.random.Generator) -> FloatArray:
    """Swing between -1 and 1, once in 60 to 150 frames."""
    return np.sin(2 * np.pi * (np.arange(FRAMES) / random.uniform(60, 150) + random.uniform()))


def _course(
    plan: Sequence[tuple[int, float]], side: float, direction: int, random: np.random.Generator
) -> FloatArray:
    """Return (FRAMES, 6): a face's x, y, side, roll, brightness, and share of the way it turns."""
    along = np.interp(np.arange(FRAMES), *np.transpose(plan))
    x = _WIDTH / 2 + side * (direction * along + 0.05 * _wave(random))
    y = _HEIGHT / 2 + side * (random.uniform(-0.15, 0.15) + 0.05 * _wave(random))
    sides = side * (random.uniform(0.92, 1.08) + 0.04 * _wave(random))
    turn = 0.5 + random.uniform(-0.2, 0.2) + 0.3 * _wave(random)
    return np.column_stack([x, y, sides, 10 * _wave(random), 0.9 + 0.1 * _wave(random), turn])


def _crop(image: Image.Image, left: float, top: float, right: float, bottom: float) -> Image.Image:
    """Round first, since Pillow's versions differ in how they round and in the types they take."""
    return image.crop((round(left), round(top), round(right), round(bottom)))


def _cut_out(scene: Scene) -> Image.Image:
    """Cut a head out along a soft oval."""
    (x, y), reach = scene.boxes[0].centre, _SPAN * scene.boxes[0].side / 2
    head = _crop(Image.fromarray(scene.frame()), x - reach, y - reach, x + reach, y + reach)
    head = head.resize((_CUT_OUT, _CUT_OUT))
    down, across = (np.indices(head.size) / _CUT_OUT - 0.5) * _SPAN
    inside = 1 - np.hypot(across / 0.62, (down + 0.05) / 0.78)
    head.putalpha(Image.fromarray((255 * np.clip(10 * inside, 0, 1)).astype(np.uint8)))
    return head


def _paste(
    pictures: Sequence[Image.Image],
    state: FloatArray,
    person: int,
    frame: Image.Image,
    owners: Image.Image,
) -> Box:
    """Draw a head into `frame`, and its number into `owners`. Return its face's box."""
    x, y, side, roll, brightness, turn = state.tolist()
    first, share = divmod(turn * (len(pictures) - 1), 1)
    after = pictures[min(int(first) + 1, len(pictures) - 1)]
    head = Image.blend(pictures[int(first)], after, min(max(2 * share - 0.5, 0), 1))
    size = round(_SPAN * side)
    head = head.resize((size, size)).rotate(roll, Image.Resampling.BILINEAR)
    corner, mask = (round(x - size / 2), round(y - size / 2)), head.getchannel("A")
    frame.paste(head.point([round(brightness * level) for level in range(256)] * 4), corner, mask)
    owners.paste(person, corner, mask.point([0] * 128 + [255] * 128))
    return Box(x - side / 2, y - side / 2, side, side)


def _truth(boxes: dict[int, Box], owners: Image.Image) -> Truth:
    visible = {}
    for person, box in boxes.items():
        shown = np.asarray(_crop(owners, box.x, box.y, box.x + box.width, box.y + box.height))
        if np.mean(shown == person) >= _LEAST_VISIBLE:
            visible[person] = box
    return Truth(visible, {person: box for person, box in boxes.items() if person not in visible})
