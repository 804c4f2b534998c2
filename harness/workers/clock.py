"""The virtual clock: the real one, plus all the sleeps that were skipped."""

import time
from collections.abc import Callable

# Like the built-in that it replaces, this does not become a method when a class stores it.
_Function = staticmethod


class Clock:
    def __init__(self, shared: memoryview) -> None:
        self._skipped = shared.cast("d")

    @property
    def skipped_s(self) -> float:
        return self._skipped[0]

    @skipped_s.setter
    def skipped_s(self, seconds: float) -> None:
        self._skipped[0] = seconds

    def now(self) -> float:
        """In Unix seconds, for a process that has not installed it."""
        return time.time() + self.skipped_s

    def install(self) -> None:
        """Put this process's `time` module on it."""
        skipped = self._skipped

        def in_seconds(real: Callable[[], float]) -> Callable[[], float]:
            return _Function(lambda: real() + skipped[0])

        def in_nanoseconds(real: Callable[[], int]) -> Callable[[], float]:
            return _Function(lambda: real() + int(skipped[0] * 1e9))

        for name in ("time", "monotonic", "perf_counter"):
            setattr(time, name, in_seconds(getattr(time, name)))
            setattr(time, f"{name}_ns", in_nanoseconds(getattr(time, f"{name}_ns")))
