"""The file format of models and galleries: a JSON header and named arrays, with no pickle."""

import json
import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from facebench._files import check_replaceable, replacing
from facebench.errors import InputError, describe_error

Migrations: TypeAlias = Mapping[int, Callable[[dict[str, Any]], dict[str, Any]]]
"""For each older version, the function that turns its header into the next version's."""

_HEADER = "header.json"
_MIB = 2**20
_LARGEST_HEADER = 16 * _MIB


def write_archive(
    path: Path,
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> None:
    """Write a zip of ``header.json`` and ``.npy`` files. A failure leaves `path` as it was."""
    envelope = {"format": f"facebench {kind}", "version": version, "header": header}
    try:
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(envelope, indent=1))
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    except OSError as error:
        raise InputError(f"The {kind} can't be written to {path}: {error.strerror}.") from error


def read_archive(
    path: Path, kind: str, version: int, migrations: Migrations | None = None
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Read the header and the arrays, or refuse a missing, damaged, foreign or newer file."""
    if not path.is_file():
        raise InputError(f"There is no {kind} file at {path}.")
    try:
        check_expansion(path)
        with zipfile.ZipFile(path) as archive:
            header = open_envelope(_envelope(archive, path), path, kind, version, migrations)
            arrays = {}
            for name in archive.namelist():
                if name.endswith(".npy"):
                    with archive.open(name) as member:
                        array = np.lib.format.read_array(member, allow_pickle=False)
                        while member.read(_MIB):  # the checksum is compared at the member's end
                            pass
                    arrays[name.removesuffix(".npy")] = array
    except InputError:
        raise
    except Exception as error:
        message = f"{path} is damaged, or isn't a facebench {kind}: {error}."
        raise InputError(message) from error
    return header, arrays


@contextmanager
def restoring(path: Path) -> Iterator[None]:
    """Name the file in any error that occurs while objects are rebuilt from its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path} can't be used. {error}") from error
    except Exception as error:
        raise InputError(
            f"{path} is damaged ({describe_error(error)}). Use a copy, or make it again."
        ) from error


def check_destination(path: Path, kind: str) -> None:
    """Raise `InputError` unless an archive can be written there, and replaces only its own kind."""
    check_replaceable(path, kind, lambda file: is_archive(file, kind))


def open_envelope(
    envelope: object, path: Path, kind: str, version: int, migrations: Migrations | None = None
) -> dict[str, Any]:
    """Check a document's format, and return its header as migrated to `version`."""
    if not isinstance(envelope, dict) or not isinstance(envelope.get("header"), dict):
        raise InputError(f"{path} isn't a facebench {kind}.")
    if envelope.get("format") != f"facebench {kind}":
        raise InputError(f"{path} is a {envelope.get('format')}, not a facebench {kind}.")
    migrations, stored = migrations or {}, envelope.get("version")
    if not isinstance(stored, int) or stored not in (*migrations, version):
        raise InputError(
            f"{path} is a {kind} of format {stored}, and this facebench reads "
            f"format {version}. Upgrade facebench to open a newer file."
        )
    header: dict[str, Any] = envelope["header"]
    for older in range(stored, version):
        header = migrations[older](header)
    return header


def check_expansion(path: Path, *, ratio: int = 20, allowance: int = 64 * _MIB) -> None:
    """Raise `InputError` if a zip of arrays would take far more memory than its size suggests.

    Only the zip's directory and the arrays' own headers are read. A file that is no zip raises
    what `zipfile` raises.

    Parameters
    ----------
    path
        An archive of this module, or an ``.npz`` file.
    ratio, allowance
        The content may be `ratio` times the file's size, or `allowance` bytes if that is more.
    """
    size = path.stat().st_size
    limit = max(ratio * size, allowance)
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if (expanded := sum(member.file_size for member in members)) > limit:
            raise InputError(
                f"{path} has {size:,} bytes and would expand to {expanded:,}, over the limit of "
                f"{limit:,} for its size. Ask for the file as facebench wrote it."
            )
        for member in members:
            if member.filename.endswith(".npy"):
                claimed = _claimed_bytes(archive, member, path)
                if claimed > member.file_size:
                    raise InputError(
                        f"{path} is damaged: {member.filename} claims {claimed:,} bytes, and holds "
                        f"{member.file_size:,}. Ask for the file as facebench wrote it."
                    )


def is_archive(path: Path, kind: str) -> bool:
    """Whether a file says that it is of this kind, in any version."""
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(_envelope(archive, path)["format"] == f"facebench {kind}")
    except (InputError, OSError, zipfile.BadZipFile, LookupError, TypeError, ValueError):
        return False


def prefixed(group: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Name each array "group/name", so that `under` finds it again."""
    return {f"{group}/{name}": array for name, array in arrays.items()}


def under(group: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Pick the arrays named "group/name", by their own names."""
    prefix = f"{group}/"
    return {
        name.removeprefix(prefix): array
        for name, array in arrays.items()
        if name.startswith(prefix)
    }


def _envelope(archive: zipfile.ZipFile, path: Path) -> Any:
    member = archive.getinfo(_HEADER)
    if member.file_size > _LARGEST_HEADER:
        raise InputError(
            f"{path} has a header of {member.file_size:,} bytes, over the limit of "
            f"{_LARGEST_HEADER:,}. Ask for the file as facebench wrote it."
        )
    with _open_member(archive, member, path) as stream:
        return json.loads(stream.read(member.file_size))


def _claimed_bytes(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> int:
    with _open_member(archive, member, path) as stream:
        if np.lib.format.read_magic(stream) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    return math.prod(shape) * max(dtype.itemsize, 1)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> IO[bytes]:
    # zipfile limits a read's expansion for deflate only, and a member's stated size may be false.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(
            f"{path} packs {member.filename} ({member.file_size:,} bytes) by a method other than "
            "deflate. Ask for the file as facebench wrote it."
        )
    return archive.open(member)
