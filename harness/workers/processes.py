"""Keeps every descendant of a process within its reach, and leaves none behind."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable
from functools import cache
from typing import Any

from harness.errors import Inconclusive

KILL_TIMEOUT_S = 10.0
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


@cache
def libc() -> Any:
    import ctypes

    return ctypes.CDLL(None, use_errno=True)


def fork(child: Callable[[], object]) -> int:
    """Run `child` in a new process that never returns into the caller's code. It starts with the stop
    signals blocked, so that the parent's handlers cannot fire in it."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    if pid := os.fork():
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return pid
    try:
        child()
    except Exception:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
    finally:
        os._exit(0)


def adopt_orphans(on_stop: Callable[[], object]) -> None:
    """Adopt orphaned descendants, and call `on_stop` on a stop signal or when the parent dies."""
    if sys.platform == "linux":
        libc().prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    end_with_parent(signal.SIGTERM)
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: on_stop())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def end_with_parent(number: int) -> None:
    if sys.platform == "linux":
        libc().prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0)


def ignore_stop_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)


def has_children() -> bool:
    try:
        if sys.platform == "linux":  # look without reaping: the target may want that exit status
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        else:
            os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def kill_descendants() -> None:
    """Goes on until psutil finds none."""
    import psutil

    deadline = time.monotonic() + KILL_TIMEOUT_S
    while survivors := psutil.Process().children(recursive=True):
        if time.monotonic() > deadline:
            raise Inconclusive(f"process {survivors[0].pid}, which the target started, cannot be killed.")
        for process in survivors:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(survivors, timeout=0.01)


def kill_tree(child: int) -> None:
    """Stop a child and its descendants before killing any, so that none sees another die and tidies up."""
    import psutil

    (root := psutil.Process(child)).suspend()
    descendants = root.children(recursive=True)
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in (*descendants, root):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
    psutil.wait_procs(descendants, timeout=KILL_TIMEOUT_S)
