"""A worker's connections to the private server."""

import contextlib
import re
import select
import socket
import sys
from collections.abc import Iterator

from harness.errors import Inconclusive
from harness.gate.kernel import borrow_descriptor

REPLY_TIMEOUT_S = 1.0
_SUMMARY_CHARS = 70
_QUIET_S = 0.003  # a reply is over when nothing follows for this long
_RESP_FRAMING = re.compile(rb"[*$]\d+\r\n")
_POSTGRESQL_FRAMING = re.compile(rb"(?s)[QPBDESHC]\0\0..")
_CREDENTIALS = re.compile(rb"(?s)^p\0\0|^\*\d+\r\n\$\d+\r\n(?i:auth|hello)\r\n")


def port_in(address: bytes) -> int | None:
    family = int.from_bytes(address[:2], sys.byteorder)
    return int.from_bytes(address[2:4]) if family in (socket.AF_INET, socket.AF_INET6) else None


def ports(thread: int, fd: int) -> tuple[int | None, int | None]:
    """The local and the remote port."""
    with _borrowed(thread, fd) as connection:
        if connection.family not in (socket.AF_INET, socket.AF_INET6):
            return None, None
        return connection.getsockname()[1], connection.getpeername()[1]


def summary(request: bytes) -> str:
    """The readable start of a request, with no password in it."""
    if _CREDENTIALS.match(request):
        return "(login)"
    text = _POSTGRESQL_FRAMING.sub(b" ", _RESP_FRAMING.sub(b" ", request[:1024]))
    return b" ".join(re.findall(rb"[!-~]+", text)).decode()[:_SUMMARY_CHARS] or "(request)"


def cut(thread: int, fd: int, deliver: bytes = b"") -> None:
    """Break the connection. A request to `deliver` reaches the server first, and its reply is thrown away."""
    with _borrowed(thread, fd) as connection, contextlib.suppress(OSError):
        if deliver:
            connection.sendall(deliver)
            wait_s = REPLY_TIMEOUT_S
            while select.select([connection], [], [], wait_s)[0] and connection.recv(2**16):
                wait_s = _QUIET_S
        connection.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def _borrowed(thread: int, fd: int) -> Iterator[socket.socket]:
    with open(f"/proc/{thread}/status", "rb") as status:
        pid = int(status.read().partition(b"Tgid:")[2].split(maxsplit=1)[0])
    try:
        borrowed = borrow_descriptor(pid, fd)
    except PermissionError:
        raise Inconclusive(
            "the gate may not look at a worker's sockets (pidfd_getfd). In Docker, add --cap-add SYS_PTRACE."
        ) from None
    with socket.socket(fileno=borrowed) as connection:
        yield connection
