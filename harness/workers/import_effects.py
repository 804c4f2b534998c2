"""Notices an import whose results do not survive a fork: threads, open files, children, a remembered pid."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.workers.family import holdings


class Effects:
    found = False


@contextmanager
def watch_import(adapter_folder: str) -> Iterator[Effects]:
    effects = Effects()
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
    shared_mappings = Path("/proc/self/maps").read_bytes().count(b" rw-s ") if sys.platform == "linux" else 0
    return holdings(), shared_mappings, os.listdir()
