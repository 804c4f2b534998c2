"""A second reason to stop: a broken call fails fast and cheaply, again and again."""

import threading

from budget import values


class FailureBreaker:
    """Trips after `limit` failures in a row, and stays so until `ok` is called. Threads may share one."""

    def __init__(self, limit: int = 5) -> None:
        self.limit = values.amount("limit", limit)
        self.failures = 0
        self._lock = threading.Lock()

    @property
    def tripped(self) -> bool:
        return self.failures >= self.limit

    def ok(self) -> None:
        with self._lock:
            self.failures = 0

    def fail(self) -> None:
        with self._lock:
            self.failures += 1
