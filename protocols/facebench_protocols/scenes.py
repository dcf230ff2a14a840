"""The whole pictures on which detectors are trained: Pointing'04's, and some of LFW-a's."""

from collections.abc import Sequence

import numpy as np

from facebench import Box, InputError, Scene
from facebench.base import log
from facebench_protocols import lfw, pointing04
from facebench_protocols.lfw import LFW_A
from facebench_protocols.pointing04 import POINTING04

LAST_TRAINING_PERSON = 10

LFW_PICTURES = 6
LFW_FACE = Box(77, 75, 96, 110)
"""From mid-forehead to chin, as Pointing'04's boxes are drawn."""

NO_LFW = "LFW-a is missing, so the detector trains on fewer faces and will be weaker."


def pointing_scene(record: pointing04.Record) -> Scene:
    """Read one of Pointing'04's pictures."""
    return Scene(
        record.path.read_bytes(),
        (record.box,),
        np.array([record.pose], dtype=float),
        (pointing_name(record),),
        source=POINTING04.name,
    )


def pointing_name(record: pointing04.Record) -> str:
    """Name the person in one of Pointing'04's pictures."""
    return f"person{record.person:02}"


def lfw_scenes() -> list[Scene]:
    """Read the first six pictures of the 311 people who have as many, or none without LFW-a."""
    try:
        root = LFW_A.fetch()
    except InputError:
        log.warning(f"{NO_LFW} `facebench data` shows where it belongs.")
        return []
    return [
        Scene(
            record.path.read_bytes(),
            (LFW_FACE,),
            people=(record.person,),
            complete=False,
            source=LFW_A.name,
        )
        for record in lfw.records(root)
        if record.number <= LFW_PICTURES
    ]


def training_scenes(
    records: Sequence[pointing04.Record], series: Sequence[int] = (1, 2)
) -> tuple[list[Scene], str]:
    """Return the scenes that the protocols train on, and a note that says what they are."""
    chosen = [r for r in records if r.person <= LAST_TRAINING_PERSON and r.series in series]
    wild = lfw_scenes()
    which = f"series {series[0]} of " if len(series) == 1 else ""
    note = f"Training uses {which}Pointing'04's people 1 to {LAST_TRAINING_PERSON}"
    note += f", and {len(wild):,} pictures of LFW-a." if wild else f". {NO_LFW}"
    return [*map(pointing_scene, chosen), *wild], note
