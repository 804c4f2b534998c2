"""The source of steps on files, and of sleeps: one worker's system calls."""

import contextlib
import errno
import os
import struct
import time

from harness.errors import Unmodelled
from harness.scenario.format import FaultKind
from harness.steps import probes
from harness.steps.decoding import Decoder, Layout
from harness.steps.effects import Effects, refuse
from harness.steps.filter import call_name
from harness.steps.step import CHANGES_DATA, Inbox, Step
from harness.steps.system_calls import ALWAYS, ON_FILES, SPAWNING_CALLS, SYNCING_CALLS
from harness.workers.clock import Clock
from harness.workers.seccomp import Listener, Notice

_SETS_FILE_TIME = CHANGES_DATA | {"create", "mkdir", "link"}


class FileSource:
    def __init__(
        self, fd: int, inbox: Inbox, layout: Layout, effects: Effects, clock: Clock, *, reads_all: bool
    ) -> None:
        """With `reads_all` it also looks for unmodelled effects in the calls that it lets through."""
        self._listener = Listener(fd)
        self._inbox, self._clock, self._reads_all = inbox, clock, reads_all
        self._decoder = Decoder(self, inbox.pid, layout, effects)
        self._modified_before: float | None = None  # the file's time, if the step under way may set that

    def receive(self) -> None:
        notice, inbox = self._listener.receive(), self._inbox
        if notice is None:
            return
        name = call_name(notice.number)
        inbox.threads.add(notice.thread)
        inbox.may_have_threads |= name in SPAWNING_CALLS
        is_read = inbox.is_holding or self._reads_all or name not in ON_FILES
        step = self._decode(notice) if is_read else None
        if not inbox.is_holding:
            self._decoder.forget_descriptors()
        # The sleep of a thread that has done nothing for the call is a timer, not a wait for another worker.
        elif step and (step.kind != "sleep" or step.thread in inbox.active_threads):
            inbox.active_threads.add(step.thread)
            inbox.steps.append(step)
            return
        self._let_through(notice)

    def refresh(self, step: Step) -> Step:
        """A path may now lead to another file."""
        return (self._decode(step.ticket) or step) if step.path and step.fd < 0 else step

    def is_blocked(self, step: Step) -> bool:
        return bool(step.blocking) and probes.would_block(step, self._inbox.pid)

    def release(self, step: Step, *, skip_sleep: bool = False) -> None:
        needs_stamp = self._clock.skipped_s and step.kind in _SETS_FILE_TIME
        self._modified_before = _modified_at(step.path) if needs_stamp else None
        if skip_sleep and step.kind == "sleep":
            self._clock.skipped_s += step.seconds
            self._listener.pretend(step.ticket)
        else:
            self._let_through(step.ticket)

    def finish(self, step: Step) -> None:
        if self._modified_before is not None:
            stamp(step.path, self._modified_before, self._clock.skipped_s)

    def fail(self, step: Step, fault: FaultKind) -> None:
        self._listener.fail(step.ticket, errno.ENOSPC if fault == "disk_full" else errno.EIO)

    def _let_through(self, notice: Notice) -> None:
        if call_name(notice.number) in (*SYNCING_CALLS, "sync", "syncfs"):
            self._listener.pretend(notice)  # only the disk model cuts the power
        else:
            self._listener.allow(notice)

    def _decode(self, notice: Notice) -> Step | None:
        name = call_name(notice.number)
        decode = ON_FILES.get(name) or ALWAYS.get(name) or refuse(f"makes the system call {name}")
        try:
            return decode(self._decoder, notice, *notice.arguments)
        except (PermissionError, OverflowError) as error:
            raise Unmodelled(f"a worker's system calls cannot be read ({error}).") from None
        except (OSError, struct.error):
            return None  # a bad descriptor or address, which the call will report, or a caller that died


def stamp(path: str, modified_before: float, skipped_s: float) -> None:
    """A file that was just changed gets the virtual time, or a new lock file would look stale. A step that
    failed, as a try at someone else's lock file does, has changed nothing."""
    modified = _modified_at(path)
    if modified != modified_before and abs(time.time() - modified) < min(skipped_s / 2, 1.0):
        with contextlib.suppress(OSError):
            os.utime(path, (modified + skipped_s,) * 2, follow_symlinks=False)


def _modified_at(path: str) -> float:
    try:
        return os.lstat(path).st_mtime
    except OSError:
        return 0.0
