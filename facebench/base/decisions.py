"""What loading decided. A stored run holds this, and opens without importing any part."""

from dataclasses import dataclass

from facebench._reprs import short_repr
from facebench.base.crop_plan import CropPlan


@short_repr
@dataclass(frozen=True, kw_only=True)
class Decisions:
    """What loading decided from the data. A repeat of a run follows these instead of deciding anew.

    ``Decisions()`` leaves everything open.
    """

    cropping: CropPlan | None = None
    """How faces were cropped."""
    near_copies: tuple[tuple[int, ...], ...] | None = None
    """The rows of each set of near copies. None if the samples are still to be searched."""
    tests_strangers: bool = True
    """Whether test people that a given split doesn't train on are strangers, and not errors."""
    read_pictures: bool = True
    """False if every method read ``--embeddings`` or ``--scores``. The core sets this."""
