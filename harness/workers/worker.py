"""A worker process: it holds one handle on the target, and makes the calls of one run that it is sent."""

import os
import signal
import sys
from collections.abc import Callable
from typing import Any

from harness.errors import UsageError
from harness.targets.answers import plain_answer, plain_error
from harness.targets.spec import Traits
from harness.workers import seccomp
from harness.workers.channel import WORKER_FD, Channel
from harness.workers.processes import STOP_SIGNALS
from harness.workers.shared_page import SharedPage

CRASH_EXIT_CODE = 73


class WorkerProcess:
    def __init__(self, fd: int, index: int, page: SharedPage, load: Callable[[], tuple[Any, Traits]]) -> None:
        os.setpgid(0, 0)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        os.dup2(fd, WORKER_FD, inheritable=False)
        os.close(fd)
        self.channel = Channel(WORKER_FD)
        # The channel's end is how the job sees this process die, so no child may keep it open.
        os.register_at_fork(after_in_child=self.channel.close)
        self.index, self.page, self.load = index, page, load
        self.handle: Any = None
        self.crash_at = self.hold_at = None

    def serve(self) -> None:
        while True:
            match self.channel.receive():
                case ("start", folder, program, traced_folder):
                    self._start(folder, program, traced_folder)
                case ("call", name, arguments, crash_at, hold_at, at_barrier):
                    self.crash_at, self.hold_at = crash_at, hold_at
                    if at_barrier:
                        self.channel.send("waiting", None)
                        self.page.pass_barrier()
                    self.channel.send(*self._call(name, arguments))
                case _:
                    return

    def _start(self, folder: str, program: bytes | None, traced_folder: str | None) -> None:
        os.chdir(folder)  # anew, since an earlier run may have removed it
        if traced_folder is not None:
            from harness.workers.lines import publish_lines  # `threading` makes every fork slower

            self.page.write_line(self.index, "")
            publish_lines(lambda line: self.page.write_line(self.index, line), traced_folder)
        if program:
            listener = seccomp.install(program)
            self.channel.send("filtered", fd=listener)
            os.close(listener)  # or a held call would hang for good if the job died

    def _call(self, name: str, arguments: tuple[Any, ...]) -> tuple[str, object]:
        try:
            target, traits = self.load()
            if self.handle is None and (random := sys.modules.get("random")):
                random.seed(self.index)  # the same in every replay, and different in every process of a run
            if name == "create":
                target.create(*arguments)
            elif name == "open":
                hook = {"commit_hook": self._at_point} if traits.commit_hook else {}
                self.handle = target(*arguments, **hook)
            else:
                return "returned", plain_answer(traits.kind, name, getattr(self.handle, name)(*arguments))
            return "returned", None
        except UsageError as error:
            return "broken", str(error)
        except BaseException as error:
            return "raised", plain_error(error)

    def _at_point(self, point: str, seen: int | None = None) -> None:
        if point == self.crash_at:
            self.channel.send("reached", point)
            os._exit(CRASH_EXIT_CODE)
        if point == self.hold_at:
            self.channel.send("waiting", seen)
            self.channel.receive()
