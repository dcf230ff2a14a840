"""Ends a command that is told to stop, leaving no scratch files and no workers."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType

from facebench._files import remove_scratch_before_exit

_TERMINATING = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
_SECONDS_BETWEEN_WAKINGS = 0.1


@contextmanager
def exit_cleanly_on_signals() -> Iterator[None]:
    """Handle SIGTERM and SIGHUP, unless they are ignored, as under ``nohup``."""
    with ExitStack() as stack:
        for number in _TERMINATING:
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.enter_context(_handling(number, _exit))
        stack.enter_context(_waking_the_main_thread())
        yield


@contextmanager
def _handling(number: int, handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


def _exit(number: int, frame: FrameType | None) -> None:
    # An exception would wait for the running threads, and a plugin might catch it.
    try:
        logging.disable()  # don't report the terminated workers as failures
        remove_scratch_before_exit()
        _terminate_children()
        from facebench._progress import stderr

        stderr.show_cursor()  # a progress bar hides it
    finally:
        os._exit(128 + number)


def _terminate_children() -> None:
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.terminate()


@contextmanager
def _waking_the_main_thread() -> Iterator[None]:
    """From the first signal to stop, keep interrupting whatever the main thread waits for.

    Python runs handlers in the main thread only. A signal that another thread receives, or that
    arrives just as a wait begins, would otherwise be held until that wait ends.
    """
    if sys.platform == "win32":
        yield
        return
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    ended = threading.Event()

    def watch() -> None:
        while os.read(reader, 1)[0] not in (0, signal.SIGINT, *_TERMINATING):
            pass
        while not ended.wait(_SECONDS_BETWEEN_WAKINGS):
            signal.pthread_kill(main, signal.SIGURG)

    main, watcher = threading.get_ident(), threading.Thread(target=watch, daemon=True)
    with _handling(signal.SIGURG, lambda number, frame: None):
        watcher.start()
        before = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)
            ended.set()
            with suppress(BlockingIOError):
                os.write(writer, b"\0")
            watcher.join()
            os.close(reader)
            os.close(writer)


def _leave_signals_to_the_parent() -> None:
    """In a plugin's forked process, whose end must not remove the command's scratch files."""
    for number in _TERMINATING:
        if signal.getsignal(number) is _exit:
            signal.signal(number, signal.SIG_DFL)
            signal.set_wakeup_fd(-1)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_leave_signals_to_the_parent)
