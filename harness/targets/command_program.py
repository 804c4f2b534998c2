"""One running `--command` program, and the JSON lines that pass to and from it (docs/protocol.md)."""

import json
import math
import os
import select
import shlex
import subprocess
import time
from contextlib import suppress
from typing import Any

import msgspec

from harness.errors import UsageError

MAX_LINE_BYTES = 64 * 1024 * 1024
READ_BYTES = 64 * 1024
QUOTED_BYTES = 200


class CommandError(Exception):
    """The program answered a call with an error."""


class Reply(msgspec.Struct, forbid_unknown_fields=True):
    id: int
    result: Any = None
    error: str | None = None


def portable(value: object) -> object:
    """JSON has no NaN and no infinity, so they travel as the strings "NaN", "Infinity" and "-Infinity"."""
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


class Program:
    def __init__(self, argv: list[str], **popen_options: Any) -> None:
        self.name = shlex.join(argv)
        self._last_id = 0
        self._unread = bytearray()
        try:
            self.process = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **popen_options
            )
        except OSError as error:
            raise UsageError(f"Cannot start `{self.name}`: {error.strerror}. Check --command.") from error
        assert self.process.stdin and self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout

    def ask(self, call: str, arguments: dict[str, object], timeout_s: float | None = None) -> Any:
        """Make one call. Raises EOFError if the program ends first, and TimeoutError if it stays silent."""
        self._last_id += 1
        request = {"id": self._last_id, "call": call} | {name: portable(v) for name, v in arguments.items()}
        with suppress(BrokenPipeError):  # what it wrote before it ended says more
            self._input.write(json.dumps(request).encode() + b"\n")
            self._input.flush()
        line = self._read_line(call, timeout_s)
        try:
            reply = msgspec.json.decode(line, type=Reply)
        except (ValueError, RecursionError) as error:
            raise self._garbage(call, line, str(error)) from error
        if reply.id != self._last_id:
            raise self._garbage(call, line, f"the request's id was {self._last_id}")
        if reply.error is not None:
            raise CommandError(reply.error)
        return reply.result

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        with suppress(BrokenPipeError):
            self._input.close()
        self._output.close()

    def _read_line(self, call: str, timeout_s: float | None) -> bytes:
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        searched = 0
        while (end := self._unread.find(b"\n", searched, MAX_LINE_BYTES + 1)) < 0:
            searched = len(self._unread)
            if searched > MAX_LINE_BYTES:
                raise self._garbage(call, self._unread, f"the line is longer than {MAX_LINE_BYTES:,} bytes")
            if deadline is not None and not self._has_output_by(deadline):
                if self._unread:
                    raise self._garbage(call, self._unread, "no line end followed")
                raise TimeoutError
            chunk = os.read(self._output.fileno(), READ_BYTES)
            if not chunk:
                raise EOFError
            self._unread += chunk
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        return line

    def _has_output_by(self, deadline: float) -> bool:
        left_s = deadline - time.monotonic()
        return left_s > 0 and bool(select.select([self._output], [], [], left_s)[0])

    def _garbage(self, call: str, line: bytes | bytearray, cause: str) -> UsageError:
        quoted = line[:QUOTED_BYTES].decode(errors="replace")
        return UsageError(
            f"`{self.name}` answered {call} with {quoted!r}, which is not a reply ({cause}). "
            'Write one line such as {"id": 1, "result": true} per request, and log to standard error only.'
        )
