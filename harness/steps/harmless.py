"""What is known not to carry state from one worker to another. Anything else is a step, or is refused."""

import fcntl
import mmap
import os
import re

from harness.workers.channel import WORKER_FD

CALLS = """
    brk mprotect munmap mremap madvise mincore mlock mlock2 munlock mlockall munlockall msync membarrier
    mbind get_mempolicy set_mempolicy memfd_create pkey_alloc pkey_free pkey_mprotect
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait rt_sigsuspend sigaltstack pause
    signalfd signalfd4 tkill tgkill pidfd_open restart_syscall
    futex futex_waitv set_robust_list get_robust_list set_tid_address rseq exit wait4 waitid
    sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam sched_getscheduler
    sched_setscheduler sched_get_priority_max sched_get_priority_min sched_getattr sched_setattr getcpu
    getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups getpgrp getpgid getsid
    setsid setpgid capget prctl arch_prctl personality seccomp umask uname sysinfo getrandom
    getrlimit setrlimit prlimit64 getrusage times getpriority setpriority ioprio_get ioprio_set
    clock_gettime clock_getres gettimeofday time getitimer timer_create timer_gettime timer_getoverrun
    timer_delete timerfd_create timerfd_settime timerfd_gettime
    getcwd chdir fchdir dup pipe pipe2 eventfd eventfd2 statfs fstatfs fadvise64 readahead sync_file_range
    listxattr llistxattr flistxattr
    epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    socket socketpair getsockname getpeername getsockopt setsockopt shutdown listen sendto sendmsg sendmmsg
""".split()  # noqa: SIM905  (as a list it would take a hundred lines)

_INT = 0xFFFFFFFF  # the upper half of an int's register is junk
_F_SETPIPE_SZ, _F_GETPIPE_SZ, _F_DUPFD_CLOEXEC = 1031, 1032, 1030
_ON_DESCRIPTOR = (fcntl.F_DUPFD, fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL, _F_DUPFD_CLOEXEC)
# Calls that are harmless if an argument, under a mask, has a value: (position, mask, value).
CALLS_WHEN: dict[str, list[tuple[int, int, int]]] = {
    "fcntl": [(1, _INT, command) for command in (*_ON_DESCRIPTOR, _F_SETPIPE_SZ, _F_GETPIPE_SZ)],
    "lseek": [(2, _INT, os.SEEK_SET), (2, _INT, os.SEEK_CUR)],
    "mmap": [(3, mmap.MAP_ANONYMOUS, mmap.MAP_ANONYMOUS)],
    "ioctl": [(1, 0xFF00, 0x5400), (1, 0xFF00, 0x8900)],  # terminals and descriptors; network interfaces
    "recvfrom": [(0, _INT, WORKER_FD)],
    "recvmsg": [(0, _INT, WORKER_FD)],
}

# The kernel's own files, code, a JVM's performance counters, and the name service's cache.
PATHS = re.compile(
    r"^/proc/(?!\d+/(fd/|mem$))|^/sys/|^/dev/(null|zero|tty|u?random|pts/.*|std(in|out|err))$"
    r"|\.(py|pyc|so|jar)$|/__pycache__(/|$)|/hsperfdata_|/nscd/"
)
ATTRIBUTES = (b"security.", b"system.")  # access labels, which copying a file carries along
