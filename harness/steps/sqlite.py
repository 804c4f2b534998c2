"""Tells SQLite's own steps from the target's, by the bytes that it locks. See sqlite.org/lockingv3.html
and walformat.html."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from harness.steps.conflicts import may_conflict
from harness.steps.step import CHANGES_DATA, ONLY_LOOKS, Step

_PENDING, _RESERVED = 2**30, 2**30 + 1  # in the database, followed by the shared range
_WRITER, _RECOVERY, _READERS = 120, 121, range(123, 128)  # in the index of a write-ahead log
_SIDE_FILE = re.compile(r"-(wal|shm|journal)$")


class SqliteFiles:
    """The databases that some steps use. Unless SQLite `is_trusted`, a switch may come at any step."""

    def __init__(self, steps: Sequence[Step], *, is_trusted: bool) -> None:
        self._is_trusted = is_trusted
        locked = {_database(step.path) for step in steps if _is_sqlites_lock(step)}
        self._files = {path + side for path in locked for side in ("", "-wal", "-shm", "-journal")}
        self._folders = {os.path.dirname(path) for path in locked}
        self._folders -= {step.path for step in steps if step.kind == "lock"}
        on_files = [step for step in steps if step.path in self._files]
        self.foreign = [step for step in on_files if _uses_bytes(step) and not step.flags & os.O_NOFOLLOW]
        self.loses_its_locks = any(map(self._moves_file, steps)) or _drops_locks(on_files)
        self._under_write_lock = _under_write_lock(on_files)
        # Others get BUSY while it rebuilds the index, and still see the old state as it begins to commit.
        self._edges = {
            step for last, step in pairwise(on_files) if last.exclusive and last.start == _RECOVERY
        }
        self._edges.update(_first_log_writes(on_files))

    def is_switch_point(self, step: Step) -> bool:
        """False within a transaction, between its begin, its write lock and its commit."""
        if not self._is_trusted or step in self._edges:
            return True
        if step.path in self._folders:  # it opens that only to sync it
            return step.kind not in ("open", "sync", "close")
        if not self._is_own(step):  # nobody else can change the file under a look at it
            return not (step.kind == "stat" and step in self._under_write_lock)
        if step.repeats:  # a switch in the second round of its wait gives what one in the first does
            return False
        if step.kind not in ("lock", "unlock"):
            return step.kind == "unlink" and step not in self._under_write_lock  # the target's own tidying up
        if step.path.endswith("-shm"):
            begins = step.kind == "lock" and step.start in _READERS and not step.exclusive
            return step.start == _WRITER or (begins and step not in self._under_write_lock)
        # It begins with the pending byte, climbs by exclusive locks, and ends by giving up all.
        return step.start == 0 if step.kind == "unlock" else step.exclusive or step.start == _PENDING

    def conflict(self, step: Step, other: Step) -> bool:
        """Beside its steps SQLite uses shared memory, so any change to a database conflicts with any use."""
        is_hidden = self._may_use_index(step) and self._may_use_index(other)
        if is_hidden and _database(step.path) == _database(other.path):
            return not (_only_reads(step) and _only_reads(other))
        return may_conflict(step, other)

    def _may_use_index(self, step: Step) -> bool:
        return self._is_own(step) or (step.path.endswith("-shm") and _uses_bytes(step))

    def _is_own(self, step: Step) -> bool:
        """Targets look at the database's name too, and any close of that file drops their locks."""
        if step.path not in self._files:
            return False
        if step.fd < 0 or step.kind == "close":
            return bool(_SIDE_FILE.search(step.path))
        return bool(step.flags & os.O_NOFOLLOW)

    def _moves_file(self, step: Step) -> bool:
        moves = step.kind in ("rename", "link") or (
            step.kind == "unlink" and not _SIDE_FILE.search(step.path)
        )
        return moves and not self._files.isdisjoint((step.path, *step.files_named))


def meets(step: Step, foreign: Step) -> bool:
    """Whether one of SQLite's steps is on bytes that something else uses, without SQLite's locks."""
    if step.path != foreign.path or not _uses_bytes(step) or (step.kind == "read" and _only_adds(foreign)):
        return False
    makes_room = step.path.endswith("-shm")  # all that it writes there with a system call
    return not makes_room and step.start < foreign.end and foreign.start < step.end


def _uses_bytes(step: Step) -> bool:
    return step.kind == "read" or step.kind in CHANGES_DATA


def _only_adds(step: Step) -> bool:
    """So it changes no byte that another could read."""
    return step.kind == "read" or (step.kind == "write" and bool(step.flags & os.O_APPEND))


def _is_sqlites_lock(step: Step) -> bool:
    """SQLite opens all its files with O_NOFOLLOW."""
    if step.kind != "lock" or not step.flags & os.O_NOFOLLOW:
        return False
    return step.start in (_WRITER, *_READERS) if step.path.endswith("-shm") else step.start == _PENDING


def _drops_locks(steps: list[Step]) -> bool:
    """Whether the target closes one of the files, and SQLite goes on as if it still held its locks."""
    closed: set[object] = set()
    for step in steps:
        holder = (step.source, _database(step.path))
        if step.kind == "close" and not step.flags & os.O_NOFOLLOW:
            closed.add(holder)
        elif step.kind in ("lock", "unlock") and step.flags & os.O_NOFOLLOW and holder in closed:
            if step.exclusive or step.kind == "unlock" or step.start != _PENDING:
                return True
            closed.remove(holder)
    return False


def _under_write_lock(steps: list[Step]) -> set[Step]:
    """A lock's result is not seen, so it counts as taken only once it is given up."""
    inside: set[Step] = set()
    since_lock: dict[tuple[object, str], list[Step]] = {}
    for step in steps:
        holder = (step.source, _database(step.path))
        if step.exclusive and step.start in (_WRITER, _RESERVED):
            since_lock[holder] = []
        elif step.kind == "unlock" and step.start in (_WRITER, _PENDING, 0):
            inside.update(since_lock.pop(holder, ()))
        else:
            since_lock.get(holder, []).append(step)
    return inside


def _first_log_writes(steps: list[Step]) -> Iterator[Step]:
    writers: set[object] = set()
    for step in steps:
        if step.exclusive and step.start == _WRITER:
            writers.add(step.source)
        elif step.kind == "write" and step.path.endswith("-wal") and step.source in writers:
            writers.remove(step.source)
            yield step


def _database(path: str) -> str:
    return _SIDE_FILE.sub("", path)


def _only_reads(step: Step) -> bool:
    return step.kind in ONLY_LOOKS or (
        step.kind in ("lock", "unlock") and not (step.exclusive or step.lowers)
    )
