"""Adapters that carry out the program in an op's name, such as "A: open f b create; write f".

A worker's `exposure` is all that its programs saw. That of a process which ran none is the final state.
"""

import contextlib
import errno
import fcntl
import os
import sqlite3
import time
from pathlib import Path

TRIES = 3
OPEN_FLAGS = {
    "plain": 0,
    "create": os.O_CREAT,
    "new": os.O_CREAT | os.O_EXCL,
    "empty": os.O_CREAT | os.O_TRUNC,
    "append": os.O_CREAT | os.O_APPEND,
}
LOCK_MODES = {"shared": fcntl.LOCK_SH, "exclusive": fcntl.LOCK_EX}


class Interpreter:
    seen = None

    def reserve(self, op, amount):
        self.mark = amount  # what it writes, so that the writer can be told
        self.seen = (self.seen or []) + [
            self.attempt(*line.split()) for line in op.partition(":")[2].split(";")
        ]
        self.finish()
        return True

    def exposure(self):
        return self.final_state() if self.seen is None else self.seen

    def attempt(self, name, *arguments):
        try:
            return getattr(self, name)(*arguments)
        except OSError as error:
            return errno.errorcode[error.errno]
        except sqlite3.Error as error:
            return error.sqlite_errorname

    def sleep(self):
        time.sleep(0.001)

    def retry(self, name, *arguments):
        for _ in range(TRIES - 1):
            with contextlib.suppress(OSError):
                return getattr(self, name)(*arguments)
            self.sleep()
        return getattr(self, name)(*arguments)


class Files(Interpreter):
    """It starts with the descriptors f and g on the file a, and l on a lock file beside the store."""

    @staticmethod
    def create(store, cap):
        Path(store, "a").write_text("0")

    def __init__(self, store, cap):
        self.store, self.held = Path(store), {}
        self.fds = {"l": os.open(self.store.parent / "lock", os.O_RDWR | os.O_CREAT)}
        self.attempt("open", "f", "a", "plain")
        self.attempt("open", "g", "a", "plain")

    def finish(self):
        while self.held:  # not by a close, which conflicts with every lock and would hide a wrong rule
            (function, fd), _ = self.held.popitem()
            function(fd, fcntl.LOCK_UN)

    def final_state(self):
        return {
            str(path.relative_to(self.store)): path.is_file() and (path.read_text(), path.stat().st_nlink)
            for path in sorted(self.store.rglob("*"))
        }

    def open(self, slot, name, how):
        self.fds[slot] = os.open(self.store / name, os.O_RDWR | OPEN_FLAGS[how])

    def close(self, slot):
        fd, self.fds[slot] = self.fds[slot], -1
        self.held = {lock: mode for lock, mode in self.held.items() if lock[1] != fd}
        os.close(fd)

    def read(self, slot, at=None):
        return os.pread(self.fds[slot], 1, int(at)) if at else os.read(self.fds[slot], 9)

    def write(self, slot, at=None):
        data = str(self.mark).encode()
        return os.pwrite(self.fds[slot], data, int(at)) if at else os.write(self.fds[slot], data)

    def empty(self, slot):
        os.ftruncate(self.fds[slot], 0)

    def fstat(self, slot):
        status = os.fstat(self.fds[slot])
        return status.st_size, status.st_nlink

    def truncate(self, name):
        os.truncate(self.store / name, 0)

    def rename(self, old, new):
        os.rename(self.store / old, self.store / new)

    def link(self, old, new):
        os.link(self.store / old, self.store / new)

    def symlink(self, old, new):
        os.symlink(self.store / old, self.store / new)

    def unlink(self, name):
        os.unlink(self.store / name)

    def mkdir(self, name):
        os.mkdir(self.store / name)

    def rmdir(self, name):
        os.rmdir(self.store / name)

    def exists(self, name):
        return os.path.exists(self.store / name)

    def listdir(self):
        return sorted(os.listdir(self.store))

    def flock(self, slot, mode, wait=""):
        self._lock(fcntl.flock, slot, mode, wait)

    def lockf(self, slot, mode, wait=""):
        self._lock(fcntl.lockf, slot, mode, wait)

    def _lock(self, function, slot, mode, wait):
        """Only a worker that holds nothing waits, so that no program can deadlock."""
        fd = self.fds[slot]
        if fd >= 0 and mode == "off":
            function(fd, fcntl.LOCK_UN)
            self.held.pop((function, fd), None)
        elif fd >= 0:
            function(fd, LOCK_MODES[mode] | (0 if wait and not self.held else fcntl.LOCK_NB))
            self.held[function, fd] = mode


class Sqlite(Interpreter):
    """The cap chooses the journal: 1 is a rollback journal, and 2 a write-ahead log."""

    @staticmethod
    def create(store, cap):
        with contextlib.closing(sqlite3.connect(Path(store, "db"), isolation_level=None)) as db:
            db.execute(f"PRAGMA journal_mode = {'WAL' if cap == 2 else 'DELETE'}")
            db.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (0)")

    def __init__(self, store, cap):
        self.path, self.db, self.is_kept = Path(store, "db"), None, False

    def finish(self):
        if self.db:
            self.db.rollback()
            if not self.is_kept:
                self.db.close()

    def final_state(self):
        self.connect("0")
        return self.attempt("select")

    def connect(self, timeout_s):
        self.db = sqlite3.connect(self.path, timeout=int(timeout_s), isolation_level=None)

    def keep(self):
        self.is_kept = True
        self.select()

    def select(self):
        return [n for (n,) in self.db.execute("SELECT n FROM t")]

    def update(self):
        self.db.execute("UPDATE t SET n = 10 * n + ?", [self.mark])

    def insert(self):
        self.db.execute("INSERT INTO t VALUES (?)", [self.mark])

    def begin(self, how):
        self.db.execute(f"BEGIN {how}")

    def commit(self):
        self.db.execute("COMMIT")

    def rollback(self):
        self.db.execute("ROLLBACK")

    def peek(self):
        """Closing the file drops every lock that SQLite holds on it in this process."""
        os.close(os.open(self.path, os.O_RDONLY))

    def copy(self):
        with contextlib.closing(sqlite3.connect(":memory:")) as copy:
            data = self.path.read_bytes()
            copy.deserialize(data[:18] + b"\1\1" + data[20:])  # a database in memory can have no log
            return copy.execute("SELECT n FROM t").fetchall()
