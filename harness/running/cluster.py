"""The live workers of one run, each wired to the sources of its steps."""

import select
from collections.abc import Callable
from typing import Any

from harness.running.record import Options
from harness.steps.decoding import Layout
from harness.steps.effects import Effects
from harness.steps.files import FileSource
from harness.steps.filter import Scope, program
from harness.steps.poller import Poller
from harness.steps.proxy import Proxy
from harness.steps.step import Inbox
from harness.workers.clock import Clock
from harness.workers.pool import Pool, Worker


class Client:
    """One worker and its handle."""

    def __init__(self, name: str, worker: Worker) -> None:
        self.name, self.worker = name, worker
        self.after_fault = False  # it was started after a kill, a fault or a power cut
        self.inbox = Inbox(worker.pid)
        self.alive = True
        self.opened = False
        self.faulted = False
        self.call = -1  # the index of its running call
        self.answer: tuple[Any, ...] | None = None  # which counts once its last request has been let go
        self.is_paused = False  # at the barrier, or at the control's hold
        self.reached_point = False

    @property
    def busy(self) -> bool:
        return self.call >= 0


class Cluster:
    def __init__(
        self,
        pool: Pool,
        poller: Poller,
        proxy: Proxy | None,
        layout: Layout,
        effects: Effects,
        clock: Clock,
        options: Options,
    ) -> None:
        self.clients: dict[str, Client] = {}
        self.poll = poller.poll  # takes in what the workers have sent or are about to do
        self._pool, self._poller, self._proxy = pool, poller, proxy
        self._layout, self._effects, self._clock, self._options = layout, effects, clock, options

    def start(self, name: str, scope: Scope | None, on_message: Callable[[Client], None]) -> Client:
        worker = self._pool.take(scope and program(scope), traced=self._options.traced)
        client = self.clients[name] = Client(name, worker)
        client.inbox.may_have_threads = scope != "all"
        self._effects.workers.add(worker.pid)
        self._poller.watch(worker.channel.fd, lambda _: on_message(client))
        if (fd := worker.listener_fd) is not None:
            files = FileSource(
                fd, client.inbox, self._layout, self._effects, self._clock, reads_all=self._options.inspected
            )
            # Without POLLIN it says that the last of the worker's processes has gone.
            self._poller.watch(
                fd, lambda flags: files.receive() if flags & select.POLLIN else self._poller.unwatch(fd)
            )
        if self._proxy:
            self._proxy.add(client.inbox)
        return client

    def kill(self, *clients: Client, waits_for_server: bool = True) -> list[int]:
        """Gives their exit statuses."""
        for client in clients:
            client.alive = False
            del self.clients[client.name]
            self._poller.unwatch(client.worker.channel.fd)
            self._poller.unwatch(client.worker.listener_fd or -1)
            client.worker.kill()
        statuses = [client.worker.await_end() for client in clients]
        if self._proxy:
            self._proxy.remove([client.inbox for client in clients], waits=waits_for_server)
        return statuses

    def take_in_requests(self) -> None:
        if self._proxy:
            self._proxy.catch_up()

    def close(self) -> None:
        self.kill(*self.clients.values(), waits_for_server=False)
