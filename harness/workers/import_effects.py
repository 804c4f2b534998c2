"""Notices an import whose results do not survive a fork: threads, open files, children, a remembered pid."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.workers.family import has_children


class Effects:
    found = False


@contextmanager
def watch_import(adapter_folder: str, *, enabled: bool) -> Iterator[Effects]:
    effects = Effects()
    if not enabled:
        yield effects
        return
    real_getpid = os.getpid

    def getpid() -> int:
        caller = sys._getframe(1).f_code.co_filename
        if adapter_folder and caller.startswith(adapter_folder) and "site-packages" not in caller:
            effects.found = True
        return real_getpid()

    before = _holdings()
    os.getpid = getpid
    try:
        yield effects
    finally:
        os.getpid = real_getpid
    effects.found |= _holdings() != before or has_children()


def _holdings() -> tuple[int, ...]:
    import psutil

    process = psutil.Process()
    shared_mappings = Path("/proc/self/maps").read_bytes().count(b" rw-s ") if sys.platform == "linux" else 0
    return process.num_threads(), process.num_fds(), shared_mappings, len(os.listdir())
