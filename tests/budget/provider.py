"""A paid service on a real socket. It bills each request as soon as it has read it."""

import asyncio
import http.client
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PRICE = 7


class Provider(ThreadingHTTPServer):
    """The path is /<behaviour>/<op>, where the behaviour is ok, reset, hang or 500."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.ops = []
        self.received = threading.Event()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    @property
    def billed(self):
        return PRICE * len(self.ops)

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, behaviour, op = self.path.split("/")
        self.server.ops.append(op)
        self.server.received.set()
        if behaviour == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
        elif behaviour == "hang":
            self.server.closing.wait(60)
        else:
            self.send_response_only(500 if behaviour == "500" else 200)
            self.end_headers()


def request(port, behaviour, op="a"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET", f"/{behaviour}/{op}")
        if behaviour == "hang":
            connection.sock.settimeout(0.05)
        if connection.getresponse().status != 200:
            raise RuntimeError("500")
    finally:
        connection.close()
    return "answer"


async def request_async(port, behaviour, op="a"):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(f"GET /{behaviour}/{op} HTTP/1.0\r\n\r\n".encode())
        if b" 200 " not in await asyncio.wait_for(reader.read(), 0.05 if behaviour == "hang" else 60):
            raise RuntimeError("500")
    finally:
        writer.close()
    return "answer"
