"""Contact sheets: all the crops of a set, for inspecting the methods' input."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from facebench.preprocessing.cropping.sets import CroppedSet

_COLUMNS, _ROWS = 16, 25
_SIDE, _GAP, _CAPTION = 80, 6, 24
_FACELESS, _CROWDED = "#c1121f", "#0b63ce"


def contact_sheets(cropped: CroppedSet, names: Sequence[str]) -> dict[str, bytes]:
    """Draw contact sheets of 400 crops a page. A clip shows its middle frame.

    Parameters
    ----------
    cropped
        Samples with no face or several are marked.
    names : (n_samples,)
        The captions.

    Returns
    -------
    dict
        The content of each PNG file, by its name.
    """
    per_page, font = _COLUMNS * _ROWS, ImageFont.load_default(9)
    across, down = _SIDE + _GAP, _SIDE + _CAPTION + _GAP
    sheets = {}
    for page, first in enumerate(range(0, len(names), per_page), 1):
        count = min(per_page, len(names) - first)
        size = min(count, _COLUMNS) * across + _GAP, math.ceil(count / _COLUMNS) * down + _GAP
        sheet = Image.new("RGB", size, "white")
        pen = ImageDraw.Draw(sheet)
        for place, index in enumerate(range(first, first + count)):
            x, y = _GAP + place % _COLUMNS * across, _GAP + place // _COLUMNS * down
            sample = np.asarray(cropped.data[index])
            picture = sample[len(sample) // 2] if cropped.data.dtype == object else sample
            sheet.paste(Image.fromarray(picture).resize((_SIDE, _SIDE)), (x, y))
            faceless = cropped.failed_to_acquire is not None and cropped.failed_to_acquire[index]
            if faceless or cropped.crowded[index]:
                words, colour = ("no face", _FACELESS) if faceless else ("several", _CROWDED)
                pen.rectangle((x, y, x + _SIDE - 1, y + _SIDE - 1), outline=colour, width=3)
                pen.rectangle((x, y, x + 40, y + 12), fill=colour)
                pen.text((x + 3, y + 1), words, "white", font)
            for line, part in enumerate(names[index].split("/")[-2:]):
                text = " ".join(part.split())[-40:]
                while pen.textlength(text, font) > _SIDE:
                    text = f"…{text[2:]}"
                pen.text((x, y + _SIDE + 1 + 11 * line), text, "black", font)
        file = io.BytesIO()
        sheet.save(file, "PNG")
        sheets["contact-sheet.png" if page == 1 else f"contact-sheet-{page}.png"] = file.getvalue()
    return sheets
