"""PostgreSQL's frontend/backend protocol, version 3."""

import struct

from harness.steps.wire import Request, one_line

_ASKS_FOR_ENCRYPTION = (80877103, 80877104)
_ENDS_REQUEST = b"QSHFXpcf"
_GETS_AN_ANSWER = b"PBDECcf"  # one each, if a Flush follows and no Sync
_IS_AN_ANSWER = b"123TnCIs"


class PostgresqlWire:
    def __init__(self) -> None:
        self._has_started = False
        self._awaits_byte = False  # the answer to a request for encryption
        self._awaits_ready = False
        self._answers_due = 0
        self._is_skipping = False  # after an error, the server ignores all up to the next Sync
        self._replies = bytearray()
        self._statements: dict[bytes, bytes] = {}  # prepared ones, by name

    @property
    def awaits_reply(self) -> bool:
        return self._awaits_byte or self._awaits_ready or self._answers_due > 0

    def take_request(self, buffer: bytearray) -> Request | None:
        if not self._has_started:
            if len(buffer) < max(size := int.from_bytes(buffer[:4]), 8):
                return None
            self._awaits_byte = int.from_bytes(buffer[4:8]) in _ASKS_FOR_ENCRYPTION
            self._has_started = self._awaits_ready = not self._awaits_byte
            return Request(_take(buffer, size), "login")
        messages: list[tuple[int, bytes]] = []
        size = 0
        while not messages or messages[-1][0] not in _ENDS_REQUEST:
            if not (end := _end_of_message(buffer, size)):
                return None
            messages.append((buffer[size], bytes(buffer[size + 5 : end])))
            size = end
        last = messages[-1][0]
        self._awaits_ready = last not in b"Hcf"  # after a Terminate, the end of the connection will do
        if not self._awaits_ready and not self._is_skipping:
            self._answers_due = sum(kind in _GETS_AN_ANSWER for kind, _ in messages)
        if last in b"p":
            return Request(_take(buffer, size), "login")
        texts = [text for kind, body in messages if (text := self._text(bytes([kind]), body))]
        run = [text for text in texts if not text.startswith(b"(prepare)")]
        return Request(_take(buffer, size), "send", one_line(b"; ".join(run or texts)) or "(sync)")

    def read_reply(self, data: bytes) -> None:
        self._replies += data[self._awaits_byte :]
        self._awaits_byte = False
        while end := _end_of_message(self._replies, 0):
            message = _take(self._replies, end)
            kind = message[:1]
            asks_client = kind == b"G" or (kind == b"R" and any(message[5:9]))  # for data, or a password
            if kind in b"ZE":
                self._is_skipping, self._answers_due = kind == b"E", 0
            if kind == b"Z" or asks_client:
                self._awaits_ready, self._answers_due = False, 0
            elif kind in _IS_AN_ANSWER and self._answers_due:
                self._answers_due -= 1

    def _text(self, kind: bytes, body: bytes) -> bytes:
        if kind == b"P":
            name, statement, _ = body.split(b"\0", 2)
            self._statements[name] = statement
            return b"(prepare) " + statement
        if kind == b"B":
            _, name, rest = body.split(b"\0", 2)
            values = _parameters(rest)
            return self._statements.get(name, name) + (b" with " + b", ".join(values) if values else b"")
        return {b"Q": body[:-1], b"X": b"(disconnect)", b"c": b"(rows to copy)"}.get(kind, b"")


def _parameters(body: bytes) -> list[bytes]:
    """Of a Bind message. Only the server knows the type of a binary one; most of that size are integers."""
    formats = struct.unpack_from(f"!{int.from_bytes(body[:2])}h", body, 2) or (0,)
    at = 2 + 2 * int.from_bytes(body[:2]) + 2
    values = []
    for number in range(int.from_bytes(body[at - 2 : at])):
        size = int.from_bytes(body[at : at + 4], signed=True)
        value = body[at + 4 : at + 4 + max(size, 0)]
        at += 4 + len(value)
        if formats[number % len(formats)] and size in (2, 4, 8) and not value.decode("latin-1").isprintable():
            value = b"%d" % int.from_bytes(value, signed=True)
        values.append(b"NULL" if size < 0 else value)
    return values


def _end_of_message(buffer: bytearray, start: int) -> int:
    """0 if it has not arrived whole."""
    end = start + 1 + int.from_bytes(buffer[start + 1 : start + 5])
    return end if start + 5 <= end <= len(buffer) else 0


def _take(buffer: bytearray, size: int) -> bytes:
    taken = bytes(buffer[:size])
    del buffer[:size]
    return taken
