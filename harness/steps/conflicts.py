"""Which steps do not commute: their order can change what one of them finds or leaves."""

import os

from harness.steps.step import CHANGES_DATA, CHANGES_NAMES, ON_LOCKS, ON_SERVER, Step


def conflict(step: Step, other: Step) -> bool:
    if step.kind == "sleep" or other.kind == "sleep":
        return False
    if step.kind in ON_SERVER or other.kind in ON_SERVER:
        return step.kind in ("send", "resume") and other.kind in ("send", "resume")
    if step.kind in CHANGES_NAMES or other.kind in CHANGES_NAMES:
        return _is_renamed_under(step, other) or _is_renamed_under(other, step)
    if step.inode != other.inode or step.end <= other.start or other.end <= step.start:
        return False
    if step.kind in ON_LOCKS and other.kind in ON_LOCKS:
        closes = (step.kind == "close") != (other.kind == "close")
        return closes or step.exclusive or step.lowers or other.exclusive or other.lowers
    kinds = {step.kind, other.kind}
    return "chmod" in kinds or (bool(kinds & CHANGES_DATA) and not kinds & {*ON_LOCKS, "sync", "open"})


def may_conflict(step: Step, other: Step) -> bool:
    """Also where the steps do not show it: a lock's result is not seen, so any lock step may lower one,
    and a write may append, or fill the gap before it."""
    kinds = {step.kind, other.kind}
    overlaps = step.start < other.end and other.start < step.end
    is_unsure = (overlaps and kinds <= {"lock", "unlock"}) or kinds in ({"write"}, {"read", "write"})
    return (is_unsure and step.inode == other.inode) or conflict(step, other)


def _is_renamed_under(step: Step, naming: Step) -> bool:
    """Whether a change of names can alter what the step finds."""
    if naming.kind not in CHANGES_NAMES:
        return False
    if not naming.files_named:  # it may move or remove a folder or a link that the path leads through
        return step.fd < 0 or step.kind in ("stat", "list")
    if step.kind == "list" or (step.kind == "stat" and 0 != step.inode == naming.inode):
        return True
    if step.kind == "stat" and step.path in map(os.path.dirname, naming.files_named):
        return True
    # A create that finds the file there after all empties it, if it was asked to.
    if naming.kind == "create" and step.path in naming.files_named and step.kind not in (*ON_LOCKS, "sync"):
        return True
    # By last part alone, since two paths to one folder need not be equal.
    names = set(map(os.path.basename, naming.files_named))
    return step.fd < 0 and not names.isdisjoint(map(os.path.basename, (step.path, *step.files_named)))
