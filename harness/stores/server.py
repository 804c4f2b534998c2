"""A store on a private server, which workers reach through the proxy when their steps matter."""

from collections.abc import Callable, Iterator
from typing import ClassVar, Literal
from urllib.parse import urlsplit

from harness import servers
from harness.scenario.format import Survivors
from harness.steps.poller import Poller
from harness.steps.proxy import Proxy
from harness.steps.step import Step
from harness.steps.wire import Wire
from harness.steps.wire_postgresql import PostgresqlWire
from harness.steps.wire_redis import RedisWire
from harness.stores.base import Store, Unsynced
from harness.stores.folders import Folders


class _InMemory(Unsynced):
    """What a server has not written is lost when it is killed."""

    def __init__(self, crash: Callable[[], None], advice: str) -> None:
        self._crash, self._advice, self._requests = crash, advice, 0

    def record(self, step: Step, *, failed: bool = False) -> None:
        self._requests += step.kind == "send"

    def power_cuts(self) -> Iterator[tuple[Survivors, int]]:
        yield Survivors(), self._requests

    def cut_power(self, keep: Survivors) -> list[str]:
        self._crash()
        return [f"the server was killed and restarted; {self._advice}"]


class ServerStore(Store):
    faults = ("lost_request", "lost_reply", "store_down")
    power_cut_means = "the server killed"
    is_server = True
    kind: ClassVar[Literal["postgresql", "redis"]]
    wire: ClassVar[Callable[[], Wire]]
    advice: ClassVar[str]
    proxy: Proxy

    def __init__(self, folders: Folders, poller: Poller, timeout_s: float) -> None:
        self._server = servers.start(self.kind)
        self.proxy = Proxy(self._server, type(self).wire, poller, timeout_s)

    def renew(self, *, watched: bool) -> str:
        url = self._server.fresh_url()
        self.password = urlsplit(url).password or ""
        return url.replace(f":{self._server.port}/", f":{self.proxy.port}/") if watched else url

    def wipe(self) -> None:
        self._server.wipe()

    def sync(self) -> Unsynced:
        self._server.hold_background_writes()
        return _InMemory(self._server.crash, self.advice)

    def close(self) -> None:
        self._server.close()


class PostgresqlStore(ServerStore):
    kind, wire, advice = "postgresql", PostgresqlWire, "commit synchronously, to logged tables"


class RedisStore(ServerStore):
    kind, wire, advice = "redis", RedisWire, "keep appendonly on, with appendfsync always"
