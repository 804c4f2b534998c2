"""Makes a storage step fail the way a full disk, a bad sector or a broken connection would."""

import errno

from harness.gate import sockets
from harness.gate.access import ON_SERVER, Access
from harness.gate.kernel import Listener
from harness.scenario.format import FaultKind

_NEEDS_SPACE = frozenset({"create", "write", "sync", "mkdir", "link", "rename"})
_CAN_FAIL: dict[FaultKind, frozenset[str]] = {
    "disk_full": _NEEDS_SPACE,
    "io_error": _NEEDS_SPACE | {"open", "read", "list", "truncate", "unlink", "rmdir"},
    "lost_request": frozenset({"send"}),
    "lost_reply": frozenset({"send"}),
    "store_down": ON_SERVER,
}
DISK_FAULTS: tuple[FaultKind, ...] = ("disk_full", "io_error")
SERVER_FAULTS: tuple[FaultKind, ...] = ("lost_request", "lost_reply", "store_down")
# How many steps of the call fail. Even the lasting faults end, so that a target may wait them out.
FAILURES: dict[FaultKind, int] = {"disk_full": 200, "store_down": 200}


def can_fail(kind: FaultKind, access: Access) -> bool:
    return access.action in _CAN_FAIL.get(kind, ())


def fail(kind: FaultKind, access: Access, listener: Listener) -> None:
    notice = access.notice
    if access.action == "send":
        sockets.cut(notice.thread, access.fd, access.request if kind == "lost_reply" else b"")
        listener.pretend(notice, len(access.request))
    elif access.action == "connect":
        listener.fail(notice, errno.ECONNREFUSED)
    else:
        listener.fail(notice, errno.ENOSPC if kind == "disk_full" else errno.EIO)
