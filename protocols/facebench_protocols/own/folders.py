"""Where the pictures of a manifest or a list of pairs are."""

from pathlib import Path

from facebench import InputError
from facebench.base import Request


def picture_folder(table: Path, pictures: str | None, request: Request) -> Path:
    """Return the folder that ``protocol.pictures`` names, from here or from the table's folder."""
    folder = table.parent if pictures is None else Path(pictures).expanduser()
    if pictures is not None and not folder.is_dir():
        folder = table.parent / folder
        if request.needs_pictures and not folder.is_dir():
            raise InputError(
                f"protocol.pictures is {pictures}, which is not a folder. Name the folder that "
                f"holds the pictures of {table.name}."
            )
    return folder
