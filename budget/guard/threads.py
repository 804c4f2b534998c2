"""Run the ledger's blocking steps without blocking an event loop, and without losing one to cancellation."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

Result = TypeVar("Result")


def in_event_loop() -> bool:
    return _in_asyncio_task() or _trio() is not None


async def in_thread(step: Callable[[], None], *, may_skip: bool = False) -> None:
    """Run the step to its end. A cancellation is raised after it, or with `may_skip` before it begins."""
    if _in_asyncio_task():
        await _in_asyncio_thread(step, may_skip)
    elif trio := _trio():
        with trio.CancelScope(shield=not may_skip):
            await trio.to_thread.run_sync(step)
        if may_skip:
            await trio.lowlevel.checkpoint_if_cancelled()
    else:  # a loop that we do not know how to wake
        step()


def wait_for(pending: Awaitable[Result]) -> Result:
    """Await from plain code. It takes a thread, because this one may be running a loop already."""

    async def outcome() -> Result:
        return await pending

    trio = _trio()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: trio.run(outcome) if trio else asyncio.run(outcome())).result()


async def _in_asyncio_thread(step: Callable[[], None], may_skip: bool) -> None:
    turn = threading.Lock()  # taken by the thread to begin, or by the task to skip

    def run() -> None:
        if turn.acquire(blocking=False):
            step()

    # A future and not a task: a loop that shuts down cancels every task.
    future = asyncio.get_running_loop().run_in_executor(None, copy_context().run, run)
    cancellation = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            if may_skip and turn.acquire(blocking=False):
                raise
            cancellation = error
    if cancellation is not None:
        raise cancellation from future.exception()
    future.result()


def _in_asyncio_task() -> bool:
    try:
        return asyncio.current_task() is not None
    except RuntimeError:
        return False


def _trio() -> Any:
    """The trio module, if one of its tasks is running."""
    trio = sys.modules.get("trio")
    try:
        return trio if trio and trio.lowlevel.current_task() else None
    except RuntimeError:
        return None
