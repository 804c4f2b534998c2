"""Which preemptions lead nowhere new.

To preempt a worker before a step or after it is all one, if that step commutes with everything that the
others then do before the worker goes on.
"""

import os
from itertools import pairwise

from harness.gate.access import CHANGES_DATA, CHANGES_NAMES, ON_LOCKS, ON_SERVER, Access
from harness.running.record import Decision, Run


def commuting_steps(run: Run, preemption: Decision) -> int:
    """How many of the preempted worker's next steps could as well have come before the preemption."""
    if run.diverged or run.blind_spots.reads_unseen:
        return 0
    events = run.events[preemption.event :]
    resumed = next((n for n, event in enumerate(events) if event.worker == preemption.current), len(events))
    others = [event.access for event in events[:resumed] if event.access]
    is_sqlite = _is_sqlite(run)
    for count, (event, following) in enumerate(pairwise(events[resumed:])):
        # A step that ends the call, or that another worker follows, changes who overlaps whom.
        if not (event.what == following.what == "step" and event.worker == following.worker):
            return count
        assert event.access and following.access
        publishes = _is_on_log(event.access) and not _is_on_log(following.access)
        if any(_conflict(event.access, other, publishes=publishes, is_sqlite=is_sqlite) for other in others):
            return count
    return 0


def unaffected_steps(run: Run, index: int) -> int:
    """After the preemption at that decision: how many events pass before the newcomer meets the preempted
    worker's last step. Switching back that soon gives what preempting one step earlier gave."""
    if index == 0 or run.diverged or run.blind_spots.reads_unseen:
        return 0
    earlier, preemption = run.decisions[index - 1], run.decisions[index]
    if earlier.event != preemption.event - 1 or preemption.chosen not in earlier.options:
        return 0
    last = run.events[earlier.event]
    if last.what not in ("begin", "step") or (last.access and not earlier.current):
        return 0
    is_sqlite = _is_sqlite(run)
    for count, event in enumerate(run.events[preemption.event :]):
        if event.worker != preemption.chosen or event.what not in ("begin", "step"):
            return count
        if (
            last.access
            and event.access
            and _conflict(last.access, event.access, publishes=_is_on_log(last.access), is_sqlite=is_sqlite)
        ):
            return count
    return 0


def _conflict(step: Access, other: Access, *, publishes: bool, is_sqlite: bool) -> bool:
    if "sleep" in (step.action, other.action):
        return False
    if step.action in ON_SERVER or other.action in ON_SERVER:
        return True
    # SQLite publishes a commit in shared memory after its last step on the log, and reads that under a lock.
    if (publishes and other.name.endswith("-shm")) or (_is_on_log(other) and step.name.endswith("-shm")):
        return True
    if step.action in CHANGES_NAMES or other.action in CHANGES_NAMES:
        return _is_renamed_under(step, other) or _is_renamed_under(other, step)
    if step.inode != other.inode or step.end <= other.start or other.end <= step.start:
        return False
    if step.action in ON_LOCKS and other.action in ON_LOCKS:
        closes = (step.action == "close") != (other.action == "close")
        return closes or step.exclusive or step.lowers or other.exclusive or other.lowers
    actions = {step.action, other.action}
    if is_sqlite and _commute_in_sqlite(step, other):
        return False
    return bool(actions & CHANGES_DATA) and not actions & {*ON_LOCKS, "sync"}


def _commute_in_sqlite(step: Access, other: Access) -> bool:
    """SQLite writes to its index file only to make room. Outside its locks, all that it asks of a log's size
    is whether the log is empty."""
    actions = {step.action, other.action}
    if step.name.endswith("-shm"):
        return "truncate" not in actions
    is_log = step.name.endswith(("-wal", "-journal"))
    return is_log and actions == {"stat", "write"} and max(step.start, other.start) > 0


def _is_sqlite(run: Run) -> bool:
    """Known by the bytes that it locks."""
    locks = (event.access for event in run.events if event.access and event.access.action == "lock")
    return any(lock.start == (120 if lock.name.endswith("-shm") else 2**30) for lock in locks)


def _is_renamed_under(step: Access, naming: Access) -> bool:
    """Whether a change of names can alter what the step finds."""
    if naming.action not in CHANGES_NAMES:
        return False
    if not naming.files_named:  # it may move or remove a folder or a link that the path leads through
        return step.fd < 0 or step.action in ("stat", "list")
    if step.action == "list" or (step.action == "stat" and 0 != step.inode == naming.inode):
        return True
    if step.action == "stat" and step.path in map(os.path.dirname, naming.files_named):
        return True
    # By last part alone, since two paths to one folder need not be equal.
    names = set(map(os.path.basename, naming.files_named))
    return step.fd < 0 and not names.isdisjoint(map(os.path.basename, (step.path, *step.files_named)))


def _is_on_log(access: Access) -> bool:
    return access.name.endswith("-wal") and access.action in ("write", "sync", "truncate")
