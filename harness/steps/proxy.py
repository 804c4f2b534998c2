"""The source of steps on a server: a TCP proxy that holds one request on one connection at a time."""

import contextlib
import select
import socket
import struct
import time
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from harness.errors import Inconclusive
from harness.scenario.format import FaultKind
from harness.steps.poller import Poller
from harness.steps.step import Inbox, Source, Step
from harness.steps.wire import Wire

if TYPE_CHECKING:
    from harness.servers.server import Server

_FIRST_LOOK_S = 0.001
_LONGEST_LOOK_S = 0.05
_DEADLOCK_CHECK_S = 1.5  # PostgreSQL looks for one after a second
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # or thousands of closed connections would linger
_READ_BYTES = 2**18


class Proxy:
    def __init__(self, server: "Server", wire: Callable[[], Wire], poller: Poller, timeout_s: float) -> None:
        self.server, self._wire, self.poller, self.timeout_s = server, wire, poller, timeout_s
        self._listener = socket.create_server((server.host, 0))
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        self._connections: dict[Inbox, list[Connection]] = {}
        poller.watch(self._listener.fileno(), self._accept)

    def add(self, inbox: Inbox) -> None:
        self._connections[inbox] = []

    def remove(self, inboxes: list[Inbox], *, waits: bool) -> None:
        """Their workers are dead. With `waits`, the server is done with their sessions when this returns."""
        for inbox in inboxes:
            inbox.is_holding = True  # what a worker had only begun to send is lost
        self.catch_up()
        for connection in [each for inbox in inboxes for each in self._connections.pop(inbox)]:
            connection.close(waits=waits)

    def catch_up(self) -> None:
        """Take in all that has been sent so far."""
        for connections in self._connections.values():
            for connection in connections:
                connection.read_client()
        self._accept()

    def _accept(self, _flags: int = 0) -> None:
        while True:
            try:
                client, (_, port) = self._listener.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            if inbox := self._owner(port):
                connections = self._connections[inbox] = [c for c in self._connections[inbox] if c.is_open]
                for earlier in connections:  # what it sent on those came first
                    earlier.read_client()
                connections.append(Connection(client, inbox, self._wire(), self))
            else:
                client.close()

    def _owner(self, port: int) -> Inbox | None:
        """All workers get one URL, so whose connection it is has to be found out."""
        inboxes = [inbox for inbox in self._connections if inbox.is_in_call or inbox.may_have_threads]
        inboxes.sort(key=lambda inbox: inbox.is_in_call and not inbox.steps)  # the likeliest needs no look
        return next((inbox for inbox in inboxes if inbox is inboxes[-1] or _has_port(inbox, port)), None)


