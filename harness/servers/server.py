"""A server that this process started, in a folder of its own, on loopback, behind a random password."""

import os
import secrets
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from harness.errors import Inconclusive
from harness.servers.waiting import wait_until
from harness.workers.processes import end_with_parent, kill_tree

HOST = "127.0.0.1"
# Below the range that the kernel gives to clients, so none takes the port while the server restarts.
PORTS = range(15_000, 32_000)
PORT_ATTEMPTS = 100
READY_LOG_TEXT = "ready to accept connections"  # PostgreSQL and Redis both say this
LOG_TAIL_LINES = 5
STOP_TIMEOUT_S = 5


class Server(ABC):
    """A method raises `Inconclusive` if the server fails or does not answer in time."""

    host = HOST
    stop_signal = signal.SIGKILL

    def __init__(self, owner: tuple[int, int] | None = None) -> None:
        """With an owner (user id, group id), the folder is theirs and the programs run as them."""
        self.port, self._owner = _free_port(), owner
        self._process: subprocess.Popen[bytes] | None = None
        parent = Path(tempfile.gettempdir()).resolve()
        is_reachable = not owner or open_to_others(parent)
        self.folder = Path(
            tempfile.mkdtemp(prefix="budget-harness-server-", dir=parent if is_reachable else "/tmp")
        )
        try:
            os.chown(self.folder, *owner or (-1, -1))
            self._set_up()
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def _set_up(self) -> None: ...

    @abstractmethod
    def fresh_url(self) -> str:
        """End every client's session and give the URL of an empty database, with the settings as new."""

    @abstractmethod
    def wipe(self) -> None:
        """Lose all stored data. Clients stay connected, unless they hold a table in an open transaction."""

    @abstractmethod
    def crash(self) -> None:
        """Kill every process of the server at once, start it again on the same port and wait for it."""

    @abstractmethod
    def session(self, client_port: int) -> int | None:
        """The session that serves this client port. None before its login, and once it has gone."""

    @abstractmethod
    def is_blocked(self, session: int) -> bool:
        """Whether the session waits inside the server for another one."""

    def hold_background_writes(self) -> None:  # noqa: B027
        """Make all so far durable. Until `crash` or `fresh_url`, nothing saves unsynced commits by luck."""

    def pause(self, session: int) -> None:  # noqa: B027
        """Keep a blocked session from moving on until `resume`, if the server lets waiters race."""

    def resume(self, session: int) -> None:  # noqa: B027
        """Undo `pause`."""

    def close(self) -> None:
        if self._process:
            self._process.send_signal(self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(STOP_TIMEOUT_S)
            self._kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _write(self, name: str, text: str) -> Path:
        (path := self.folder / name).write_text(text, encoding="utf-8")
        os.chown(path, *self._owner or (-1, -1))
        return path

    def _run(self, argv: list[str], *, serves: bool) -> None:
        """Wait for its end or, if it `serves`, for its log to say so. A stranger's port is never tried."""
        user, group = self._owner or (None, None)
        log = self.folder / "log"
        kept = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}  # not PGDATA
        try:
            with open(log, "wb") as output:
                process = self._process = subprocess.Popen(
                    argv,
                    cwd=self.folder,
                    env={"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC", **kept},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    user=user,
                    group=group,
                    extra_groups=[] if self._owner else None,
                    start_new_session=True,  # out of reach of the terminal's Ctrl-C
                    preexec_fn=lambda: end_with_parent(self.stop_signal),
                )
        except OSError as error:
            raise Inconclusive(f"The private server cannot run: {error}") from error
        wait_until(
            lambda: process.poll() is not None or READY_LOG_TEXT in log.read_text(errors="replace").lower(),
            f"{argv[0]} to start",
        )
        if process.returncode != (None if serves else 0):
            tail = log.read_text(errors="replace").strip().splitlines()[-LOG_TAIL_LINES:]
            raise Inconclusive("\n".join([f"{argv[0]} failed:", *tail]))

    def _kill(self) -> None:
        if self._process and self._process.poll() is None:
            kill_tree(self._process.pid)
            self._process.wait()


def open_to_others(path: Path) -> bool:
    return all(part.stat().st_mode & stat.S_IXOTH for part in (path, *path.parents))


def _free_port() -> int:
    for _ in range(PORT_ATTEMPTS):
        port = secrets.choice(PORTS)
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            return port
    raise Inconclusive(f"No free port on {HOST} between {PORTS.start} and {PORTS.stop} for a private server.")
