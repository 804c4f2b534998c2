"""Notices an import whose results do not survive a fork: threads, open files, children, a remembered pid."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.workers.processes import has_children


class ImportEffects:
    found = False


@contextmanager
def watch_import(adapter_folder: str) -> Iterator[ImportEffects]:
    effects = ImportEffects()
    real_getpid = os.getpid

    def getpid() -> int:
        caller = sys._getframe(1).f_code.co_filename
        if adapter_folder and caller.startswith(adapter_folder) and "site-packages" not in caller:
            effects.found = True
        return real_getpid()

    before = _state()
    os.getpid = getpid
    try:
        yield effects
    finally:
        os.getpid = real_getpid
    effects.found |= _state() != before


def _state() -> object:
    if sys.platform != "linux":
        import psutil

        return psutil.Process().num_threads(), psutil.Process().num_fds(), has_children(), os.listdir()
    held = [len(os.listdir(f"/proc/self/{what}")) for what in ("task", "fd")]
    return held, Path("/proc/self/maps").read_bytes().count(b" rw-s "), has_children(), os.listdir()
