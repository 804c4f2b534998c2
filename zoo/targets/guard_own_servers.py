"""Guards that ask a server of their own for the total, and then tell it to add."""

import fcntl
import os
import socket
import struct
import threading
from pathlib import Path

from amounts import check_amount
from disk import flocked

MESSAGE_BYTES = 32
REPLY_TIMEOUT = struct.pack("ll", 2, 0)  # seconds, microseconds


class OwnServer:
    """The server is a thread of whichever handle holds the lock on `address`. It starts from the log."""

    def __init__(self, store: str, cap: int) -> None:
        self.cap = cap
        self.folder = Path(store)
        self.log = os.open(self.folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_DSYNC, 0o600)
        self.address_file = os.open(self.folder / "address", os.O_RDWR | os.O_CREAT, 0o600)
        self.own_address = b""
        self.total = 0
        self.find_server()

    def start_server(self) -> bytes:
        raise NotImplementedError

    def add(self, address: bytes, amount: int) -> int:
        """Ask the server to add, and give its new total."""
        raise NotImplementedError

    def answer(self, request: bytes) -> bytes:
        self.total += int(request)
        return b"%d" % self.total

    def find_server(self) -> bytes:
        """Asked before every call, so that nothing is sent to an address whose server has ended."""
        if self.own_address:
            return self.own_address
        with flocked(self.folder / "election"):
            try:
                fcntl.flock(self.address_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return os.pread(self.address_file, MESSAGE_BYTES, 0).rstrip()
            self.total = sum(map(int, (self.folder / "log").read_bytes().split()))
            address = self.start_server()
            os.pwrite(self.address_file, address.ljust(MESSAGE_BYTES), 0)
            self.own_address = address
            return address

    def reserve(self, op: str, amount: int) -> bool:
        check_amount(amount)
        address = self.find_server()
        if self.add(address, 0) + amount > self.cap:
            return False
        self.add(address, amount)
        os.write(self.log, b"%d\n" % amount)
        return True

    def exposure(self) -> int:
        return self.add(self.find_server(), 0)


class UnixSocketServer(OwnServer):
    def start_server(self) -> bytes:
        listener = socket.socket(socket.AF_UNIX)
        listener.bind("")  # Linux picks a free abstract name
        listener.listen()
        threading.Thread(target=self.serve, args=[listener], daemon=True).start()
        return bytes(listener.getsockname())

    def serve(self, listener: socket.socket) -> None:
        while True:
            with listener.accept()[0] as client:
                if request := client.recv(MESSAGE_BYTES):
                    client.sendall(self.answer(request))

    def add(self, address: bytes, amount: int) -> int:
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(address)
            server.sendall(b"%d" % amount)
            return int(server.recv(MESSAGE_BYTES))


class UdpServer(OwnServer):
    def start_server(self) -> bytes:
        listener = socket.socket(type=socket.SOCK_DGRAM)
        listener.bind(("127.0.0.1", 0))
        threading.Thread(target=self.serve, args=[listener], daemon=True).start()
        return b"%d" % listener.getsockname()[1]

    def serve(self, listener: socket.socket) -> None:
        while True:
            request, client = listener.recvfrom(MESSAGE_BYTES)
            listener.sendto(self.answer(request), client)

    def add(self, address: bytes, amount: int) -> int:
        with socket.socket(type=socket.SOCK_DGRAM) as server:
            server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, REPLY_TIMEOUT)
            server.connect(("127.0.0.1", int(address)))
            server.send(b"%d" % amount)
            return int(server.recv(MESSAGE_BYTES))
