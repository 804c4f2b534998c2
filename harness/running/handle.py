"""One worker process, as a run sees it."""

from harness.gate.access import Access
from harness.gate.decoding import Decoder
from harness.gate.kernel import Listener, Notice
from harness.gate.program import program
from harness.gate.system_calls import SPAWNING_CALLS, SYNCING_CALLS, SYSTEM_CALLS
from harness.workers.pool import Worker


class Handle:
    def __init__(self, name: str, worker: Worker, *, after_mishap: bool) -> None:
        self.after_mishap = after_mishap
        self.name = name
        self.worker = worker
        self.alive = True
        self.opened = False
        self.faulted = False
        self.call = -1  # the index of its running call
        self.waiting = False  # at the barrier or the control's hold, or being reset
        self.reached_point = False
        self.listener: Listener | None = None
        self.decoder: Decoder | None = None
        self.controlled = False  # its storage steps are held, not let through
        self.held: list[Access] = []
        self.threads = {worker.pid}
        self.has_threads = False  # or child processes

    @property
    def busy(self) -> bool:
        return self.call >= 0

    def receive_system_call(self) -> None:
        """Hold it if it is a step of a controlled worker, and otherwise let it through."""
        assert self.listener
        notice = self.listener.receive()
        if notice is None:
            return
        self.threads.add(notice.thread)
        name = program().names[notice.number]
        self.has_threads |= name in SPAWNING_CALLS
        if not self.controlled and name in SYNCING_CALLS:
            self.listener.pretend(notice)  # only the disk model cuts the power, and it takes this as synced
            return
        access = self._decode(notice) if self.controlled else None
        # A helper thread's sleep is a timer, not a wait for another worker.
        if access and (access.action != "sleep" or notice.thread == self.worker.pid):
            self.held.append(access)
        else:
            self.listener.allow(notice)

    def look_again(self) -> None:
        """Others have moved since its steps were held, so a path may now lead to another file."""
        self.held = [
            (self._decode(step.notice) or step) if step.path and step.fd < 0 else step for step in self.held
        ]

    def let_go(self) -> None:
        self.controlled = False
        if self.decoder:
            self.decoder.forget_descriptors()
        while self.listener and self.held:
            self.listener.allow(self.held.pop().notice)

    def _decode(self, notice: Notice) -> Access | None:
        assert self.decoder
        return self.decoder.decode(notice, SYSTEM_CALLS[program().names[notice.number]])
