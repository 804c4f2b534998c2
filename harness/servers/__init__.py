"""Private database servers, which the harness starts, kills and removes itself."""

from typing import Literal

from harness.errors import Inconclusive
from harness.servers.base import Server
from harness.servers.supervisor_client import HOST, Supervisor

__all__ = ["HOST", "Server", "start"]

DRIVER_PACKAGES = {"postgresql": "psycopg[binary]", "redis": "redis"}


def start(kind: Literal["postgresql", "redis"]) -> Server:
    """Start a server and wait for it. It lasts until `close`, or until this process ends."""
    supervisor = Supervisor()  # first, so that it starts up while the driver loads
    try:
        try:
            if kind == "postgresql":
                from harness.servers.postgresql import PostgreSQL

                return PostgreSQL(supervisor)
            from harness.servers.redis import Redis

            return Redis(supervisor)
        except ImportError as error:
            raise Inconclusive(
                f"The driver for {kind} does not load: {error}. Run: pip install '{DRIVER_PACKAGES[kind]}'"
            ) from error
    except BaseException:
        supervisor.close()
        raise
