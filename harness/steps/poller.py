"""The one place where a run waits: for a message, a system call or a request."""

import select
from collections.abc import Callable


class Poller:
    def __init__(self) -> None:
        self._poll = select.poll()
        self._handlers: dict[int, Callable[[int], None]] = {}

    def watch(self, fd: int, handler: Callable[[int], None]) -> None:
        """The handler gets the flags that poll(2) gave."""
        self._handlers[fd] = handler
        self._poll.register(fd, select.POLLIN)

    def unwatch(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._poll.unregister(fd)

    def poll(self, timeout_s: float) -> bool:
        """Handle what is ready. False if there was nothing."""
        ready = self._poll.poll(max(timeout_s, 0) * 1000)
        # One handler may close another's descriptor, whose number may then be used again.
        for fd, flags, handler in [(fd, flags, self._handlers[fd]) for fd, flags in ready]:
            if self._handlers.get(fd) is handler:
                handler(flags)
        return bool(ready)
