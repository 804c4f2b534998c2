"""Private database servers, which the harness starts, kills and removes itself."""

from typing import TYPE_CHECKING, Literal

from harness.errors import Inconclusive

if TYPE_CHECKING:  # its imports would make every fork slower, also for a target that has no server
    from harness.servers.server import Server

DRIVER_PACKAGES = {"postgresql": "psycopg[binary]", "redis": "redis"}


def start(kind: Literal["postgresql", "redis"]) -> "Server":
    """Start a server and wait for it. It lasts until `close`, or until this process ends."""
    try:
        if kind == "postgresql":
            from harness.servers.postgresql import PostgreSQL

            return PostgreSQL()
        from harness.servers.redis import Redis

        return Redis()
    except ImportError as error:
        raise Inconclusive(
            f"The driver for {kind} does not load: {error}. Run: pip install '{DRIVER_PACKAGES[kind]}'"
        ) from error
