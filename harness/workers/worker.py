"""A worker process: it holds one handle on the target and makes the calls that it is sent."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

from harness.errors import UsageError
from harness.targets.answers import plain_answer, plain_error
from harness.targets.spec import Traits
from harness.workers.board import Board
from harness.workers.channel import WORKER_FD, Channel
from harness.workers.family import STOP_SIGNALS, holdings
from harness.workers.leftovers import Leftovers

CRASH_EXIT_CODE = 73


class WorkerProcess:
    def __init__(
        self,
        fd: int,
        slot: int,
        board: Board,
        load: Callable[[], tuple[Any, Traits]],
        leftovers: Leftovers | None,
    ) -> None:
        os.setpgid(0, 0)
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        os.dup2(fd, WORKER_FD, inheritable=False)
        os.close(fd)
        self.channel = Channel(WORKER_FD)
        # The channel's end is how the controller sees this process die, so no child may keep it open.
        os.register_at_fork(after_in_child=self.channel.close)
        self.slot, self.board, self.load, self.leftovers = slot, board, load, leftovers
        self._seed()
        if leftovers:
            leftovers.note_holdings()
        self.handle: Any = None
        self.crash_at = self.hold_at = None

    def serve(self) -> None:
        while True:
            match self.channel.receive():
                case ("call", name, arguments, crash_at, hold_at, at_barrier):
                    self.crash_at, self.hold_at = crash_at, hold_at
                    if at_barrier:
                        self.channel.send("waiting", None)
                        self.board.pass_barrier()
                    self.channel.send(*self._call(name, arguments))
                case ("gate", program):
                    self._install_gate(program)
                case ("lines", folder):
                    from harness.workers.lines import publish_lines

                    publish_lines(lambda line: self.board.write_note(self.slot, line), folder)
                case ("reset",):
                    self.handle = None
                    gc.collect()
                    self._seed()
                    self.channel.send("reset", self.leftovers is not None and not self.leftovers.exist())
                case _:
                    return

    def _seed(self) -> None:
        if random := sys.modules.get("random"):
            random.seed(self.slot)  # the same in every replay, and different in every process of a run

    def _call(self, name: str, arguments: tuple[Any, ...]) -> tuple[str, object]:
        try:
            target, traits = self.load()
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

    def _install_gate(self, program: bytes) -> None:
        from harness.gate.kernel import install

        threads, _, has_children = holdings()
        if has_children:
            self.channel.send("has_children", None)
            return
        try:
            listener = install(program)
        except OSError as error:
            self.channel.send("no_gate", error.strerror)
        else:
            self.channel.send("gated", threads, fd=listener)
            os.close(listener)  # or a held call would hang for good if the controller died
