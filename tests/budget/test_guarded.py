"""`guarded` blocks, streams, cancellation and other event loops."""

import asyncio
import contextlib
import io
import threading
from concurrent.futures import Future
from functools import partial
from types import SimpleNamespace

import pytest
import trio

import budget
from budget import FailureBreaker, Ledger, NotSent, guarded_call, guarded_call_async
from tests.budget.steps import breach, reserve

TERMS = {"op": "a", "tool": "search", "arguments": {"q": "x"}, "maximum": 60, "quote": "price-v1"}


def invoice(result):
    return 7, "invoice"


async def async_invoice(result):
    await asyncio.sleep(0)
    return 7, "invoice"


@pytest.fixture(params=["with", "asyncio", "trio"])
def block(request, file_ledger):
    """Run a function of the call as the body of a block, in each form."""

    def plain(body, terms):
        with budget.guarded(file_ledger, **terms) as call:
            body(call)

    async def asynchronous(body, terms):
        async with budget.guarded(file_ledger, **terms) as call:
            body(call)

    run = {
        "with": plain,
        "asyncio": lambda *arguments: asyncio.run(asynchronous(*arguments)),
        "trio": partial(trio.run, asynchronous),
    }[request.param]
    return lambda body, **changes: run(body, {**TERMS, **changes})


@pytest.mark.parametrize(
    ("bills", "error", "raised", "exposure"),
    [
        ([], None, None, 60),
        ([50], None, None, 50),
        ([50, 50], None, None, 50),
        ([50], KeyError, KeyError, 50),
        ([50], SystemExit, SystemExit, 50),
        ([50], NotSent, NotSent, 50),
        ([], NotSent, NotSent, 0),
        ([], ConnectionRefusedError, ConnectionRefusedError, 60),
        ([70], None, budget.BoundBreached, 70),
        ([70], KeyError, KeyError, 70),
        ([10, 20], None, budget.BillNotRecorded, 60),
        ([0.5], None, budget.BillNotRecorded, 60),
        ([0.5], NotSent, NotSent, 60),
    ],
)
def test_a_block_records_its_bill_however_it_ends(block, file_ledger, bills, error, raised, exposure):
    def body(call):
        assert file_ledger.call("a")["state"] == "unknown"
        for charged in bills:
            call.bill(charged, "invoice")
        if error:
            raise error

    with pytest.raises(raised) if raised else contextlib.nullcontext():
        block(body)
    assert file_ledger.exposure() == exposure


def test_a_refused_block_does_not_run_and_a_late_bill_is_an_error(block, file_ledger):
    calls = []
    block(calls.append)
    with pytest.raises(budget.BudgetExceeded):
        block(calls.append, op="b")
    (call,) = calls
    with pytest.raises(RuntimeError, match="reconcile"):
        call.bill(5, "late")


@pytest.mark.parametrize("error", [NotSent, KeyError])
def test_only_the_innermost_hold_is_given_back(file_ledger, error):
    terms = {**TERMS, "not_sent": lambda error: True}

    def send():
        raise error

    with pytest.raises(error):
        guarded_call(
            file_ledger, lambda: guarded_call(file_ledger, send, **terms | {"op": "b", "maximum": 9}), **terms
        )
    assert (file_ledger.exposure(), file_ledger.call("b")["charged"]) == (60, 0)


def test_a_reader_that_stops_a_stream_early_is_no_failure(file_ledger):
    breaker = FailureBreaker(limit=1)

    def stream():
        with budget.guarded(file_ledger, breaker=breaker, **TERMS) as call:
            yield from "abc"
            call.bill(3, "invoice")

    chunks = stream()
    next(chunks)
    chunks.close()
    assert (file_ledger.exposure(), breaker.tripped) == (60, False)


def chunks():
    yield "chunk"


async def async_chunks():
    yield "chunk"


class Stream:
    def __iter__(self):
        yield "chunk"

    __call__ = __iter__


@pytest.mark.parametrize(
    ("send", "changes", "message"),
    [
        (chunks, {}, "guarded"),
        (async_chunks, {}, "guarded"),
        (partial(chunks), {}, "guarded"),
        (Stream(), {}, "guarded"),
        (lambda prompt: "answer", {}, "send must be"),
        (lambda: "answer", {"bill": lambda: (7, "invoice")}, "bill must be"),
        (lambda: "answer", {"not_sent": True}, "not_sent must be"),
    ],
)
def test_a_mistake_that_shows_beforehand_reserves_nothing(file_ledger, send, changes, message):
    with pytest.raises(TypeError, match=message):
        guarded_call(file_ledger, send, **{**TERMS, "bill": invoice, **changes})
    assert file_ledger.calls() == []


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        chunks,
        async_chunks,
        Stream,
        Future,
        contextlib.contextmanager(chunks),
        lambda: (map(str, "ab"), "id"),
        lambda: SimpleNamespace(chunks=chunks()),
        lambda: SimpleNamespace(chunks=async_chunks()),
    ],
)
def test_a_lazy_result_is_not_billed(file_ledger, make, is_async):
    result = make()

    async def send():
        return result

    terms = {**TERMS, "bill": lambda result: (0, "the tally so far")}
    with pytest.raises(budget.BillNotRecorded, match="guarded") as caught:
        if is_async:
            asyncio.run(guarded_call(file_ledger, send, **terms))
        else:
            guarded_call(file_ledger, lambda: result, **terms)
    assert (caught.value.result, file_ledger.exposure()) == (result, 60)


@pytest.mark.parametrize(("result", "bill", "exposure"), [(chunks(), None, 60), (io.BytesIO(), invoice, 7)])
def test_a_stream_without_a_bill_and_a_readable_response_pass(file_ledger, result, bill, exposure):
    assert guarded_call(file_ledger, lambda: result, bill=bill, **TERMS) is result
    assert file_ledger.exposure() == exposure


