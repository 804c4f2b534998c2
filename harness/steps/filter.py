"""Builds the system-call filters. The full one shows every call that is not known to be harmless."""

import errno
import os
import sys
import tempfile
from functools import cache
from typing import Literal

from harness.steps import harmless
from harness.workers import processes, seccomp

# "sleeps" is far cheaper, and enough for a worker whose calls are neither raced nor failed.
Scope = Literal["all", "sleeps"]
MEND = (
    "It needs Linux 5.19 or newer on x86-64 or aarch64, with libseccomp, and a sandbox that allows seccomp."
)
_SLEEPS = ("nanosleep", "clock_nanosleep")
_COUNT_OF_DESCRIPTORS = {"select": 0, "pselect6": 0, "poll": 1, "ppoll": 1}  # with none, these sleep too
_BINARY_TREE = 2


@cache
def why_unavailable() -> str:
    """Empty if this machine can filter."""
    if sys.platform != "linux" or os.uname().machine not in seccomp.NUMBERS:
        return f"this is {sys.platform} on {os.uname().machine}"
    try:
        code = program("sleeps")
    except (ImportError, RuntimeError, OSError) as error:
        return str(error)

    def try_it() -> None:
        try:
            seccomp.install(code)
        except OSError as error:
            os._exit(error.errno or errno.EINVAL)

    status = os.waitstatus_to_exitcode(os.waitpid(processes.fork(try_it), 0)[1])
    return "" if status == 0 else os.strerror(status if status > 0 else errno.EPERM)


@cache
def program(scope: Scope) -> bytes:
    import pyseccomp
    from pyseccomp import ALLOW, EQ, MASKED_EQ, NE, NOTIFY, Arg

    rules = pyseccomp.SyscallFilter(NOTIFY if scope == "all" else ALLOW)

    def add(verdict: int, name: str, *conditions: Arg) -> None:
        if (number := pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name)) >= 0:  # aarch64 lacks some
            rules.add_rule(verdict, number, *conditions)

    for name in ("io_uring_setup", "io_setup"):  # both would do I/O past the filter
        add(pyseccomp.ERRNO(errno.ENOSYS), name)
    for name, position in _COUNT_OF_DESCRIPTORS.items():
        add(ALLOW, name, Arg(position, NE, 0)) if scope == "all" else add(NOTIFY, name, Arg(position, EQ, 0))
    if scope == "all":
        rules.set_attr(pyseccomp.Attr.CTL_OPTIMIZE, _BINARY_TREE)
        for name in harmless.CALLS:
            add(ALLOW, name)
        for name, cases in harmless.CALLS_WHEN.items():
            for position, mask, value in cases:
                add(ALLOW, name, Arg(position, MASKED_EQ, mask, value))
    else:
        for name in _SLEEPS:
            add(NOTIFY, name)
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()


@cache
def call_name(number: int) -> str:
    import pyseccomp

    try:
        return str(pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, number).decode())
    except ValueError:  # newer than libseccomp
        return f"number {number}"
