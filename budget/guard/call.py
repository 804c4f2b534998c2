"""`guarded_call` in its plain and async forms: a `guarded` block around one function."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager
from typing import Any, TypeVar, Unpack, cast

from budget.guard import functions, threads
from budget.guard.attempt import Attempt, Terms
from budget.guard.block import GuardedCall
from budget.ledger import Ledger

Result = TypeVar("Result")
FinalBill = tuple[int, str] | None
BillOf = Callable[[Result], FinalBill | Awaitable[FinalBill]]


def guarded_call(
    ledger: Ledger, send: Callable[[], Result], *, bill: BillOf[Any] | None = None, **terms: Unpack[Terms]
) -> Result:
    """Reserve `maximum`, claim `op`, call `send` once, and record `bill(result)`: (charged, evidence).

    A refusal raises a `Refused` before `send` runs. If `send` raises, the maximum stays held, unless it
    raises `NotSent`. If `send` gives an awaitable, await what this returns.
    """
    _require_functions(send, bill)
    if functions.is_async(send) or (functions.is_async(bill) and threads.in_event_loop()):
        return cast(Result, guarded_call_async(ledger, cast(Any, send), bill=bill, **terms))
    attempt = Attempt(ledger, **terms)
    with ExitStack() as block:
        call = block.enter_context(GuardedCall(attempt))
        result = send()
        if inspect.isawaitable(result):  # a lambda around an async function: the block ends after that
            block.pop_all()
            return cast(Result, _finish(attempt, call, lambda: result, bill))
        with _billing(attempt, result, bill) as final:
            attempt.bill(threads.wait_for(final) if inspect.isawaitable(final) else final)
    return result


async def guarded_call_async(
    ledger: Ledger,
    send: Callable[[], Awaitable[Result]],
    *,
    bill: BillOf[Result] | None = None,
    **terms: Unpack[Terms],
) -> Result:
    """`guarded_call` for any `send` that returns an awaitable. The ledger's steps run in threads."""
    _require_functions(send, bill)
    attempt = Attempt(ledger, **terms)
    return await _finish(attempt, await GuardedCall(attempt).__aenter__(), send, bill)


async def _finish(
    attempt: Attempt, call: GuardedCall, send: Callable[[], Awaitable[Result]], bill: BillOf[Result] | None
) -> Result:
    """The rest of a block that has been entered."""
    async with AsyncExitStack() as block:
        block.push_async_exit(call)
        pending = send()
        result = await pending if inspect.isawaitable(pending) else pending
        with _billing(attempt, result, bill) as final:
            attempt.bill(await final if inspect.isawaitable(final) else final)
    return result


@contextmanager
def _billing(attempt: Attempt, result: Result, bill: BillOf[Result] | None) -> Iterator[object]:
    """Give what `bill` returns. Whatever goes wrong with it, the error carries the result."""
    attempt.succeed(result)
    if bill is not None and functions.is_lazy(result):
        raise attempt.not_recorded(None, f"its result is lazy and has not run yet: {functions.USE_GUARDED}")
    try:
        yield None if bill is None else bill(result)
    except Exception as error:
        raise attempt.not_recorded(None, repr(error)) from error


def _require_functions(send: object, bill: object) -> None:
    if not functions.takes(send, 0):
        raise TypeError("send must be a function without arguments that makes the request, not its result")
    if functions.is_generator(send):
        raise TypeError(
            f"send is a generator function, which sends after it returns: {functions.USE_GUARDED}"
        )
    if bill is not None and (not functions.takes(bill, 1) or functions.is_generator(bill)):
        raise TypeError("bill must be a function from the result to (charged, evidence)")
