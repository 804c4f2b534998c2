"""`guarded_call` in its plain and async forms."""

import asyncio
import dis
import inspect
import sys
from collections.abc import Awaitable, Callable, Mapping
from types import FrameType
from typing import Any, NotRequired, TypedDict, TypeVar, Unpack, cast

from budget.guard.attempt import Attempt
from budget.guard.breaker import FailureBreaker
from budget.ledger import Ledger

Result = TypeVar("Result")
FinalBill = tuple[int, str] | None

_AWAIT = bytes([dis.opmap["GET_AWAITABLE"]])


class Terms(TypedDict):
    op: str
    tool: str
    arguments: Mapping[str, str]
    maximum: int
    quote: str
    quote_expires_at: NotRequired[float | None]
    breaker: NotRequired[FailureBreaker | None]
    not_sent: NotRequired[Callable[[Exception], bool] | None]


def guarded_call(
    ledger: Ledger,
    send: Callable[[], Result],
    *,
    bill: Callable[[Any], FinalBill | Awaitable[FinalBill]] | None = None,
    **terms: Unpack[Terms],
) -> Result:
    """Reserve `maximum`, claim `op`, call `send` once, and record `bill(result)`: (charged, evidence).

    A refusal raises a `Refused` before `send` runs. If `send` raises, the maximum stays held, unless the
    request provably never left. If `send` is async, await what this returns.
    """
    if _is_async(send) or _awaits_its_call(sys._getframe().f_back):
        return cast(Result, guarded_call_async(ledger, cast(Any, send), bill=bill, **terms))
    _require_functions(send, bill)
    attempt = Attempt(ledger, **terms)
    attempt.reserve()
    attempt.claim()
    try:
        result = send()
    except BaseException as error:
        attempt.count_failure()
        if isinstance(error, Exception):
            attempt.refund_if_never_left(error)
        raise
    if inspect.isawaitable(result):  # a lambda around an async function: the request is yet to happen
        return cast(Result, _send_and_record(attempt, lambda: result, bill))
    attempt.count_success()
    if bill is not None:
        try:
            final = bill(result)
        except Exception as error:
            raise attempt.not_recorded(result, None, repr(error)) from error
        attempt.record(result, cast(FinalBill, final))
    return result


async def guarded_call_async(
    ledger: Ledger,
    send: Callable[[], Awaitable[Result]],
    *,
    bill: Callable[[Result], FinalBill | Awaitable[FinalBill]] | None = None,
    **terms: Unpack[Terms],
) -> Result:
    """`guarded_call` for any `send` that returns an awaitable. The ledger's steps run in threads."""
    _require_functions(send, bill)
    attempt = Attempt(ledger, **terms)
    await asyncio.to_thread(attempt.reserve)
    await asyncio.to_thread(attempt.claim)
    return await _send_and_record(attempt, send, bill)


async def _send_and_record(
    attempt: Attempt,
    send: Callable[[], Awaitable[Result]],
    bill: Callable[[Result], FinalBill | Awaitable[FinalBill]] | None,
) -> Result:
    try:
        pending = send()
        result = await pending if inspect.isawaitable(pending) else pending
    except BaseException as error:  # a timeout from outside arrives as a cancellation
        attempt.count_failure()
        if isinstance(error, Exception):
            await _to_the_end(attempt.refund_if_never_left, error)
        raise
    attempt.count_success()
    if bill is not None:
        try:
            given = bill(result)
            final = await given if inspect.isawaitable(given) else given
        except Exception as error:
            raise attempt.not_recorded(result, None, repr(error)) from error
        await _to_the_end(attempt.record, result, final)
    return result


async def _to_the_end(step: Callable[..., None], *arguments: object) -> None:
    """Run a step in a thread, even if the task is cancelled while the step is still queued."""
    await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, step, *arguments))


def _is_async(send: object) -> bool:
    return inspect.iscoroutinefunction(send) or inspect.iscoroutinefunction(type(send).__call__)


def _awaits_its_call(caller: FrameType | None) -> bool:
    """Whether the caller wrote `await guarded_call(...)`.

    Nothing else tells an async lambda from a plain one without calling it, and that needs the claim first.
    If an interpreter's bytecode hides the answer, the call is as safe but reserves on the loop's thread.
    """
    if caller is None:
        return False
    later_opcodes = caller.f_code.co_code[caller.f_lasti + 2 :: 2].lstrip(b"\0")  # 0 is an inline cache
    return later_opcodes[:1] == _AWAIT


def _require_functions(send: object, bill: object) -> None:
    if not callable(send):
        raise TypeError("send must be a function that makes the request, not the request's result")
    if bill is not None and not callable(bill):
        raise TypeError("bill must be a function from the result to (charged, evidence)")
