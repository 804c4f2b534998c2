"""Builds the filter that decides which system calls the controller gets to see."""

import errno
import fcntl
import mmap
import os
import sys
from functools import cache
from typing import NamedTuple

from harness.errors import Inconclusive
from harness.gate.kernel import SECCOMP_NUMBERS
from harness.gate.system_calls import SYSTEM_CALLS
from harness.workers.channel import WORKER_FD

MEND = (
    "It needs Linux 5.19 or newer on x86-64 or aarch64, with libseccomp, and a sandbox that allows seccomp."
)


class Program(NamedTuple):
    code: bytes
    names: dict[int, str]  # by system call number


def unavailable(reason: object) -> Inconclusive:
    return Inconclusive(f"the system-call gate cannot run here ({reason}). {MEND}")


@cache
def program() -> Program:
    if sys.platform != "linux" or os.uname().machine not in SECCOMP_NUMBERS:
        raise unavailable(f"this is {sys.platform} on {os.uname().machine}")
    try:
        return _build()
    except (ImportError, RuntimeError, OSError) as error:
        raise unavailable(error) from None


def _build() -> Program:
    import pyseccomp
    from pyseccomp import EQ, MASKED_EQ, NE, Arg

    def is_int(position: int, value: int) -> Arg:
        return Arg(position, MASKED_EQ, 0xFFFFFFFF, value)  # the upper half of an int's register is junk

    lock_commands = [fcntl.F_GETLK, fcntl.F_SETLK, fcntl.F_SETLKW]
    lock_commands += [fcntl.F_OFD_GETLK, fcntl.F_OFD_SETLK, fcntl.F_OFD_SETLKW]
    only_when = {
        "fcntl": [is_int(1, command) for command in lock_commands],
        "lseek": [is_int(2, os.SEEK_END)],
        "mmap": [Arg(3, MASKED_EQ, mmap.MAP_SHARED | mmap.MAP_ANONYMOUS, mmap.MAP_SHARED)],
        **{name: [is_int(0, 0)] for name in ("select", "pselect6")},  # no descriptors: a sleep
        **{name: [Arg(1, EQ, 0)] for name in ("poll", "ppoll")},
        **{name: [Arg(0, NE, WORKER_FD)] for name in ("sendto", "sendmsg")},
    }
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    names = {}
    for name in SYSTEM_CALLS:
        number = pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name)
        if number >= 0:  # aarch64 has only the *at calls
            names[number] = name
            for conditions in [[condition] for condition in only_when.get(name, [])] or [[]]:
                rules.add_rule(pyseccomp.NOTIFY, number, *conditions)
    for name in ("io_uring_setup", "io_setup"):  # both would do I/O past the gate
        rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), name)
    with open(os.memfd_create("filter"), "w+b") as file:
        rules.export_bpf(file)
        file.seek(0)
        return Program(file.read(), names)
