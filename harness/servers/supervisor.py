"""The program that owns a private server's processes and folder, and removes both when its parent has gone.

It runs as `python supervisor.py PARENT_PID`, in a session of its own, and answers one JSON line per request.
A separate process is what makes the clean-up survive a SIGKILL of the harness.
"""

import ctypes
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

PARENT_POLL_S = 0.1
STOP_TIMEOUT_S = 5
PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def signal_descendants(number: int) -> list[psutil.Process]:
    descendants = psutil.Process().children(recursive=True)
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
    return descendants


class Supervised:
    """A folder and at most one program at a time. Its methods are the requests."""

    def __init__(self) -> None:
        self.folder: str | None = None
        self.owner: tuple[int, int] | None = None
        self.program: subprocess.Popen[bytes] | None = None
        self.stop_signal: int = signal.SIGTERM

    def make_folder(self, parent: str, owner: tuple[int, int] | None) -> str:
        self.folder = tempfile.mkdtemp(prefix="budget-harness-server-", dir=parent)
        self.owner = owner
        if owner:
            os.chown(self.folder, *owner)
        return self.folder

    def start(self, argv: list[str], log: str, stop_signal: int) -> None:
        user, group = self.owner or (None, None)
        self.stop_signal = stop_signal
        with open(log, "wb") as output:
            self.program = subprocess.Popen(
                argv,
                cwd=self.folder,
                env={"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC", **library_path()},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                user=user,
                group=group,
                extra_groups=[] if self.owner else None,
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, stop_signal),
            )

    def exit_status(self) -> int | None:
        return self.program.poll() if self.program else None

    def kill(self) -> None:
        """Freeze every process before killing any, so that none sees another die and tidies up."""
        if self.program:
            self.program.send_signal(signal.SIGSTOP)
        signal_descendants(signal.SIGSTOP)
        deadline = time.monotonic() + STOP_TIMEOUT_S
        while (survivors := signal_descendants(signal.SIGKILL)) and time.monotonic() < deadline:
            if self.program:
                self.program.wait(STOP_TIMEOUT_S)
            psutil.wait_procs(survivors, timeout=STOP_TIMEOUT_S)

    def clear(self) -> None:
        """Ask the program to stop first: only then does PostgreSQL give its shared memory back."""
        try:
            if self.program:
                self.program.send_signal(self.stop_signal)
                signal_descendants(signal.SIGCONT)
                with suppress(subprocess.TimeoutExpired):
                    self.program.wait(STOP_TIMEOUT_S)
            self.kill()
        finally:
            if self.folder:
                shutil.rmtree(self.folder, ignore_errors=True)


def library_path() -> dict[str, str]:
    """The one part of the user's environment that a server gets: PGDATA and its kin must not reach it."""
    return {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}


def serve(parent_pid: int) -> None:
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _frame: signals.append(number))
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    supervised = Supervised()
    try:
        # The end of the input is not enough to go by: the parent's forks keep the pipe open.
        while os.getppid() == parent_pid and not signals:
            if not select.select([sys.stdin], [], [], PARENT_POLL_S)[0]:
                continue
            line = sys.stdin.readline()
            if not line.strip():
                return
            request, arguments = json.loads(line)
            try:
                reply = {"result": getattr(supervised, request)(*arguments)}
            except (OSError, subprocess.SubprocessError) as error:
                reply = {"error": str(error)}
            with suppress(BrokenPipeError):
                os.write(sys.stdout.fileno(), json.dumps(reply).encode() + b"\n")
    finally:
        supervised.clear()


if __name__ == "__main__":
    serve(int(sys.argv[1]))
