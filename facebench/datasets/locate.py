"""Finding a data set: at a given path, in the data folder, or at its URL."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import platformdirs

from facebench._progress import log
from facebench.base.part import DataOrigin
from facebench.datasets.archives import unpack
from facebench.datasets.download import download
from facebench.errors import InputError
from facebench.io.digests import file_digest
from facebench.io.listing import is_hidden

_SEARCH_DEPTH = 3


def data_folder() -> Path:
    """Return the folder in which each data set has a folder of its own name.

    Returns
    -------
    Path
        ``FACEBENCH_DATA``, or else the user's data directory. It may not exist.
    """
    folder = os.environ.get("FACEBENCH_DATA") or platformdirs.user_data_dir("facebench")
    return Path(folder).expanduser()


def unpacked_folder() -> Path:
    """Return the folder that archives are unpacked to.

    Returns
    -------
    Path
        Within ``FACEBENCH_CACHE``, or else the user's cache directory. It may not exist.
    """
    folder = os.environ.get("FACEBENCH_CACHE") or platformdirs.user_cache_dir("facebench")
    return Path(folder).expanduser() / "facebench-unpacked"


def files_matching(root: Path, pattern: str) -> list[Path]:
    """List what matches a glob, in any letter case, without hidden files.

    Parameters
    ----------
    root
        The folder to search.
    pattern
        Relative to `root`, such as ``s*/*.pgm``. ``**`` is not recursive.

    Returns
    -------
    list of Path
        Sorted. Empty if `root` can't be listed.
    """
    first, _, rest = pattern.lower().partition("/")
    try:
        names = sorted(os.listdir(root))  # noqa: PTH208 (only the matches need to become paths)
    except OSError:
        return []
    matches = (root / name for name in names if fnmatchcase(name.lower(), first))
    visible = [path for path in matches if not is_hidden(path)]
    if not rest:
        return visible
    return [path for folder in visible for path in files_matching(folder, rest)]


@dataclass(frozen=True, kw_only=True)
class DataSet(DataOrigin):
    """Data that others publish, and that a protocol reads."""

    holds: tuple[str, ...]
    """Patterns for `files_matching`. A folder in which any of them matches is the set's root."""
    sha256: str | None = None
    """The checksum of the archive at `url`, if it is known."""
    preferred: tuple[str, ...] = ()
    """Folders of other editions within the data folder, which are tried before the set's own."""

    def locate(self, path: Path | None = None) -> Path:
        """Find the set's root folder, or raise `InputError`.

        Parameters
        ----------
        path
            The root, a folder above it, or an archive to unpack. With None, `fetch` is called.

        Returns
        -------
        Path
            The folder in which a pattern of `holds` matches.
        """
        if path is None:
            return self.fetch()
        path = path.expanduser()
        if not path.exists():
            raise InputError(f"{path} doesn't exist. Give the folder or archive of {self.title}.")
        folder = path
        if path.is_file():
            folder = unpacked_folder() / f"{self.name}-{file_digest(path)[:16]}"
            try:
                if not folder.is_dir():
                    unpack(path, folder)
            except OSError as error:
                raise InputError(
                    f"{path} can't be unpacked in {folder.parent}: {error}. Unpack it elsewhere, "
                    "and give that folder."
                ) from None
        return self._only(self._roots(folder), path)

    def find(self) -> Path | None:
        """Return the root if the set is in the data folder or has been downloaded."""
        return next((roots[0] for _, roots in self._copies()), None)

    def fetch(self) -> Path:
        """Return the root, downloading the set if it is absent."""
        if os.environ.get("FACEBENCH_DATA") and not data_folder().is_dir():
            log.warning(f"FACEBENCH_DATA names {data_folder().absolute()}, which is not a folder.")
        for folder, roots in self._copies():
            return self._only(roots, folder)
        home, folder = data_folder() / self.name, self._downloaded()
        way_out = (
            f"Get it from {self.url or self.source}, then unpack it into {home}, or give the "
            "archive or its folder to --data."
        )
        if self.url is None:
            raise InputError(f"{self.title} is not in {home}, and can't be downloaded. {way_out}")
        if folder.exists():
            raise InputError(f"{self._foreign(folder)} Move that folder away, to download the set.")
        log.info(f"{self.title} is not in {home}. Its address is {self.url}")
        log.info(f"Terms: {self.terms}")
        log.info(f"Cite: {self.citation.text}")
        try:
            addresses = (self.url, *self.mirrors)
            download(addresses, folder, sha256=self.sha256, prepare=self._unpack_download)
        except OSError as error:
            raise InputError(f"{self.title} wasn't downloaded: {error}. {way_out}") from None
        return self._only(self._roots(folder), folder)

    def _unpack_download(self, archive: Path) -> Path:
        content = archive.with_name("content")
        try:
            unpack(archive, content)
            self._only(self._roots(content), archive)
        except InputError:
            raise OSError(f"the file is not a whole archive of {self.title}") from None
        return content

    def _copies(self) -> Iterator[tuple[Path, Sequence[Path]]]:
        folders = [data_folder() / name for name in (*self.preferred, self.name)]
        for folder in (*folders, self._downloaded()):
            if roots := self._roots(folder):
                yield folder, roots

    def _downloaded(self) -> Path:
        """A folder that the user named holds the user's data, so nothing is written there."""
        parent = unpacked_folder() if os.environ.get("FACEBENCH_DATA") else data_folder()
        return parent / self.name

    def _only(self, roots: Sequence[Path], shown: object) -> Path:
        if len(roots) > 1:
            raise InputError(
                f"{shown} holds {self.title} more than once: {roots[0]} and {roots[1]}. "
                "Give one of them to --data."
            )
        if not roots:
            raise InputError(f"{self._foreign(shown)} Give its folder or archive to --data.")
        return roots[0]

    def _roots(self, folder: Path) -> Sequence[Path]:
        """Find the roots nearest to a folder, trying a sub-folder of the set's name first."""
        if (folder / self.name).is_dir() and (roots := self._roots(folder / self.name)):
            return roots
        level = [folder]
        for _ in range(_SEARCH_DEPTH + 1):
            roots = [
                path for path in level if any(files_matching(path, glob) for glob in self.holds)
            ]
            if roots:
                return roots
            level = [sub for path in level for sub in files_matching(path, "*") if sub.is_dir()]
        return []

    def _foreign(self, shown: object) -> str:
        return f"{shown} doesn't hold {self.title}: it has no files like {self.holds[0]}."
