"""Redis's protocol, RESP 2 and 3. Each command of a pipeline is a request, since others may come between."""

from harness.steps.effects import refuse
from harness.steps.wire import Request, one_line

_SETS_UP = (b"AUTH", b"HELLO", b"SELECT")
_IS_SIZED = b"$!="
_VALUES_PER_ITEM = {ord("*"): 1, ord("~"): 1, ord(">"): 1, ord("%"): 2}


class RedisWire:
    def __init__(self) -> None:
        self.awaits_reply = False
        self._replies = bytearray()
        self._queued: list[bytes] = []  # since MULTI
        self._subscribes = False  # so the reply is a push

    def take_request(self, buffer: bytearray) -> Request | None:
        if not (parsed := _first_value(buffer)):
            return None
        end, words = parsed
        data = bytes(buffer[:end])
        del buffer[:end]
        words = words or data.split() or [b""]  # an inline command
        command, text = words[0].upper(), b" ".join(words)
        if text.upper().startswith((b"CLIENT REPLY", b"MONITOR")):
            refuse(f"sends {one_line(text)} to Redis")
        self.awaits_reply, self._subscribes = bool(command), command.endswith(b"SUBSCRIBE")
        if command in (b"EXEC", b"DISCARD"):
            text, self._queued = b"; ".join([*self._queued, text]), []
        elif command == b"MULTI" or self._queued:
            self._queued.append(text)
            return Request(data, None)
        if command in _SETS_UP or text.upper().startswith((b"CLIENT SET", b"CLIENT MAINT")):
            return Request(data, "login")
        return Request(data, "send", one_line(text))

    def read_reply(self, data: bytes) -> None:
        self._replies += data
        while parsed := _first_value(self._replies):
            self.awaits_reply &= self._replies.startswith(b">") and not self._subscribes
            del self._replies[: parsed[0]]


def _first_value(buffer: bytearray) -> tuple[int, list[bytes]] | None:
    """Where it ends, and the bulk strings in it. None if it has not arrived whole."""
    at, values_left, strings = 0, 1, []
    while values_left:
        if (line_end := buffer.find(b"\n", at)) < 0:
            return None
        kind, header, at = buffer[at], buffer[at + 1 : line_end], line_end + 1
        values_left -= 1
        if kind in _VALUES_PER_ITEM:
            values_left += max(int(header), 0) * _VALUES_PER_ITEM[kind]
        elif kind in _IS_SIZED and (size := int(header)) >= 0:
            strings.append(bytes(buffer[at : at + size]))
            at += size + 2
    return (at, strings) if at <= len(buffer) else None
