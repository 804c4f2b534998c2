"""One gated worker, moved a storage step at a time."""

import contextlib
import os
import time
from collections.abc import Callable

from harness.gate import probes
from harness.gate.access import CHANGES_DATA, Access
from harness.running import mishaps
from harness.running.disk import Disk
from harness.running.lanes import Lane
from harness.running.retries import Retries
from harness.running.stage import Stage
from harness.scenario.format import Fault

_FIRST_LOOK_S = 0.001
_SILENCE_S = 0.1  # asleep for this long, outside the gate: it waits for something that the gate cannot see
_SERVER_SILENCE_S = 2.0
_RESTLESS_S = 0.25  # a helper thread that never rests is not waited for
_SESSION_END_S = 1.0
_SETS_FILE_TIME = CHANGES_DATA | {"create", "mkdir", "link"}


class Actor:
    def __init__(self, stage: Stage, lane: Lane, disk: Disk | None) -> None:
        self.stage, self.lane, self.handle, self.disk = stage, lane, lane.handle, disk
        self.name = lane.handle.name
        self.waiting = False  # in a retry loop or at a lock, until another worker gets somewhere
        self.has_waited = False  # in this call
        self.waits = 0
        self.hurried_s = 0.0
        self.retries = Retries(has_waited=False)
        self.steps_made = 0  # in this call
        self.blocked_session: int | None = None  # it waits inside the server
        self._failures_left = 0
        self._last_thread = 0
        self._unfinished: Access | None = None
        self._modified_before: float | None = None  # its file's time, if the step may set that

    @property
    def pending(self) -> Access | None:
        """Threads of one worker move in a fixed order: the one that moved last, and sleepers last of all."""
        held = self.handle.held
        if len(held) < 2:
            return held[0] if held else None
        return min(
            held, key=lambda a: (a.action == "sleep", a.notice.thread != self._last_thread, a.notice.thread)
        )

    @property
    def done(self) -> bool:
        return not self.handle.busy and not self.lane.has_more

    @property
    def has_raised(self) -> bool:
        last = next(
            (call for call in reversed(self.stage.run.history.calls) if call.worker == self.name), None
        )
        return self.handle.alive and last is not None and last.status == "raised"

    @property
    def fault(self) -> Fault | None:
        return self.lane.step.fault if self.lane.step else None

    def can_move(self) -> bool:
        if not self.handle.busy:
            return self.lane.has_more
        if self.blocked_session is not None:
            return not self.stage.bench.server.is_blocked(self.blocked_session)
        return bool(self.handle.held) and not self.waiting

    def take_turn(self) -> None:
        self.retries = Retries(has_waited=self.has_waited)
        self.handle.look_again()

    def begin_call(self) -> bool:
        self.has_waited, self.steps_made, self.waits, self.hurried_s, self._failures_left = (
            False,
            0,
            0,
            0.0,
            0,
        )
        self.retries = Retries(has_waited=False)
        if not self.lane.begin_next():
            return False
        self.settle()
        return True

    def is_locked_out(self, access: Access) -> bool:
        if not access.blocking or not probes.would_block(access, self.handle.worker.pid):
            return False
        self.stage.log(self.handle, "wait", access)
        return True

    def make_step(self, access: Access, *, really_sleep: bool = False) -> None:
        listener, fault = self.handle.listener, self.fault
        assert listener is not None
        self.handle.held.remove(access)
        self.retries.record(access)
        self._last_thread = access.notice.thread
        if fault and fault.at == self.steps_made and mishaps.can_fail(fault.kind, access):
            self._failures_left = mishaps.FAILURES.get(fault.kind, 1)
            self.stage.run.struck += 1
        self.steps_made += 1
        if fault and self._failures_left and self.handle.busy and mishaps.can_fail(fault.kind, access):
            self._failures_left -= 1
            self.handle.faulted = self.stage.run.history.calls[self.handle.call].faulted = True
            self.stage.log(self.handle, fault.kind.replace("_", " "), access)
            self.stage.start_recovery()
            if self.disk and access.action == "sync":
                self.disk.fail_sync(access)
            mishaps.fail(fault.kind, access, listener)
            self.await_session_end()
        else:
            self.stage.log(self.handle, "step", access)
            self._unfinished = access
            needs_stamp = self.stage.bench.board.skipped_s and access.action in _SETS_FILE_TIME
            self._modified_before = _modified_at(access.path) if needs_stamp else None
            if self.disk:
                self.disk.before(access)
            if access.action == "sleep" and not really_sleep:
                self.stage.bench.board.skipped_s += access.seconds
                listener.pretend(access.notice)
            elif access.action == "sync":
                listener.pretend(access.notice)  # what a sync protects against is the disk model's business
            else:
                listener.allow(access.notice)
        self.settle()

    def resume_session(self) -> None:
        if self.blocked_session is not None:
            self.stage.bench.server.resume(self.blocked_session)
            self.blocked_session = None

    def settle(self) -> None:
        """Wait until the worker is at its next step, has answered, or waits outside the gate."""
        handle, stage = self.handle, self.stage
        started, look_s = time.monotonic(), _FIRST_LOOK_S
        while handle.busy and not handle.held:
            if stage.pump(look_s) and time.monotonic() - started < _SILENCE_S:
                continue
            look_s = min(2 * look_s, _SILENCE_S)
            if handle.busy and not handle.held and self._has_fallen_silent(time.monotonic() - started):
                return
        if handle.has_threads and handle.alive:
            self.await_rest()
        self.finish_step()

    def await_rest(self) -> None:
        deadline = time.monotonic() + _RESTLESS_S
        while self.handle.alive and time.monotonic() < deadline:
            at_rest = self._is_at_rest()
            if not self.stage.pump(0):
                if at_rest:
                    return
                os.sched_yield()

    def finish_step(self) -> None:
        access, self._unfinished = self._unfinished, None
        if access is None:
            return
        if self.disk:
            self.disk.after(access)
        if self._modified_before is not None:
            _stamp(access.path, self._modified_before, self.stage.bench.board.skipped_s)

    def await_session_end(self) -> None:
        """A request that was on its way may still take effect, so let it, before anyone else moves."""
        self.resume_session()
        _poll(lambda: (session := self._session()) is None or self.stage.bench.server.is_blocked(session))

    def _has_fallen_silent(self, silence_s: float) -> bool:
        if silence_s > self.stage.patience_s:
            return True
        asked_server = self._unfinished is not None and self._unfinished.action == "send"
        if asked_server and (session := self._session()) and self.stage.bench.server.is_blocked(session):
            self.stage.bench.server.pause(session)
            self.blocked_session = session
            self.stage.log(self.handle, "wait", self._unfinished)
            return True
        if silence_s < (_SERVER_SILENCE_S if asked_server else _SILENCE_S) or not self._is_at_rest():
            return False
        return not self.stage.pump(0)  # it may be asleep in a step, or after an answer, that has just come

    def _session(self) -> int | None:
        ports = self.handle.decoder.client_ports if self.handle.decoder else []
        return self.stage.bench.server.session(ports[-1]) if ports else None

    def _is_at_rest(self) -> bool:
        return probes.at_rest(self.handle.threads, [access.notice.thread for access in self.handle.held])


def _poll(done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _SESSION_END_S
    while not done() and time.monotonic() < deadline:
        time.sleep(_FIRST_LOOK_S / 4)


def _modified_at(path: str) -> float:
    try:
        return os.lstat(path).st_mtime
    except OSError:
        return 0.0


def _stamp(path: str, modified_before: float, skipped_s: float) -> None:
    """A file that was just changed gets the virtual time, or a new lock file would look stale. A step that
    failed, as a try at someone else's lock file does, has changed nothing."""
    modified = _modified_at(path)
    if modified != modified_before and abs(time.time() - modified) < min(skipped_s / 2, 1.0):
        with contextlib.suppress(OSError):
            os.utime(path, (modified + skipped_s,) * 2, follow_symlinks=False)
