"""A small file that a job and its workers share: the virtual clock, source lines, the barrier."""

import fcntl
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager

from harness.workers.clock import Clock

_LINE_BYTES = 1024
_LINES = 128


class SharedPage:
    def __init__(self, path: str) -> None:
        self.path = path
        with open(path, "a+b") as file:
            file.truncate(_LINE_BYTES * (_LINES + 1))
            self._memory = mmap.mmap(file.fileno(), 0)
        self.clock = Clock(memoryview(self._memory)[:8])

    def write_line(self, worker: int, text: str) -> None:
        start = _LINE_BYTES * (worker + 1)
        line = os.fsencode(text)[: _LINE_BYTES - 1] + b"\0"
        self._memory[start : start + len(line)] = line

    def read_line(self, worker: int) -> str:
        start = _LINE_BYTES * (worker + 1)
        return os.fsdecode(self._memory[start : start + _LINE_BYTES].partition(b"\0")[0])

    @contextmanager
    def barrier(self) -> Iterator[None]:
        """Workers in `pass_barrier` all wake at once when this block ends."""
        with open(self.path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def pass_barrier(self) -> None:
        with open(self.path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
