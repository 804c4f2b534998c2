"""A small file that the controller and its workers share: the virtual clock, source lines, the barrier."""

import fcntl
import mmap
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_NOTE_BYTES = 1024
_NOTES = 128


class Board:
    def __init__(self, path: str) -> None:
        self.path = path
        with open(path, "a+b") as file:
            file.truncate(_NOTE_BYTES * (_NOTES + 1))
            self._memory = mmap.mmap(file.fileno(), 0)
        self._skipped = memoryview(self._memory)[:8].cast("d")

    @property
    def skipped_s(self) -> float:
        """How far the workers' clock is ahead of the real one."""
        return self._skipped[0]

    @skipped_s.setter
    def skipped_s(self, seconds: float) -> None:
        self._skipped[0] = seconds

    def replace_clocks(self) -> None:
        """Put this process's `time` module on the virtual clock."""
        skipped = self._skipped

        def in_seconds(real: Callable[[], float]) -> Callable[[], float]:
            return _Clock(lambda: real() + skipped[0])

        def in_nanoseconds(real: Callable[[], int]) -> Callable[[], float]:
            return _Clock(lambda: real() + int(skipped[0] * 1e9))

        for name in ("time", "monotonic", "perf_counter"):
            setattr(time, name, in_seconds(getattr(time, name)))
            setattr(time, f"{name}_ns", in_nanoseconds(getattr(time, f"{name}_ns")))

    def write_note(self, slot: int, text: str) -> None:
        start = _NOTE_BYTES * (slot + 1)
        note = os.fsencode(text)[: _NOTE_BYTES - 1] + b"\0"
        self._memory[start : start + len(note)] = note

    def read_note(self, slot: int) -> str:
        start = _NOTE_BYTES * (slot + 1)
        return os.fsdecode(self._memory[start : start + _NOTE_BYTES].partition(b"\0")[0])

    @contextmanager
    def barrier(self) -> Iterator[None]:
        """Workers in `pass_barrier` all wake at once when this block ends."""
        with open(self.path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def pass_barrier(self) -> None:
        with open(self.path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)


# Like the built-in that it replaces, this does not become a method when a class stores it.
_Clock = staticmethod
