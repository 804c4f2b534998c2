"""A connection to a SQLite file in WAL mode, safe from whatever else reads, copies or links the file.

Locks. Any code in this process can drop SQLite's locks, so each has a twin that lasts (see file_locks.py).
The bytes are those of https://sqlite.org/walformat.html.

The mark. While the log holds commits that the file lacks, the file has one byte more than its pages. Any
SQLite cuts that byte off when it has moved the whole log into the file. So a file with the wrong size and
nothing in its log has been parted from its latest calls.
"""

import os
import re
import stat
from contextlib import suppress

import apsw

from budget.errors import LedgerNotFound, LockTimeout, StoreError
from budget.stores import file_locks
from budget.stores.base import Patience, Store
from budget.stores.file_locks import Lock, LockableFile

# A commit writes whole pages. With small ones the log is soon overwritten in place, which syncs sooner
# than appending does.
_PAGE_SIZE_BYTES = 1024
_SETTINGS = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
_USES_LOG = re.compile(rb"SQLite format 3\x00..\x02\x02", re.DOTALL)
_PRIVATE = 0o600  # SQLite gives the log and its index the file's mode

_NO_NEW_CONNECTION = Lock.on(2**30, 1, exclusive=True)  # in the file, like the next
_KEEP_LOG = Lock.on(2**30 + 2, 510)  # a connection that closes is not the last
_KEEP_INDEX = Lock.on(128, 1)  # in the log's index, like the rest: one that opens is not the first
_FIRST_TO_OPEN = Lock.on(128, 1, exclusive=True)
_NO_CHECKPOINT = Lock.on(123, 1)
_ONE_WRITER = Lock.on(0, 1, exclusive=True)  # not SQLite's byte, which would keep our own connection out


