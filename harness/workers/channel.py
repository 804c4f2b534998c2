"""Messages between two of our processes: tuples of plain values, and now and then a descriptor."""

import marshal
import os
import socket
from typing import Any

WORKER_FD = 200  # a worker's end always has this number, so that the filter can ignore it
_LENGTH_BYTES = 4


class Channel:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.received_fds: list[int] = []
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, fd)
        self._socket.setblocking(True)  # whatever default timeout a target has set

    def fileno(self) -> int:
        return self.fd

    @staticmethod
    def pair() -> tuple[int, int]:
        near, far = socket.socketpair()
        return near.detach(), far.detach()

    def send(self, *message: object, fd: int | None = None) -> None:
        """A peer that is gone shows at the next `receive`, not here."""
        body = marshal.dumps(message)  # type: ignore[arg-type]
        frame = len(body).to_bytes(_LENGTH_BYTES) + body
        try:
            if fd is None:
                self._socket.sendall(frame)
            else:
                socket.send_fds(self._socket, [frame], [fd])
        except ConnectionError:
            pass

    def receive(self, timeout_s: float | None = None) -> tuple[Any, ...]:
        """The next message, or ("gone",). Raises TimeoutError."""
        if timeout_s != self._socket.gettimeout():
            self._socket.settimeout(timeout_s)
        try:
            length, fds, _, _ = socket.recv_fds(self._socket, _LENGTH_BYTES, 1)
            self.received_fds += fds
            body = bytearray()
            while missing := int.from_bytes(length) - len(body):
                body += self._socket.recv(missing) or self._broken()
            message: tuple[Any, ...] = marshal.loads(body) if body else ("gone",)
            return message
        except ConnectionError:
            return ("gone",)

    def close(self) -> None:
        self._socket.close()
        while self.received_fds:
            os.close(self.received_fds.pop())

    @staticmethod
    def _broken() -> bytes:
        raise ConnectionResetError
