"""Opens the engine that suits the user's options, and always closes it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass

import joblib

from facebench._execution.cache import Cache
from facebench._execution.keys import key_of
from facebench._execution.processes import ProcessWorker, start_early
from facebench._execution.sources import NoSourceError, built_in_packages, package_digest
from facebench._execution.stages import Engine
from facebench._execution.transfer import transfer_folder
from facebench._execution.workers import CallersWorker, Pool, Worker
from facebench.errors import InputError

_MOST_EARLY_WORKERS = 3
"""They may not be needed, if the job is small or cached."""


@dataclass(frozen=True)
class Resources:
    """The options that decide how a result is computed, and never what it is."""

    jobs: int | None = None
    scheduler: str | None = None
    timeout: float | None = None
    use_cache: bool = True
    debug: bool = False

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1 and self.jobs != -1:
            raise InputError(f"--jobs is {self.jobs}. It must be at least 1, or -1 for all cores.")
        if self.timeout is not None and not 0 < self.timeout < 1e6:
            raise InputError(f"--timeout is {self.timeout:g}. It must be from 0 to 1,000,000 s.")

    @property
    def cores(self) -> int:
        """How many of this machine's cores to use."""
        asked = None if self.scheduler or self.jobs == -1 else self.jobs
        return asked or int(joblib.cpu_count())

    def cache(self) -> Cache:
        """Open the cache, if it is to be used."""
        return Cache.default() if self.use_cache else Cache.off()

    def import_ahead(self, module: str) -> AbstractContextManager[None]:
        """Start workers on the cores that would idle while this process imports a module."""
        idle = 0 if self.scheduler or module in sys.modules else self.cores - 1
        return start_early(min(idle, _MOST_EARLY_WORKERS), module)


@contextmanager
def open_engine(
    resources: Resources, parts: Iterable[object], trusted: bool, module: str = __name__
) -> Iterator[Engine]:
    """Start an engine for some parts. Only `trusted` ones may run in the calling process.

    A worker process imports `module` before it takes any call.
    """
    plugins: set[str] = set()
    for part in parts:
        with suppress(Exception):  # a fingerprint that raises fails again in its own row
            plugins.update(getattr(key_of(part), "plugins", ()))
    digests = {}
    for package in {*built_in_packages(), *plugins}:
        with suppress(NoSourceError):
            digests[package] = package_digest(package)
    with ExitStack() as stack:
        if resources.scheduler:
            try:
                from facebench._execution.cluster import cluster_pool
            except ModuleNotFoundError as error:
                message = "--scheduler needs dask.distributed: install facebench's extra `cluster`."
                raise InputError(message) from error
            jobs = None if resources.jobs == -1 else resources.jobs
            pool = stack.enter_context(
                cluster_pool(resources.scheduler, jobs, resources.timeout, digests)
            )
        elif resources.cores == 1 and not resources.timeout and (trusted or resources.debug):
            pool = Pool([Worker()])
        else:
            folder = stack.enter_context(transfer_folder())
            arguments = resources.timeout, digests, folder, module
            pool = Pool([ProcessWorker(*arguments) for _ in range(resources.cores)])
        stack.callback(pool.close)
        # Only a worker can be timed out, and a cluster's client may be too small for the work.
        local_pool = pool if resources.scheduler or resources.timeout else Pool([CallersWorker()])
        yield Engine(pool, resources.cache(), local_pool)
