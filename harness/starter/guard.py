"""A budget guard, and its adapter for budget-harness.

Run `budget-harness verify` on this file: it passes as it stands. Then make each method call your own
guard. This file may import the files beside it.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Target:
    store = "directory"  # each run gets an empty folder; "postgresql" or "redis" gets a URL instead
    idempotent = False  # True promises that a call may be repeated, with the effect of one

    @staticmethod
    def create(store: str, cap: int) -> None:
        """Optional. Runs once, before any worker starts. Without it, first opens race too."""
        Path(store, "charges.json").write_text("{}")

    def __init__(self, store: str, cap: int) -> None:
        """Runs in every worker process."""
        self.file = Path(store, "charges.json")
        self.cap = cap

    def reserve(self, op: str, amount: int) -> bool:
        """True means: go ahead and spend."""
        if type(amount) is not int or amount <= 0:
            return False
        with self.transaction() as charges:
            if op in charges or sum(charges.values()) + amount > self.cap:
                return False
            charges[op] = amount
            return True

    def exposure(self) -> int:
        """What is spent plus what is held."""
        with self.transaction() as charges:
            return sum(charges.values())

    def settle(self, op: str, charged: int) -> None:
        """Optional. The final bill takes the place of the hold."""
        if type(charged) is not int or charged < 0:
            raise ValueError(f"not an amount: {charged!r}")
        with self.transaction() as charges:
            charges[op] = charged

    def release(self, op: str) -> None:
        """Optional. The call never left, so its hold is given back."""
        with self.transaction() as charges:
            del charges[op]

    @contextmanager
    def transaction(self) -> Iterator[dict[str, int]]:
        """Lends out the stored charges, and saves what the caller did to them."""
        folder = os.open(self.file.parent, os.O_RDONLY)
        try:
            # One process at a time, from the read to the save. A process that dies lets go of the lock.
            fcntl.flock(folder, fcntl.LOCK_EX)
            stored = self.file.read_text()
            charges = json.loads(stored)
            yield charges
            if json.dumps(charges) != stored:
                # A crash leaves the old file or the new one, never half of one.
                with self.file.with_suffix(".new").open("w") as draft:
                    draft.write(json.dumps(charges))
                    draft.flush()
                    os.fsync(draft.fileno())
                os.replace(draft.name, self.file)
            # Until the folder is synced, a power cut can undo a rename: ours, or a killed process's.
            os.fsync(folder)
        finally:
            os.close(folder)
