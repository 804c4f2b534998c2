"""What the harness needs from a private database server."""

from typing import Protocol


class Server(Protocol):
    """A server that this process started, on a loopback TCP port, behind a random password.

    A method raises `Inconclusive` if the server fails or does not answer in time.
    """

    port: int

    def fresh_url(self) -> str:
        """End every client's session and give the URL of an empty database, with the settings as new."""

    def wipe(self) -> None:
        """Lose all stored data. Clients stay connected, unless they hold a table in an open transaction."""

    def hold_background_writes(self) -> None:
        """Make all so far durable, then pause what would save later unsynced commits by luck.

        The pause lasts until `crash` or `fresh_url`.
        """

    def crash(self) -> None:
        """Kill every process of the server at once, start it again on the same port and wait for it."""

    def session(self, client_port: int) -> int | None:
        """The id of the session that serves this client port, or None once it has gone.

        PostgreSQL has no session for a client until that client has logged in.
        """

    def is_blocked(self, session: int) -> bool:
        """Whether the session waits inside the server for another one."""

    def pause(self, session: int) -> None:
        """Keep a blocked session from moving on until `resume`, where the server lets waiters race."""

    def resume(self, session: int) -> None:
        """Undo `pause`."""

    def close(self) -> None:
        """Stop the server and remove its folder."""
