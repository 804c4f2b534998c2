"""One handle's access to its store: one thread at a time, clean after errors, and safe across fork.

A signal handler may raise as any function begins or any call returns. So no lock is taken in one function
and given back in another, and the lock itself, not a flag beside it, says which thread holds it.
"""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from budget.errors import HandleClosed, LockTimeout
from budget.stores.base import Store

Answer = TypeVar("Answer")

_ignores_close = ContextVar("ignores_close", default=False)


def despite_close(work: Callable[[], None]) -> None:
    """Run work that a closed handle still owes its ledger. Each step connects for itself."""
    context = copy_context()
    context.run(_ignores_close.set, True)
    context.run(work)


class Access:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock: Any = threading.RLock()
        self._closed = False
        self._step_is_unfinished = False
        self._suspended_by: int | None = None
        with _registry_lock:
            _registry.add(self)

    def run(self, step: Callable[[Store], Answer]) -> Answer:
        """Hold the store for one step, and turn a driver's errors into ours."""
        return self._locked(lambda: self._run(step), self._store.settings.timeout_s)

    def close(self) -> None:
        """A step that we cannot wait for, as under a signal handler, disconnects when it ends."""
        try:
            self.disconnect(self._store.settings.timeout_s)
        finally:
            self._closed = True
        self.disconnect()  # another thread may have connected again in between

    def disconnect(self, timeout_s: float = 0) -> None:
        """Give up the connection, unless a step is using it."""
        with suppress(LockTimeout):
            self._locked(self._store.disconnect, timeout_s)

    def suspend(self) -> None:
        """Wait for the running step, disconnect, and admit no other until `resume`."""
        if not self._lock._is_owned():  # else a signal handler may be forking within our own step
            self._suspended_by = threading.get_ident()
            self._lock.acquire()
        if self._suspended_by == threading.get_ident():
            self._store.disconnect()

    def resume(self) -> None:
        if self._suspended_by == threading.get_ident():
            if self._lock._is_owned():
                self._lock.release()
            self._suspended_by = None

    def _locked(self, work: Callable[[], Answer], timeout_s: float) -> Answer:
        if self._lock._is_owned():  # a signal handler or a hook, within this thread's own step
            raise self._store.timed_out()
        try:
            if not self._lock.acquire(timeout=timeout_s):
                raise self._store.timed_out()
            return work()
        finally:
            try:  # noqa: SIM105 - `suppress` is a call, which a signal could cut short
                self._lock.release()
            except RuntimeError:  # it was not acquired
                pass

    def _run(self, step: Callable[[Store], Answer]) -> Answer:
        store = self._store
        if self._closed and not _ignores_close.get():
            raise HandleClosed(f"the handle of the {store} is closed")
        try:
            if self._step_is_unfinished:  # even its clean-up may have been interrupted
                store.disconnect()
            self._step_is_unfinished = True
            answer = step(store)
            self._step_is_unfinished = False
            return answer
        except store.driver_errors as error:
            if isinstance(error, OSError) and error.errno is None:
                raise  # not from the system, but from the caller's signal handler or hook
            raise store.explain(error) from None  # a driver's own text may quote the URL
        finally:
            if self._step_is_unfinished or self._closed:
                store.disconnect()


_registry: weakref.WeakSet[Access] = weakref.WeakSet()
_registry_lock: Any = threading.RLock()


def _before_fork() -> None:
    """Let no connection cross a fork; each side connects again when it needs to.

    Leaving an inherited one unused is not enough: SQLite's record of which locks the process holds is
    inherited too, so even a new connection in the child would rely on locks that only the parent has.
    """
    if not _registry_lock._is_owned():
        _registry_lock.acquire()
    for access in list(_registry):
        access.suspend()


def _after_fork() -> None:
    if _registry_lock._is_owned():
        for access in list(_registry):
            access.resume()
        _registry_lock.release()


# Twice, because Python forks even if a hook raises: the second run finishes what a signal cut short.
for _ in range(2):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
