"""What plugins may use of the layers below `facebench.base`."""

from facebench._execution.keys import digest_of
from facebench._files import replacing
from facebench._progress import examples_of, log, notes_log, progress_bar
from facebench.errors import listed

__all__ = ["digest_of", "examples_of", "listed", "log", "notes_log", "progress_bar", "replacing"]