class SqliteFile:
    """Call `open`, look at what the file holds, and call `use_log`. `close` is safe at any point."""

    cursor: apsw.Cursor
    first_size_bytes: int
    _file: LockableFile
    _index: LockableFile
    _is_read_only: bool
    _step_lock: Lock

    def __init__(self, store: Store) -> None:
        self._store = store
        self._path = store.place
        self._connection: apsw.Connection | None = None
        self._opened: list[LockableFile] = []
        self._real_path = os.path.realpath(self._path)
        self._log = f"{self._real_path}-wal"
        self._log_inode = 0
        self._log_is_synced = False

    def open(self, *, may_create: bool) -> None:
        self._file = LockableFile(self._path, create_mode=_PRIVATE if may_create else None)
        self._opened.append(self._file)
        self.first_size_bytes = self._file.status.st_size
        self._require_one_name()
        self._connection = apsw.Connection(self._path, flags=apsw.SQLITE_OPEN_READWRITE)
        self._connection.set_busy_handler(Patience(self._store.settings.timeout_s))
        self._is_read_only = self._connection.readonly("main")
        if file_locks.HAS_LOCKS and not self._is_read_only:
            self._keep_log_from_the_start()
        self.cursor = self._connection.cursor()
        self.cursor.execute(f"PRAGMA page_size = {_PAGE_SIZE_BYTES}")  # it holds for a new file only

    def sync_folder(self) -> None:
        _sync(os.path.dirname(self._real_path))

    def uses_log(self) -> bool:
        return bool(self.cursor.execute("PRAGMA journal_mode").get == "wal")

    def use_log(self) -> None:
        self.cursor.execute(_SETTINGS).fetchall()
        if not self.uses_log():
            if not self._try_switch_to_log():
                self._store.wait_for(self._try_switch_to_log)
            self.cursor.execute("PRAGMA user_version").fetchall()  # the first read makes the log
        if len(self._opened) == 1:
            self._lock(self._file, _KEEP_LOG)
            self._open_index()
            self._lock(self._index, _KEEP_INDEX)
        self._log_inode = os.stat(self._log).st_ino
        self._require_whole()

    def leave_untouched(self) -> None:
        """Keep `close` from moving a stranger's log into its file."""
        if self._has_log():
            self.cursor.connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)

    def close(self) -> None:
        """The last connection moves the log into the file and removes it, which our own locks would stop.

        SQLite cannot see another copy of itself in this process. If one has the file open, the locks stay.
        """
        connection, self._connection = self._connection, None
        must_keep_locks = False
        try:
            if connection is not None:
                with suppress(apsw.Error):  # there may be no transaction
                    connection.execute("ROLLBACK")
                if self._log_inode and file_locks.HAS_LOCKS and not self._is_read_only:
                    must_keep_locks = self._prepare_to_remove_log(connection)
                else:
                    for file in self._opened:
                        file.unlock()
        finally:
            if connection is not None:
                connection.close(force=True)
            while self._opened:
                if must_keep_locks:
                    self._opened[-1].keep()
                else:
                    self._opened[-1].close()
                self._opened.pop()

    def require_in_place(self) -> None:
        """SQLite would go on acknowledging writes to a file or log that has been deleted or replaced."""
        if not _is_file(self._path, self._file.status.st_ino):
            raise self._store.not_found()
        if not _is_file(self._log, self._log_inode):
            raise StoreError(f"the log {self._log} was removed while in use: calls may have been lost")

    def lock_for_step(self, *, to_write: bool) -> None:
        if to_write and self._is_read_only:
            raise StoreError(f"the {self._store} cannot be written: its file is read-only to this user")
        self._step_lock = _ONE_WRITER if to_write else _NO_CHECKPOINT
        self._lock(self._index, self._step_lock)

    def commit(self) -> None:
        self.cursor.execute("COMMIT")
        self._log_is_synced = True
        self._mark()
        self._index.unlock(self._step_lock)

    def roll_back(self, *, confirms_a_write: bool) -> None:
        """Saying "done already" needs a sync too: opening recovers a commit whose writer died before one."""
        self.cursor.execute("ROLLBACK")
        if confirms_a_write:
            if not self._log_is_synced:
                _sync(self._log)  # SQLite holds no lock on the log for a close to drop
                self._log_is_synced = True
            self._mark()
        self._index.unlock(self._step_lock)

    def _keep_log_from_the_start(self) -> None:
        """Lock before SQLite opens the log, so that no thread's reader can remove it in between."""
        self._lock(self._file, _KEEP_LOG)
        header = os.pread(self._file.descriptor, 20, 0)
        if not _USES_LOG.match(header) or os.path.exists(f"{self._real_path}-journal"):
            self._file.unlock()  # SQLite needs the file to itself first
            return
        self._open_index()
        if self._index.try_lock(_FIRST_TO_OPEN):  # SQLite will not take itself for the first, so do its part
            os.ftruncate(self._index.descriptor, 0)
        self._lock(self._index, _KEEP_INDEX)

    def _prepare_to_remove_log(self, connection: apsw.Connection) -> bool:
        """Give up the locks that are in the way, or say that they must stay."""
        self._index.unlock(_NO_CHECKPOINT)
        for file in self._opened:
            file.close_kept()
        is_closed_to_others = self._file.try_lock(_NO_NEW_CONNECTION)
        if not self._file.is_left_to_other_code():
            if is_closed_to_others:
                self._index.unlock()
                self._file.unlock(_KEEP_LOG)
            return False
        self._file.unlock(_NO_NEW_CONNECTION)
        if self._index.try_lock(_ONE_WRITER):
            with suppress(apsw.Error):  # the log keeps the calls
                connection.wal_checkpoint()
        self._index.unlock(_ONE_WRITER)
        return True

    def _open_index(self) -> None:
        self._index = LockableFile(
            f"{self._real_path}-shm", create_mode=stat.S_IMODE(self._file.status.st_mode)
        )
        self._opened.append(self._index)

    def _mark(self) -> None:
        if self._size_bytes() % 2:
            return
        try:
            self._lock(self._index, _NO_CHECKPOINT)
        except LockTimeout as error:  # which would promise that nothing was written
            raise StoreError(str(error)) from None
        if self._log_is_ahead():
            os.write(self._file.descriptor, b"\0")
            os.fsync(self._file.descriptor)
        self._index.unlock(_NO_CHECKPOINT)

    def _require_whole(self) -> None:
        if self._is_read_only:  # SQLite does not show it the log's state; it cannot spend either
            return
        if self._is_whole():
            return
        # A checkpoint under way looks the same, also one by a writer that has lost SQLite's locks.
        self._lock(self._index, _NO_CHECKPOINT)
        self._lock(self._index, _ONE_WRITER)
        if not self._is_whole():
            raise LedgerNotFound(
                f"{self._path} lacks its latest calls: it was copied or moved without its -wal file, or "
                "that was deleted. Open the original, or put its -wal file beside this one. To back up a "
                "ledger, or to accept the loss, run: sqlite3 FILE \"VACUUM INTO 'NEW_FILE'\""
            )
        self._index.unlock(_ONE_WRITER)
        self._index.unlock(_NO_CHECKPOINT)

    def _is_whole(self) -> bool:
        page_count, page_size_bytes = self.cursor.execute("PRAGMA page_count; PRAGMA page_size").get
        return self._size_bytes() == page_count * page_size_bytes or self._log_is_ahead()

    def _require_one_name(self) -> None:
        """The log is found by the file's name, so each name would have its own."""
        if self._file.status.st_nlink > 1 and not self._has_log():
            raise StoreError(
                f"{self._path} has another name (a hard link), and calls made under one name are missing "
                "under the other: remove the extra name, and use a symbolic link instead"
            )
        if _is_mount_point(self._real_path):
            raise StoreError(
                f"{self._path} is a bind mount of the one file, without the -wal file that holds the latest "
                "calls: mount its whole folder instead"
            )

    def _size_bytes(self) -> int:
        return os.lseek(self._file.descriptor, 0, os.SEEK_END)

    def _has_log(self) -> bool:
        try:
            return os.path.getsize(self._log) > 0
        except FileNotFoundError:
            return False

    def _log_is_ahead(self) -> bool:
        _, frames, frames_in_file = self.cursor.execute("PRAGMA wal_checkpoint(NOOP)").get
        return bool(frames > frames_in_file)

    def _try_switch_to_log(self) -> bool:
        """The switch upgrades a read lock, so SQLite reports a rival without calling the handler."""
        try:
            mode = self.cursor.execute("PRAGMA journal_mode = WAL").get
        except apsw.BusyError:
            return False
        if mode != "wal":
            raise StoreError(f"the {self._store} cannot use a write-ahead log: move it to a local disk")
        return True

    def _lock(self, file: LockableFile, lock: Lock) -> None:
        if not file.try_lock(lock):
            self._store.wait_for(lambda: file.try_lock(lock))


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _is_file(path: str, inode: int) -> bool:
    try:
        return os.stat(path).st_ino == inode
    except FileNotFoundError:
        return False


def _is_mount_point(path: str) -> bool:
    """`os.path.ismount` misses a bind mount within one file system."""
    escaped = re.sub(rb"[ \t\n\\]", lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
    try:
        with open("/proc/self/mountinfo", "rb") as mounts:
            return any(line.split(b" ")[4] == escaped for line in mounts)
    except (FileNotFoundError, PermissionError):
        return False
