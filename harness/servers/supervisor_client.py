"""The harness's side of the supervisor: a private folder, a port, and a server program that runs there."""

import json
import os
import secrets
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.errors import Inconclusive
from harness.servers.waiting import TIMEOUT_S, wait_until

HOST = "127.0.0.1"
# Below the range that the kernel gives to clients, so none takes the port while the server restarts.
PORTS = range(15_000, 32_000)
PORT_ATTEMPTS = 100
READY_LOG_TEXT = "ready to accept connections"  # PostgreSQL and Redis both say this
LOG_TAIL_LINES = 5


def free_port() -> int:
    for _ in range(PORT_ATTEMPTS):
        port = secrets.choice(PORTS)
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            return port
    raise Inconclusive(f"No free port on {HOST} between {PORTS.start} and {PORTS.stop} for a private server.")


def open_to_others(path: Path) -> bool:
    """Whether another user can reach this path."""
    return all(part.stat().st_mode & stat.S_IXOTH for part in (path, *path.parents))


class Supervisor:
    """Starts the supervisor process. Call `make_folder` before anything else."""

    folder: Path

    def __init__(self) -> None:
        self._creator_pid = os.getpid()
        self._owner: tuple[int, int] | None = None
        self.on_close: Callable[[], object] = lambda: None
        self._channel, supervisor_end = socket.socketpair()
        self._channel.settimeout(TIMEOUT_S)
        self._replies = self._channel.makefile("rb")
        with supervisor_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("supervisor.py")), str(os.getpid())],
                stdin=supervisor_end.fileno(),
                stdout=supervisor_end.fileno(),
                start_new_session=True,  # out of reach of the terminal's Ctrl-C
            )

    def make_folder(self, owner: tuple[int, int] | None = None) -> None:
        """Make the folder. With an owner (user id, group id), it is theirs and programs run as them."""
        parent = Path(tempfile.gettempdir()).resolve()
        if owner and not open_to_others(parent):
            parent = Path("/tmp")
        self._owner = owner
        self.folder = Path(self._ask("make_folder", str(parent), owner))

    def write(self, name: str, text: str) -> Path:
        """Put a file in the folder, for the server to read."""
        path = self.folder / name
        path.write_text(text, encoding="utf-8")
        if self._owner:
            os.chown(path, *self._owner)
        return path

    def run(self, argv: list[str]) -> None:
        """Run a program to its end."""
        self._ask("start", argv, str(self._log), signal.SIGTERM)
        wait_until(lambda: self._ask("exit_status") is not None, f"{argv[0]} to finish")
        if self._ask("exit_status") != 0:
            raise self._failure(argv)

    def serve(self, argv: list[str], stop_signal: int) -> None:
        """Start a server and wait for its log to say that it listens, so no stranger's port is ever tried."""

        def is_ready() -> bool:
            if self._ask("exit_status") is not None:
                raise self._failure(argv)
            return READY_LOG_TEXT in self._log.read_text(errors="replace").lower()

        self._ask("start", argv, str(self._log), stop_signal)
        wait_until(is_ready, f"{argv[0]} to start")

    def kill(self) -> None:
        """Kill the server and all its children at once, and wait until they have gone."""
        self._ask("kill")

    def close(self) -> None:
        """Call `on_close`, stop the server and remove the folder. In a fork it does nothing."""
        if os.getpid() != self._creator_pid:
            return
        self.on_close()
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)
        self._process.wait(TIMEOUT_S)
        self._replies.close()
        self._channel.close()

    @property
    def _log(self) -> Path:
        return self.folder / "log"

    def _failure(self, argv: list[str]) -> Inconclusive:
        tail = self._log.read_text(errors="replace").strip().splitlines()[-LOG_TAIL_LINES:]
        return Inconclusive("\n".join([f"{argv[0]} failed:", *tail]))

    def _ask(self, request: str, *arguments: object) -> Any:
        try:
            self._channel.sendall(json.dumps([request, arguments]).encode() + b"\n")
            reply = json.loads(self._replies.readline())
        except (OSError, ValueError) as error:
            raise Inconclusive("The process that keeps the private server stopped answering.") from error
        if "error" in reply:
            raise Inconclusive(f"The private server cannot run: {reply['error']}")
        return reply["result"]
