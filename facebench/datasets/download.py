"""Downloading a file from the first of its addresses that works."""

import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from facebench._files import scratch_folder
from facebench._progress import progress_bar
from facebench.io.digests import file_digest

_TIMEOUT_SECONDS = 10
_PAUSE_SECONDS = (0, 1, 3)
"""The wait before each attempt."""
_BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
_CHUNK_BYTES = 1 << 16


class _TemporaryError(OSError):
    """A failure of a server that was reached, and that may do better at the next attempt."""


def download(
    url: str | Sequence[str],
    path: Path,
    *,
    sha256: str | None = None,
    prepare: Callable[[Path], Path] | None = None,
) -> None:
    """Download a file, which appears whole or not at all.

    A server that is busy, falls silent or breaks off gets three attempts.

    Parameters
    ----------
    url
        An HTTP or HTTPS address, or several to try in turn.
    path
        Where the file goes.
    sha256
        The checksum that the file must have, in hexadecimal.
    prepare
        Takes the downloaded file, and returns a file or folder beside it that becomes `path`
        instead, such as its unpacked content. It raises `OSError` to reject the download.

    Raises
    ------
    OSError
        If no address works, or ``FACEBENCH_OFFLINE`` is set. Its text gives each cause.
    """
    if os.environ.get("FACEBENCH_OFFLINE", "") not in ("", "0"):
        raise OSError("FACEBENCH_OFFLINE is set")
    addresses = [url] if isinstance(url, str) else list(url)
    failures: dict[str, OSError] = {}
    for address in _attempts(addresses, failures):
        with scratch_folder(path.parent) as scratch:
            file = scratch / f"{path.name}.download"
            try:
                _transfer(address, file)
                if sha256 and file_digest(file) != sha256:
                    raise OSError("the file has the wrong checksum")
                content = prepare(file) if prepare else file
            except OSError as error:
                failures[address] = error
                continue
            try:
                content.replace(path)
            except OSError:
                if not path.is_dir():  # if it is, another run has been quicker
                    raise
            return
    causes = (
        f"from {urlsplit(address).hostname}, {error.strerror or error}"
        for address, error in failures.items()
    )
    raise OSError("; ".join(dict.fromkeys(causes)))


def _attempts(addresses: Sequence[str], failures: dict[str, OSError]) -> Iterator[str]:
    """Yield every address, and then again those whose latest failure is temporary."""
    for pause in _PAUSE_SECONDS:
        if addresses:
            time.sleep(pause)
        yield from addresses
        addresses = [url for url in addresses if isinstance(failures[url], _TemporaryError)]


def _transfer(address: str, file: Path) -> None:
    import requests

    try:
        with requests.get(address, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            if response.status_code != 200:
                kind = _TemporaryError if response.status_code in _BUSY_STATUSES else OSError
                raise kind(f"the server answered {response.status_code}")
            length = response.headers.get("Content-Length", "")
            size = int(length) if length.isdecimal() else None
            with file.open("wb") as copy, progress_bar(f"Downloading {file.stem}", size) as advance:
                for chunk in response.iter_content(_CHUNK_BYTES):
                    advance(copy.write(chunk))
    except requests.RequestException as error:
        raise _explained(error) from error


def _explained(error: BaseException) -> OSError:
    """Name the cause of a failed request. Its own text is long, and may hold a proxy's password."""
    import ssl

    from requests.exceptions import ConnectTimeout, ProxyError
    from urllib3.exceptions import NewConnectionError, ProtocolError, ReadTimeoutError

    certificate = (
        "the server's certificate isn't trusted (check the clock, or name your network's own "
        "certificates in REQUESTS_CA_BUNDLE)"
    )
    explanations = {
        ssl.SSLCertVerificationError: OSError(certificate),
        ProxyError: OSError("the proxy failed (check HTTPS_PROXY, HTTP_PROXY and NO_PROXY)"),
        socket.gaierror: OSError("DNS doesn't know the host (check the network)"),
        ConnectTimeout: OSError(f"connecting timed out after {_TIMEOUT_SECONDS} s"),
        NewConnectionError: OSError("the host is unreachable, or refused the connection"),
        ReadTimeoutError: _TemporaryError(f"the transfer timed out after {_TIMEOUT_SECONDS} s"),
        ProtocolError: _TemporaryError("the connection broke off"),
        ssl.SSLError: _TemporaryError("the secure connection (TLS) failed"),
    }
    chain = [error]
    while cause := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(cause)
    for kind, explanation in explanations.items():
        if any(isinstance(cause, kind) for cause in chain):
            return explanation
    return OSError(f"the request failed ({type(error).__name__})")
