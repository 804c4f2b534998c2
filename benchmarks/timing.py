"""Times whole commands, from starting the process to its exit, and refuses a run that went wrong."""

import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Timer
from typing import NamedTuple

import msgspec

from harness.results import Report

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "benchmarks" / "peers"
HARNESS = Path(sys.executable).with_name("budget-harness")
TIMEOUT_S = 900
ENVIRONMENT = {**os.environ, "TMPDIR": "/dev/shm"}  # where the harness keeps its stores, so the peers do too


class WrongResult(Exception):
    """A command did not do the job that it was timed for, so its time means nothing."""


class Timed(NamedTuple):
    seconds: float
    lines: list[tuple[float, str]]  # each with the seconds after which it appeared

    @property
    def output(self) -> str:
        return "".join(line for _, line in self.lines)

    def seconds_until(self, text: str) -> float:
        require(text in self.output, f"`{text}` was never printed:\n{self.output}")
        return next(seconds for seconds, line in self.lines if text in line)


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise WrongResult(otherwise)


class Stopwatch(NamedTuple):
    folder: Path  # commands run here, away from any project's settings
    repeats: int | None  # None: each figure's own default

    def run(self, *command: str | Path, status: int = 0) -> Timed:
        start = time.perf_counter()
        with (
            subprocess.Popen(
                command,
                cwd=self.folder,
                env=ENVIRONMENT,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            ) as process,
            ThreadPoolExecutor(1) as reader,
        ):
            lines = reader.submit(
                list, ((time.perf_counter() - start, line) for line in process.stdout or ())
            )
            deadline = Timer(TIMEOUT_S, process.terminate)  # wait(timeout) polls, which would blur the time
            deadline.start()
            try:
                process.wait()
            finally:
                deadline.cancel()
            timed = Timed(time.perf_counter() - start, lines.result())
        what = shlex.join(map(str, command))
        require(process.returncode == status, f"{what} exited {process.returncode}:\n{timed.output}")
        return timed

    def verify(self, *arguments: str | Path, status: int = 0) -> tuple[Timed, Report]:
        timed = self.run(HARNESS, "verify", *arguments, "--json", "report.json", status=status)
        return timed, msgspec.json.decode((self.folder / "report.json").read_bytes(), type=Report)

    def medians(self, *sides: Callable[[], float], repeats: int = 9) -> list[float]:
        """The sides take turns, so that a slow spell of the machine hits them all."""
        rounds = [[side() for side in sides] for _ in range(self.repeats or repeats)]
        return [statistics.median(figures) for figures in zip(*rounds, strict=True)]

    def command_s(self, *arguments: str | Path, status: int = 0, repeats: int = 5) -> float:
        """The median time of one `budget-harness` command."""
        return self.medians(lambda: self.run(HARNESS, *arguments, status=status).seconds, repeats=repeats)[0]
