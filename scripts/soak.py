"""Run `budget-harness check` many times with every core busy. Each run must pass and write the same bytes."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HARNESS = Path(sys.executable).with_name("budget-harness")
RUN_TIMEOUT_S = 120


def spin(parent_pid: int) -> None:
    while os.getppid() == parent_pid:  # so that it ends even if the soak is killed
        pass


@contextmanager
def busy_cores(count: int) -> Iterator[None]:
    spawn = multiprocessing.get_context("spawn")
    spinners = [spawn.Process(target=spin, args=(os.getpid(),), daemon=True) for _ in range(count)]
    for spinner in spinners:
        spinner.start()
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.join()


class BadRun(Exception):
    pass


def output_of_one_run() -> bytes:
    with tempfile.TemporaryDirectory(prefix="budget-soak-") as folder:
        output = Path(folder, "seen.json")
        command = [str(HARNESS), "check", "--output", str(output)]
        try:
            run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=RUN_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise BadRun(f"it had not ended after {RUN_TIMEOUT_S} s") from None
        if run.returncode:
            raise BadRun(f"it exited {run.returncode}\n{run.stdout}{run.stderr}")
        return output.read_bytes()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, metavar="N", help="default: 200")
    runs = parser.parse_args().runs
    if runs < 1:
        parser.error("--runs must be at least 1")
    cores = os.cpu_count() or 1
    first = None
    good = 0
    with busy_cores(cores):
        for number in range(1, runs + 1):
            try:
                seen = output_of_one_run()
                first = seen if first is None else first
                if seen != first:
                    raise BadRun(f"it wrote\n{seen.decode()}\nwhere the first wrote\n{first.decode()}")
                good += 1
            except BadRun as error:
                print(f"FAIL run {number}: {error}", flush=True)
    print(f"{good} of {runs} runs passed with the same output, with {cores} cores kept busy.")
    return 0 if good == runs else 1


if __name__ == "__main__":
    sys.exit(main())
