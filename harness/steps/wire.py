"""What the proxy needs to know of a server's protocol."""

from typing import Literal, NamedTuple, Protocol

MAX_TEXT_CHARS = 2000


class Request(NamedTuple):
    data: bytes
    kind: Literal["login", "send"] | None  # None: it has no effect by itself, so it is no step
    text: str = ""


class Wire(Protocol):
    """Follows one connection, which has one request at the server at a time."""

    @property
    def awaits_reply(self) -> bool: ...

    def take_request(self, buffer: bytearray) -> Request | None:
        """Remove the first whole request from what the client has sent. Its reply is then awaited."""

    def read_reply(self, data: bytes) -> None:
        """Follow what the server has sent."""


def one_line(text: bytes) -> str:
    return " ".join(text.decode(errors="backslashreplace").split())[:MAX_TEXT_CHARS]
