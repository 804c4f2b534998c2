"""Which preemptions lead nowhere new.

To preempt a worker before a step or after it is all one, if that step commutes with everything that the
others then do before the worker goes on.
"""

from itertools import pairwise

from harness.gate.access import CHANGES_DATA, CHANGES_NAMES, ON_LOCKS, ON_SERVER, Access
from harness.running.record import Decision, Run

_TOUCHES_ALL = CHANGES_NAMES | ON_SERVER


def commuting_steps(run: Run, preemption: Decision) -> int:
    """How many of the preempted worker's next steps could as well have come before the preemption."""
    if run.diverged or run.blind_spots.reads_unseen:
        return 0
    events = run.events[preemption.event :]
    resumed = next((n for n, event in enumerate(events) if event.worker == preemption.current), len(events))
    others = [event.access for event in events[:resumed] if event.access]
    own = events[resumed:]
    for count, (event, following) in enumerate(pairwise(own)):
        # A step that ends the call, or that another worker follows, changes who overlaps whom.
        if not (event.what == following.what == "step" and event.worker == following.worker):
            return count
        assert event.access and following.access
        if event.access.action == "sleep" or any(
            _conflict(event.access, following.access, x) for x in others
        ):
            return count
    return 0


def _conflict(step: Access, following: Access, other: Access) -> bool:
    if step.action in _TOUCHES_ALL or other.action in _TOUCHES_ALL:
        return True
    # SQLite publishes a commit in shared memory after its last step on the log, and reads that under a lock.
    if _is_on_log(step) and not _is_on_log(following) and other.name.endswith("-shm"):
        return True
    if _is_on_log(other) and step.name.endswith("-shm"):
        return True
    if step.inode != other.inode or step.end <= other.start or other.end <= step.start:
        return False
    if step.action in ON_LOCKS and other.action in ON_LOCKS:
        closes = (step.action == "close") != (other.action == "close")
        return closes or step.exclusive or step.lowers or other.exclusive or other.lowers
    actions = {step.action, other.action}
    return bool(actions & CHANGES_DATA) and not actions & {*ON_LOCKS, "sync"}


def _is_on_log(access: Access) -> bool:
    return access.name.endswith("-wal") and access.action in ("write", "sync", "truncate")