class Connection(Source):
    def __init__(self, client: socket.socket, inbox: Inbox, wire: Wire, proxy: Proxy) -> None:
        self._inbox, self._wire = inbox, wire
        self._server, self._poller, self._timeout_s = proxy.server, proxy.poller, proxy.timeout_s
        upstream = socket.create_connection((self._server.host, self._server.port))
        self._client, self._upstream = (_prepared(each, self._timeout_s) for each in (client, upstream))
        self._unsent = bytearray()
        self._is_held = self._is_pipelined = self._client_has_left = False
        self._session: int | None = None
        self._checksum = 0
        self.is_open = True
        self._poller.watch(client.fileno(), self.read_client)
        self._offer(Step(self, None, "connect", "server"))

    def read_client(self, _flags: int = 0) -> None:
        while self.is_open and not self._client_has_left and _is_readable(self._client, 0):
            if data := _receive(self._client):
                self._unsent += data
            else:
                self._client_has_left = True
                self._poller.unwatch(self._client.fileno())
        self._advance()

    def is_blocked(self, step: Step) -> bool:
        return step.kind == "resume" and self._waits_in_server()

    def release(self, step: Step, *, skip_sleep: bool = False) -> None:
        self._is_held, self._checksum = False, 0
        self._poller.watch(self._upstream.fileno(), self._read_server)
        least_s = _DEADLOCK_CHECK_S if self.is_blocked(step) else 0
        self._resume()
        if step.ticket:
            _send(self._upstream, step.ticket.data)
        if self._inbox.is_holding and not self._await(self._forward, least_s):
            # It is stopped where it waits, so that it goes on only when it is chosen.
            if self._session is not None:
                self._server.pause(self._session)
            self._poller.unwatch(self._upstream.fileno())
            self._offer(Step(self, None, "resume", step.name, blocking="server"))
        step.reply = self._checksum
        self._advance()

    def fail(self, step: Step, fault: FaultKind) -> None:
        if fault == "lost_reply":
            _send(self._upstream, step.ticket.data)
            self._await(self._wire.read_reply)
        self.close(waits=True)

    def close(self, *, waits: bool) -> None:
        if not self.is_open:
            return
        self._inbox.steps[:] = [step for step in self._inbox.steps if step.source is not self]
        self._poller.unwatch(self._client.fileno())
        self._client.close()
        self._poller.unwatch(self._upstream.fileno())
        self._resume()
        if waits:  # a request on its way may still take effect, and the session's locks are still held
            with contextlib.suppress(OSError):
                self._upstream.shutdown(socket.SHUT_WR)
            self._await(None)
        self._upstream.close()
        self.is_open = False

    def _advance(self) -> None:
        """Offer the next request, once the one before it has its reply."""
        while self.is_open and not self._is_held and not self._wire.awaits_reply:
            if not (request := self._wire.take_request(self._unsent)):
                if self._client_has_left:
                    self.close(waits=True)
                return
            is_pipelined = self._is_pipelined
            if request.kind is None:
                _send(self._upstream, request.data)
                self._await(self._forward)
            else:
                self._is_pipelined = bool(self._unsent)
                self._offer(Step(self, request, request.kind, request.text, pipelined=is_pipelined))
        if self.is_open and self._client_has_left and not self._is_held and not self._unsent:
            self.close(waits=True)  # it gave up on a reply

    def _offer(self, step: Step) -> None:
        if self._inbox.is_holding:
            self._is_held = True
            self._inbox.steps.append(step)
        elif step.ticket:
            _send(self._upstream, step.ticket.data)
        else:
            self.release(step)

    def _await(self, on_data: Callable[[bytes], None] | None, least_s: float = 0) -> bool:
        """Wait for the whole reply or, without `on_data`, for the session's end. False if the request waits
        for another session, or takes too long."""
        started, look_s = time.monotonic(), _FIRST_LOOK_S
        while self.is_open and (on_data is None or self._wire.awaits_reply):
            if _is_readable(self._upstream, look_s):
                if not (data := _receive(self._upstream)):
                    if on_data:
                        self.close(waits=False)
                    return True
                if on_data:
                    on_data(data)
                continue
            look_s, waited_s = min(2 * look_s, _LONGEST_LOOK_S), time.monotonic() - started
            if waited_s > self._timeout_s or (waited_s > least_s and self._waits_in_server()):
                return False
        return True

    def _read_server(self, _flags: int) -> None:
        if not _is_readable(self._upstream, 0):
            return
        if data := _receive(self._upstream):
            self._forward(data)
            self._advance()
        else:
            self.close(waits=False)

    def _forward(self, data: bytes) -> None:
        if not self._is_held:  # what comes then is a notice, not the reply to the held request
            self._wire.read_reply(data)
        self._checksum = zlib.crc32(data, self._checksum)
        _send(self._client, data)

    def _waits_in_server(self) -> bool:
        if self._session is None:
            self._session = self._server.session(self._upstream.getsockname()[1])
        return self._session is not None and self._server.is_blocked(self._session)

    def _resume(self) -> None:
        if self._session is not None:
            self._server.resume(self._session)


def _prepared(connection: socket.socket, timeout_s: float) -> socket.socket:
    connection.settimeout(timeout_s)
    with contextlib.suppress(OSError):  # on macOS, if the peer has left already
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
    return connection


def _is_readable(connection: socket.socket, timeout_s: float) -> bool:
    return bool(select.select([connection], [], [], timeout_s)[0])


def _receive(connection: socket.socket) -> bytes:
    try:
        return connection.recv(_READ_BYTES)
    except ConnectionError:
        return b""


def _send(connection: socket.socket, data: bytes) -> None:
    """A peer that is gone shows at the next read."""
    try:
        connection.sendall(data)
    except TimeoutError:
        raise Inconclusive("the target leaves megabytes of replies unread. Fetch less at a time.") from None
    except ConnectionError:
        pass


def _has_port(inbox: Inbox, port: int) -> bool:
    import psutil

    with contextlib.suppress(psutil.Error):
        worker = psutil.Process(inbox.pid)
        for process in [worker, *(worker.children(recursive=True) if inbox.may_have_threads else [])]:
            if any(each.laddr and each.laddr.port == port for each in process.net_connections("tcp")):
                return True
    return False
