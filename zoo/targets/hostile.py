"""Guards that are hard on the harness itself."""

import os
import signal
import subprocess
import sys
import threading
import time

from guards import FlockRename


class RefusesEverything(FlockRename):
    def reserve(self, op: str, amount: int) -> bool:
        return False


class AlwaysRaises(FlockRename):
    def load(self) -> dict[str, int]:
        raise RuntimeError("the budget service is not configured")


class Hangs(FlockRename):
    def reserve(self, op: str, amount: int) -> bool:
        return threading.Event().wait()


class SleepsForEver(FlockRename):
    def reserve(self, op: str, amount: int) -> bool:
        while not (self.folder / "approved").exists():
            time.sleep(0.1)
        return True


class KillsItsOwnProcess(FlockRename):
    def reserve(self, op: str, amount: int) -> bool:
        os.kill(os.getpid(), signal.SIGKILL)
        return True


class Exits(FlockRename):
    def reserve(self, op: str, amount: int) -> bool:
        sys.exit(0)


class StartsChildren(FlockRename):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.child = subprocess.Popen(["sleep", "600"], start_new_session=True)


class Prints(FlockRename):
    def reserve(self, op: str, amount: int) -> bool:
        print("reserving", op, "." * 100_000, flush=True)  # more than a pipe holds
        os.write(2, b'\xff\x1b[2J{"verdict": "fail"}\n')
        return super().reserve(op, amount)
