"""The sources of faces to enrol or to track: photos, clips, and folders of them."""

from pathlib import Path

from facebench.io.formats import looks_like_picture
from facebench.io.listing import entries, is_hidden
from facebench.io.videos import VIDEO_SUFFIXES


def is_photo(source: Path | str) -> bool:
    """Tell a picture file from a clip."""
    return Path(source).is_file() and looks_like_picture(Path(source))


def is_media(path: Path) -> bool:
    """Whether a path is that of a picture or a video file."""
    return path.is_file() and (path.suffix.lower() in VIDEO_SUFFIXES or is_photo(path))


def folders_in(folder: Path) -> list[Path]:
    """List the visible folders in a folder, in natural order."""
    return [path for path in entries(folder) if path.is_dir() and not is_hidden(path)]


def media_in(folder: Path) -> list[Path]:
    """List a folder's visible pictures and videos, in natural order."""
    return [path for path in entries(folder) if not is_hidden(path) and is_media(path)]
