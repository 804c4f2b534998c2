"""One running `--command` program, and the JSON lines that pass to and from it (docs/protocol.md)."""

import json
import math
import shlex
import subprocess
from contextlib import suppress
from typing import Any

import msgspec

from harness.errors import UsageError

MAX_LINE_BYTES = 64 * 1024 * 1024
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
        try:
            self.process = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **popen_options
            )
        except OSError as error:
            raise UsageError(f"Cannot start `{self.name}`: {error.strerror}. Check --command.") from error
        assert self.process.stdin and self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout

    def ask(self, call: str, arguments: dict[str, object]) -> Any:
        """Make one call. Raises EOFError if the program ends first."""
        self._last_id += 1
        request = {"id": self._last_id, "call": call} | {name: portable(v) for name, v in arguments.items()}
        with suppress(BrokenPipeError):  # what it wrote before it ended says more
            self._input.write(json.dumps(request).encode() + b"\n")
            self._input.flush()
        line, line_end, _ = self._output.readline(MAX_LINE_BYTES + 1).partition(b"\n")
        if len(line) > MAX_LINE_BYTES:
            raise self._garbage(call, line, f"the line is longer than {MAX_LINE_BYTES:,} bytes")
        if not line_end:
            raise EOFError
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

    def _garbage(self, call: str, line: bytes, cause: str) -> UsageError:
        quoted = line[:QUOTED_BYTES].decode(errors="replace")
        return UsageError(
            f"`{self.name}` answered {call} with {quoted!r}, which is not a reply ({cause}). "
            'Write one line such as {"id": 1, "result": true} per request, and log to standard error only.'
        )