@pytest.mark.parametrize("bill", [async_invoice, lambda result: async_invoice(result)])
def test_a_plain_send_gets_its_async_bill(file_ledger, bill):
    assert guarded_call(file_ledger, lambda: "answer", bill=bill, **TERMS) == "answer"
    assert file_ledger.exposure() == 7


@pytest.mark.parametrize("send", [lambda: "answer", lambda: asyncio.sleep(0, "answer")])
def test_an_awaited_call_gets_its_async_bill(file_ledger, send):
    async def main():
        return await guarded_call(file_ledger, send, bill=async_invoice, **TERMS)

    assert (asyncio.run(main()), file_ledger.exposure()) == ("answer", 7)


@pytest.mark.parametrize("guard", [guarded_call, guarded_call_async])
def test_a_call_works_under_trio(file_ledger, guard):
    async def search():
        await trio.sleep(0)
        return "answer"

    async def main():
        pending = guard(file_ledger, lambda: search(), bill=invoice, **TERMS)
        return await pending

    assert (trio.run(main), file_ledger.exposure()) == ("answer", 7)


def test_a_plain_send_under_trio_gets_the_bill_that_a_lambda_awaits(file_ledger):
    async def look_up(result):
        await trio.sleep(0)
        return 7, "invoice"

    async def main():
        return guarded_call(file_ledger, lambda: "answer", bill=lambda result: look_up(result), **TERMS)

    assert (trio.run(main), file_ledger.exposure()) == ("answer", 7)


@pytest.mark.parametrize("point", ["reserve_before_commit", "reserve_after_commit", "claim_after_commit"])
@pytest.mark.parametrize("loop", ["asyncio", "trio"])
def test_a_cancelled_fan_out_holds_only_what_it_sent(path, point, loop):
    breaker, sent, arrivals = FailureBreaker(limit=1000), [], []
    reached, cancelled = threading.Event(), threading.Event()

    def hook(seen):
        arrivals.append(seen)
        if seen == point and arrivals.count(point) == 20:
            reached.set()
            assert cancelled.wait(60)

    async def one(op, sleep):
        async def send():
            sent.append(op)
            await sleep(600)

        await guarded_call_async(ledger, send, **{**TERMS, "op": op, "breaker": breaker})

    async def under_asyncio():
        tasks = [asyncio.create_task(one(str(number), asyncio.sleep)) for number in range(300)]
        while not reached.is_set():
            await asyncio.sleep(0.001)
        for _ in range(2):  # the second arrives during the clean-up
            for task in tasks:
                task.cancel()
            await asyncio.sleep(0)
        cancelled.set()
        await asyncio.wait(tasks)
        assert all(task.cancelled() for task in tasks)
        return ledger.exposure()

    async def under_trio():
        async with trio.open_nursery() as nursery:
            for number in range(300):
                nursery.start_soon(one, str(number), trio.sleep)
            while not reached.is_set():
                await trio.sleep(0.001)
            nursery.cancel_scope.cancel()
            cancelled.set()
        return ledger.exposure()

    with Ledger.create(path, cap=10**6, commit_hook=hook, timeout_s=60) as ledger:
        exposure = asyncio.run(under_asyncio()) if loop == "asyncio" else trio.run(under_trio)
        assert (exposure, breaker.failures) == (60 * len(sent), len(sent))
        assert ledger.status()["call_count"] > len(sent)  # some were stopped between reserve and send


@pytest.mark.parametrize(("error", "exposure"), [(KeyboardInterrupt, 0), (budget.BudgetFrozen, 2)])
def test_a_call_stopped_between_reserve_and_claim_holds_nothing(path, file_ledger, error, exposure):
    def hook(point):
        if error is KeyboardInterrupt:
            raise error
        breach(file_ledger)

    with (
        Ledger.open(
            path, commit_hook=lambda point: point == "reserve_after_commit" and hook(point)
        ) as ledger,
        pytest.raises(error),
    ):
        guarded_call(ledger, pytest.fail, **TERMS)
    assert (file_ledger.exposure(), reserve(file_ledger, "a")) == (exposure, "existing")


@pytest.mark.parametrize(
    ("point", "is_cancelled"),
    [("reserve_after_commit", True), ("claim_after_commit", True), ("reserve_after_commit", False)],
)
def test_a_handle_that_is_closed_as_gather_returns_strands_nothing(location, ledger, point, is_cancelled):
    reached, closed = threading.Event(), threading.Event()

    def hook(seen):
        if seen == point:
            reached.set()
            assert closed.wait(60)

    async def main():
        with Ledger.open(location, commit_hook=hook) as handle:
            calls = asyncio.gather(
                task := asyncio.create_task(guarded_call_async(handle, pytest.fail, **TERMS)),
                other := asyncio.create_task(asyncio.sleep(600)),
            )
            await asyncio.to_thread(reached.wait, 60)
            (calls if is_cancelled else other).cancel()
            with pytest.raises(asyncio.CancelledError):
                await calls
        closed.set()
        with pytest.raises(asyncio.CancelledError if is_cancelled else budget.LedgerError):
            await task

    asyncio.run(main())
    assert (ledger.status()["call_count"], ledger.exposure()) == (1, 0)


def test_a_call_on_a_closed_handle_leaves_an_earlier_hold_alone(path, file_ledger):
    reserve(file_ledger, "a")
    file_ledger.close()
    with pytest.raises(budget.LedgerError, match="closed"):
        guarded_call(file_ledger, pytest.fail, **TERMS)
    with Ledger.open(path) as ledger:
        assert ledger.exposure() == 60
