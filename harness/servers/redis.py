"""A private Redis server. `Server` says what each method promises."""

import secrets
import shutil
from contextlib import suppress
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from harness.errors import Inconclusive
from harness.servers.server import HOST, Server
from harness.servers.waiting import TIMEOUT_S

ADMIN = "harness"

SETTINGS = f"""
bind {HOST}
save ""
appendonly yes
appendfsync always
maxmemory-policy noeviction
# A short log keeps restarts quick.
auto-aof-rewrite-min-size 1mb
# A script that never ends must not hold up the next run for long.
lua-time-limit 2000
"""
# What would outlast a reset, or reach beyond this server.
FORBIDDEN = "-acl -shutdown -replicaof -slaveof -failover -migrate -module -debug"


class Redis(Server):
    """It writes its log before it replies, and serves its waiters in order, so nothing needs pausing."""

    def _set_up(self) -> None:
        program = shutil.which("redis-server")
        if program is None:
            raise Inconclusive(
                "Redis is not installed. Run `apt-get install redis-server` or `brew install redis`, "
                "or put redis-server on PATH."
            )
        password, admin_password = secrets.token_hex(16), secrets.token_hex(16)
        self._url = f"redis://:{password}@{HOST}:{self.port}/0"
        self._config = (
            f"port {self.port}\ndir data\n{SETTINGS}"
            f"user default on >{password} ~* &* +@all {FORBIDDEN}\n"
            f"user {ADMIN} on >{admin_password} ~* &* +@all\n"
        )
        self._admin = redis.Redis(
            host=HOST,
            port=self.port,
            username=ADMIN,
            password=admin_password,
            protocol=2,
            decode_responses=True,
            socket_timeout=TIMEOUT_S,
            retry=Retry(NoBackoff(), 0),
        )
        self._command = [program, str(self.folder / "redis.conf")]
        self._serve(empty=True)
        self._settings = self._ask("CONFIG GET", "*")

    def fresh_url(self) -> str:
        with suppress(Inconclusive):
            self._ask("CLIENT KILL", "USER", "default")
            if self._ask("CONFIG GET", "*") == self._settings:
                self.wipe()
                return self._url
        # The target changed a setting or left a script running. A new server undoes anything.
        self._kill()
        self._serve(empty=True)
        return self._url

    def wipe(self) -> None:
        self._ask("FLUSHALL")
        self._ask("SCRIPT FLUSH")
        if self._ask("FUNCTION LIST"):
            self._ask("FUNCTION FLUSH")

    def crash(self) -> None:
        self._kill()
        self._serve(empty=False)

    def session(self, client_port: int) -> int | None:
        address = f"{HOST}:{client_port}"
        return next(
            (int(client["id"]) for client in self._ask("CLIENT LIST") if client["addr"] == address), None
        )

    def is_blocked(self, session: int) -> bool:
        return any("b" in client["flags"] for client in self._ask("CLIENT LIST", "ID", session))

    def _serve(self, empty: bool) -> None:
        self._admin.connection_pool.disconnect()
        if empty:
            shutil.rmtree(self.folder / "data", ignore_errors=True)
            (self.folder / "data").mkdir()
            self._write("redis.conf", self._config)
        self._run(self._command, serves=True)

    def _ask(self, *command: str | int) -> Any:
        try:
            return self._admin.execute_command(*command)  # type: ignore[no-untyped-call]
        except redis.RedisError as error:
            raise Inconclusive(f"The private Redis server failed: {error}") from error
