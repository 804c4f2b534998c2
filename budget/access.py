"""One handle's access to its store: one thread at a time, clean after errors, and safe across fork."""

import os
import threading
import weakref

from budget.errors import LedgerError
from budget.stores.base import Store


class Access:
    """`with access as store:` holds the store for one step, and turns a driver's errors into ours."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._holder: int | None = None
        self._closed = False
        with _registry_lock:
            _registry.add(self)

    def __enter__(self) -> Store:
        if not self._lock.acquire(timeout=self._store.settings.timeout_s):
            raise self._store.timed_out()
        if self._closed:
            self._lock.release()
            raise LedgerError(f"the handle of the {self._store} is closed")
        self._holder = threading.get_ident()
        return self._store

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is not None or self._closed:
                self._store.disconnect()
            if isinstance(error, self._store.driver_errors):
                raise self._store.explain(error) from None  # a driver's own text may quote the URL
        finally:
            self._holder = None
            self._lock.release()

    def close(self) -> None:
        """A step that we cannot wait for, as under a signal handler, disconnects when it ends."""
        is_own_step = self._holder == threading.get_ident()
        is_idle = not is_own_step and self._lock.acquire(timeout=self._store.settings.timeout_s)
        self._closed = True
        if is_idle:
            try:
                self._store.disconnect()
            finally:
                self._lock.release()

    def suspend(self) -> None:
        """Wait for the running step, disconnect, and admit no other until `resume`."""
        if self._holder == threading.get_ident():
            return  # a signal handler forks within our own step: the child finds the handle busy
        self._lock.acquire()
        _suspended.append(self)
        self._store.disconnect()

    def resume(self) -> None:
        self._lock.release()


_registry: weakref.WeakSet[Access] = weakref.WeakSet()
_registry_lock = threading.Lock()
_suspended: list[Access] = []


def _before_fork() -> None:
    """Let no connection cross a fork; each side connects again when it needs to.

    Leaving an inherited one unused is not enough: SQLite's record of which locks the process holds is
    inherited too, so even a new connection in the child would rely on locks that only the parent has.
    """
    _registry_lock.acquire()
    for access in list(_registry):
        access.suspend()


def _after_fork() -> None:
    while _suspended:
        _suspended.pop().resume()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
