"""A PostgreSQL connection that sends several statements in one round trip, and never waits without end."""

import math
import select
import time

import psycopg
from psycopg import errors, pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo

_BYTES_PER_EXTRA_SECOND = 100_000


class Session:
    """psycopg's cursors wait for ever on a silent server, so requests go through its libpq wrapper."""

    def __init__(self, url: str, timeout_s: float) -> None:
        options = (
            {} if "connect_timeout" in conninfo_to_dict(url) else {"connect_timeout": math.ceil(timeout_s)}
        )
        url = make_conninfo(url, client_encoding="UTF8", **options)
        self._connection = psycopg.connect(url, autocommit=True)
        self._libpq = self._connection.pgconn
        self._escape = pq.Escaping(self._libpq).escape_literal
        self._poller = select.poll()
        self._reply_timeout_s = 2 * timeout_s  # the server's own lock timeout comes first

    def literal(self, text: str) -> str:
        """The text as a SQL string, escaped by libpq."""
        return self._escape(text.encode()).decode()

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
        self._connection.close()

    def _wait(self, events: int, deadline: float) -> None:
        self._poller.register(self._libpq.socket, events)
        if not self._poller.poll(max(0.0, deadline - time.monotonic()) * 1000):
            raise TimeoutError("the server did not answer in time")
        self._libpq.consume_input()
