"""Detecting a picture's format from its first bytes, whatever the file is called."""

import re
from pathlib import Path

HEAD_LENGTH = 32

# Pillow's own tests are too loose to tell pictures from text: they take "Python" for a PPM.
# Formats that Pillow reads use its names.
_SIGNATURES = {
    name: re.compile(pattern, re.DOTALL)
    for name, pattern in {
        "JPEG": rb"\xff\xd8\xff",
        "PNG": rb"\x89PNG",
        "BMP": rb"BM.{13}\0\0\0",
        "GIF": rb"GIF8[79]a",
        "TIFF": rb"II[*+]\0|MM\0[*+]",
        "WEBP": rb"RIFF....WEBP",
        "PPM": rb"P[1-6]\s+(#|\d+\s+[\d#])",
        "SUN": rb"\x59\xa6\x6a\x95",
        "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
        "AVIF": rb"....ftypavi[fs]",
        "HEIC": rb"....ftyp(he[iv][cxms]|m[is]f1)",
        "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
        "Photoshop": rb"8BPS\0",
        "OpenEXR": rb"\x76\x2f\x31\x01",
        "camera raw": rb"....ftypcrx |FUJIFILMCCD|IIR[OS]|IIU\0",
        # TGA has no magic number, so this is a whole valid header, with a colour map or without.
        "TGA": rb".(\0[\x02\x03\x0a\x0b]\0{4}[\0\x18\x20]|\x01[\x01\x09]....[\x10\x18\x20])"
        rb"....((?!\0\0)..){2}[\x01\x08\x10\x18\x20][\0-\x3f]",
    }.items()
}

# These start as a TIFF does, and read as one they would give a thumbnail.
_RAW_SUFFIXES = {".arw", ".cr2", ".dng", ".nef", ".pef", ".srw"}
PICTURE_SUFFIXES = _RAW_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".ras", ".jp2", ".avif", ".heic", ".heif", ".jxl", ".tga"),
}


def picture_format(head: bytes, suffix: str = "") -> str | None:
    """Return the format of a file that starts with `head`, or None if it isn't a picture."""
    if suffix.lower() in _RAW_SUFFIXES:
        return "camera raw"
    by_suffix = "TGA" if head and suffix.lower() == ".tga" else None
    return next((name for name, pattern in _SIGNATURES.items() if pattern.match(head)), by_suffix)


def looks_like_picture(path: Path) -> bool:
    """Return whether a file is meant as a picture, even a damaged or unsupported one.

    Parameters
    ----------
    path

    Returns
    -------
    bool
        By its suffix, or else by its first bytes.
    """
    if path.suffix.lower() in PICTURE_SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            return picture_format(file.read(HEAD_LENGTH)) is not None
    except OSError:
        return not path.suffix
