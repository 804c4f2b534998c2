"""Signs that a target keeps state where the gate cannot order, cut or fail it. Then a pass would be empty."""

import contextlib
import os
from pathlib import Path

_MEND = "Keep the state in files under `store`, or on the server that `store` names."


class BlindSpots:
    def __init__(self, root: str) -> None:
        self.reason = ""
        self.reads_unseen = False  # a file is read through a mapping, so steps only seem independent
        self.has_timers = False  # so a signal may end a wait for a lock
        self._root = root
        self._outside: dict[str, set[bool]] = {}

    def note(self, reason: str) -> None:
        self.reason = self.reason or f"{reason}. {_MEND}"

    def mapped(self, path: str, *, writable: bool) -> None:
        in_storage = path.startswith(self._root)
        private = path.endswith(" (deleted)") and not in_storage and not path.startswith("/SYSV")
        if private or path.endswith("-shm"):  # SQLite guards its index with locks, which are steps
            return
        if writable:
            name = Path(path).name if in_storage else path
            self.note(f"the target writes to {name} through shared memory, where the gate sees no steps")
        self.reads_unseen |= in_storage

    def inspect_mappings(self, pid: int, ours: str) -> None:
        """Find what was mapped before the gate was there."""
        with contextlib.suppress(OSError):
            for line in Path(f"/proc/{pid}/maps").read_text(errors="replace").splitlines():
                _, permissions, *details = line.split(maxsplit=5)
                if permissions.endswith("s") and details[-1].startswith("/") and details[-1] != ours:
                    self.mapped(details[-1], writable="w" in permissions)

    def used_outside(self, path: str, *, written: bool) -> None:
        """A file that is only written is a log, and one that is only read is a setting."""
        uses = self._outside.setdefault(path, set())
        uses.add(written)
        if len(uses) == 2:
            self.note(f"the target keeps state in {path}, outside its store")

    def used_socket(self, thread: int, fd: int) -> None:
        """Local sockets carry logs and wake-ups; a TCP one leads to a store that is not ours."""
        if os.getxattr(f"/proc/{thread}/fd/{fd}", "system.sockprotoname").startswith(b"TCP"):
            self.note("the target talks to a server that the harness did not start")
