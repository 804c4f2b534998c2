"""A PostgreSQL connection that sends several statements in one round trip, and never waits without end."""

import errno
import math
import re
import select
import time
from collections.abc import Mapping

import psycopg
from psycopg import errors, pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo

_BYTES_PER_EXTRA_SECOND = 100_000


class Session:
    """psycopg's cursors wait for ever on a silent server, so requests go through its libpq wrapper.

    Behind a pooler each transaction may get another backend, which other clients get next. So there,
    settings last for one transaction and nothing is prepared.
    """

    def __init__(self, url: str, timeout_s: float) -> None:
        options = (
            {} if "connect_timeout" in conninfo_to_dict(url) else {"connect_timeout": math.ceil(timeout_s)}
        )
        url = make_conninfo(url, client_encoding="UTF8", **options)
        self._connection = psycopg.connect(url, autocommit=True)
        self._libpq = self._connection.pgconn
        self._escaping = pq.Escaping(self._libpq)
        self._poller = select.poll()
        self._reply_timeout_s = 2 * timeout_s  # the server's own lock timeout comes first
        self._local_settings = ""
        self._statements: Mapping[str, str] = {}
        self.is_pooled = True

    def configure(self, backend_pid: int, settings: Mapping[str, object]) -> None:
        """Apply the settings to every later transaction. A pooler shows by making up its own process id."""
        self.is_pooled = backend_pid != self._libpq.backend_pid
        command = "SET LOCAL" if self.is_pooled else "SET"
        statements = "".join(f"{command} {name} = {value};" for name, value in settings.items())
        if self.is_pooled:
            self._local_settings = statements
        else:
            self.run(statements)

    def prepare(self, statements: Mapping[str, str]) -> None:
        """Name the statements for `execute`."""
        self._statements = statements
        if not self.is_pooled:
            self.run("".join(f"PREPARE {name} AS {text};" for name, text in statements.items()))

    def begin(self, isolation: str = "READ COMMITTED") -> str:
        return f"BEGIN ISOLATION LEVEL {isolation}; {self._local_settings}"

    def execute(self, name: str, *literals: object) -> str:
        """The SQL that runs a named statement."""
        if self.is_pooled:
            return (
                re.sub(r"\$(\d)", lambda mark: str(literals[int(mark[1]) - 1]), self._statements[name]) + ";"
            )
        return f"EXECUTE {name}({', '.join(map(str, literals))});"

    def literal(self, text: str) -> str:
        """The text as a SQL string, escaped by libpq."""
        return self._escaping.escape_literal(text.encode()).decode()

    def identifier(self, text: str) -> str:
        return self._escaping.escape_identifier(text.encode()).decode()

    def run(self, statements: str) -> list[bytes]:
        """Run the statements, and give the first column of the last one that returns rows."""
        deadline = time.monotonic() + self._reply_timeout_s + len(statements) / _BYTES_PER_EXTRA_SECOND
        self._libpq.send_query(statements.encode())
        while self._libpq.flush():
            self._wait(select.POLLIN | select.POLLOUT, deadline)
        rows = None
        while True:
            while self._libpq.is_busy():
                self._wait(select.POLLIN, deadline)
            result = self._libpq.get_result()
            if result is None:
                return [rows.get_value(row, 0) or b"" for row in range(rows.ntuples)] if rows else []
            if result.status == pq.ExecStatus.TUPLES_OK:
                rows = result
            elif result.status != pq.ExecStatus.COMMAND_OK:
                raise errors.error_from_result(result)

    def close(self) -> None:
        self._libpq.finish()

    def _wait(self, events: int, deadline: float) -> None:
        self._poller.register(self._libpq.socket, events)
        if not self._poller.poll(max(0.0, deadline - time.monotonic()) * 1000):
            raise TimeoutError(errno.ETIMEDOUT, "the server did not answer in time")
        self._libpq.consume_input()
