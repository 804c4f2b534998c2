"""A fork server: it imports the target once, then forks one fresh worker after another.

Every process of a run comes from a different one. Forks of a single import would share a module-level
lock or id that real agents do not.
"""

import contextlib
import gc
import os
import signal
import sys
from functools import cache, partial
from typing import Any

import msgspec

from harness.errors import Inconclusive, UsageError
from harness.targets.adapter import describe, load_class
from harness.targets.spec import TargetSpec, Traits
from harness.workers import processes
from harness.workers.channel import Channel
from harness.workers.import_effects import watch_import
from harness.workers.libraries import import_all, is_targets_own
from harness.workers.shared_page import SharedPage
from harness.workers.worker import WorkerProcess


class ImportPlan(msgspec.Struct):
    spec: TargetSpec
    index: int
    page: str
    folder: str  # the workers' current folder
    temp_folder: str
    timeout_s: float
    # The first server finds out the rest, for the others.
    traits: Traits | None = None
    import_in_worker: bool = False
    command_description: Any = None
    preload: list[str] = []  # the libraries that the target imports


def serve(fd: int, plan: ImportPlan) -> None:
    _isolate(fd, plan)
    channel = Channel(fd)
    page = SharedPage(plan.page)
    page.clock.install()
    load = cache(partial(_load, plan))
    ours = set(sys.modules)
    cannot_fork = False  # the import has left something here that no fork may inherit
    try:
        if plan.traits is None:
            with watch_import(plan.spec.folder) as effects:
                plan.traits = load()[1]
            plan.import_in_worker = cannot_fork = effects.found
            plan.preload = [
                module for module in list(sys.modules) if module not in ours and not is_targets_own(module)
            ]
        elif not plan.import_in_worker:
            load()
        channel.send("loaded", msgspec.json.encode(plan))
    except (UsageError, Inconclusive) as error:
        channel.send(type(error).__name__, str(error))
        _stop()
    if cannot_fork:
        _stop()  # by itself: a signal could land on a thread that the import has started, and wake nobody

    def work(near: int, far: int) -> None:
        os.close(near)
        channel.close()
        WorkerProcess(far, plan.index, page, load).serve()

    gc.freeze()  # a collection in a worker would copy every page that it touches
    while True:
        near, far = Channel.pair()
        pid = processes.fork(partial(work, near, far))
        os.close(far)
        channel.send("born", pid, fd=near)
        os.close(near)
        request = channel.receive()
        exit_code = _end_worker(pid)
        if request[0] != "end":
            return
        channel.send("ended", exit_code)


def _isolate(fd: int, plan: ImportPlan) -> None:
    os.setsid()  # the terminal's Ctrl-C goes to the command alone
    gc.freeze()  # inherited objects must never close descriptors whose numbers are used again
    os.closerange(3, fd)
    os.closerange(fd + 1, os.sysconf("SC_OPEN_MAX"))
    os.set_inheritable(fd, False)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    os.close(nowhere)
    os.chdir(plan.folder)
    os.environ["TMPDIR"] = plan.temp_folder
    if tempfile := sys.modules.get("tempfile"):
        tempfile.tempdir = None  # type: ignore[attr-defined]
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]  # libpq would lay these over the private server's URL
    sys.argv[1:] = []
    processes.adopt_orphans(_stop)


def _load(plan: ImportPlan) -> tuple[Any, Traits]:
    if plan.spec.command:
        from harness.targets.command import command_class, describe_command

        argv = list(plan.spec.command)
        plan.command_description = plan.command_description or describe_command(argv, plan.timeout_s)
        target = command_class(argv, plan.command_description)
    else:
        target = load_class(plan.spec)
    traits = plan.traits or describe(target, plan.spec.label)
    if "budget.stores" in sys.modules:  # the reference ledger would import its store anew in every worker
        import_all([f"budget.stores.{'sqlite' if traits.store == 'directory' else traits.store}"])
    return target, traits


def _end_worker(pid: int) -> int:
    """Kill the worker and all that it started. Its id stays ours until it is reaped here."""
    os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-pid, 0)
    if processes.has_children():
        processes.kill_descendants()
    return exit_code


def _stop() -> None:
    processes.kill_descendants()
    os._exit(0)


if __name__ == "__main__":
    serve(int(sys.argv[1]), msgspec.json.decode(sys.argv[2], type=ImportPlan))
