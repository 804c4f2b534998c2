"""`guarded_call` against a provider on a real socket, in its plain and its async form."""

import asyncio
import itertools
import pickle
import socket
import threading
import types
from contextlib import suppress
from functools import partial

import pytest

import budget
from budget import FailureBreaker, Ledger, NotSent, guarded_call, guarded_call_async
from tests.budget.provider import PRICE, Provider, request, request_async
from tests.budget.steps import breach, dispatch, reserve

TERMS = {"op": "a", "tool": "search", "arguments": {"q": "x"}, "maximum": 60, "quote": "price-v1"}


def invoice(result):
    return PRICE, "invoice"


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def closed_port():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # bound and not listening: every connection is refused
        yield ours.getsockname()[1]


@pytest.fixture(params=["plain", "async"])
def call(request, file_ledger):
    """Run a guarded call in either form. `send` is a function, or a port and what the provider should do."""

    def call(send, **changes):
        return FORMS[request.param](file_ledger, send, {**TERMS, **changes})

    return call


def call_plain(ledger, send, terms):
    return guarded_call(ledger, send if callable(send) else lambda: request(*send), **terms)


def call_async(ledger, send, terms):
    async def send_async():
        return send() if callable(send) else await request_async(*send)

    return asyncio.run(guarded_call(ledger, send_async, **terms))


FORMS = {"plain": call_plain, "async": call_async}


def raising(error):
    def send(*_):
        raise error

    return send


def never():
    pytest.fail("a refused call was sent")


@pytest.mark.parametrize(("bill", "exposure"), [(invoice, PRICE), (None, 60), (lambda result: None, 60)])
def test_an_op_is_sent_once_and_holds_its_maximum_until_billed(call, file_ledger, provider, bill, exposure):
    assert call((provider.server_port, "ok"), bill=bill) == "answer"
    with pytest.raises(budget.AlreadyDispatched):
        call((provider.server_port, "ok"), bill=bill)
    assert (provider.billed, file_ledger.exposure()) == (PRICE, exposure)


@pytest.mark.parametrize(
    ("behaviour", "error"), [("reset", ConnectionResetError), ("hang", TimeoutError), ("500", RuntimeError)]
)
def test_a_request_that_arrived_keeps_its_hold(call, file_ledger, provider, behaviour, error):
    with pytest.raises(error):
        call((provider.server_port, behaviour), bill=invoice)
    assert provider.received.wait(30)
    assert (provider.billed, file_ledger.exposure(), file_ledger.call("a")["state"]) == (PRICE, 60, "unknown")


def test_the_callers_word_gives_the_hold_back_each_time(call, file_ledger, closed_port):
    for op in ("a" * 128, "b" * 128):
        with pytest.raises(ConnectionRefusedError):
            call((closed_port, "ok"), op=op, not_sent=lambda error: isinstance(error, ConnectionRefusedError))
        assert (file_ledger.exposure(), file_ledger.call(op)["charged"]) == (0, 0)


@pytest.mark.parametrize("first", ["ok", "reset"])
def test_a_refused_second_page_or_retry_keeps_the_hold(call, file_ledger, provider, closed_port, first):
    def send_twice():
        with suppress(ConnectionResetError):
            request(provider.server_port, first)
        request(closed_port, "ok")

    with pytest.raises(ConnectionRefusedError):
        call(send_twice)
    assert (provider.billed, file_ledger.exposure()) == (PRICE, 60)


@pytest.mark.parametrize(
    ("error", "not_sent", "exposure"),
    [
        (NotSent(), None, 0),
        (socket.gaierror(), None, 60),
        (ConnectionError(), None, 60),
        (BrokenPipeError(), None, 60),
        (SystemExit(), lambda error: True, 60),
        (KeyError(), lambda error: isinstance(error, KeyError), 0),
        (KeyError(), lambda error: False, 60),
        (KeyError(), raising(ZeroDivisionError()), 60),
    ],
)
def test_only_proof_gives_the_hold_back(call, file_ledger, error, not_sent, exposure):
    with pytest.raises(type(error)):
        call(raising(error), not_sent=not_sent)
    assert file_ledger.exposure() == exposure


@pytest.mark.parametrize(
    ("prepare", "refusal", "exposure"),
    [
        (lambda ledger: reserve(ledger, "b"), budget.BudgetExceeded, 60),
        (breach, budget.BudgetFrozen, 2),
        (lambda ledger: (reserve(ledger, "a"), breach(ledger)), budget.BudgetFrozen, 62),
        (lambda ledger: reserve(ledger, "a", 5), budget.OpConflict, 5),
        (lambda ledger: (reserve(ledger, "a"), ledger.cancel("a")), budget.OpCancelled, 0),
        (lambda ledger: dispatch(ledger, "a"), budget.AlreadyDispatched, 60),
        (lambda ledger: reserve(ledger, "a", quote_expires_at=1), budget.QuoteExpired, 0),
        (
            lambda ledger: (ledger.set_calls_per_minute(1, "x"), reserve(ledger, "b", 1)),
            budget.RateLimited,
            1,
        ),
    ],
)
def test_a_refusal_raises_with_the_figures_before_sending(call, file_ledger, prepare, refusal, exposure):
    prepare(file_ledger)
    with pytest.raises(refusal, match="'a' was not sent") as caught:
        call(never)
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, budget.Refused)
    assert (error.maximum, error.cap, error.exposure, error.remaining) == (60, 100, exposure, 100 - exposure)


def test_an_op_that_is_still_reserved_goes_on(call, file_ledger):
    reserve(file_ledger, "a")
    assert call(lambda: "answer", bill=invoice) == "answer"
    assert file_ledger.exposure() == PRICE


def test_a_breach_raises_and_carries_the_result(call, file_ledger):
    with pytest.raises(budget.BoundBreached) as caught:
        call(lambda: "answer", bill=lambda result: (120, "invoice"))
    assert (caught.value.result, caught.value.charged, file_ledger.exposure()) == ("answer", 120, 120)


@pytest.mark.parametrize("trouble", ["raises", "float", "not a pair", "used evidence", "store lost"])
def test_the_result_survives_a_bill_that_cannot_be_recorded(call, file_ledger, path, trouble):
    dispatch(file_ledger, "earlier", 1)
    file_ledger.reconcile("earlier", 0, "used")
    bill = {
        "raises": raising(NotSent()),
        "float": lambda result: (0.5, "invoice"),
        "not a pair": lambda result: 5,
        "used evidence": lambda result: (5, "used"),
        "store lost": lambda result: (path.rename(path.with_name("away")), (5, "invoice"))[1],
    }[trouble]
    with pytest.raises(budget.BillNotRecorded) as caught:
        call(lambda: "answer", bill=bill)
    if trouble == "store lost":
        path.with_name("away").rename(path)
    assert (caught.value.result, file_ledger.exposure()) == ("answer", 60)


def test_the_breaker_trips_on_failures_in_a_row_and_stops_before_reserving(call, file_ledger):
    breaker = FailureBreaker(limit=2)
    terms = ({"op": str(number), "maximum": 1, "breaker": breaker} for number in itertools.count())
    for fails in (True, False, True, True):
        if fails:
            with pytest.raises(KeyError):
                call(raising(KeyError()), **next(terms))
        else:
            call(lambda: "answer", **next(terms))
    with pytest.raises(budget.BreakerTripped, match="2 calls in a row"):
        call(never, **next(terms))
    assert file_ledger.status()["call_count"] == 4
    breaker.ok()
    call(lambda: (breaker.fail(), breaker.fail()), **next(terms))  # others trip it while this one runs
    assert breaker.tripped


def test_a_result_in_place_of_a_function_reserves_nothing(file_ledger):
    with pytest.raises(TypeError, match="send must be a function"):
        guarded_call(file_ledger, "answer", **TERMS)
    assert file_ledger.calls() == []


@pytest.mark.parametrize("guard", [guarded_call, guarded_call_async])
def test_a_lambda_around_a_coroutine_is_billed_after_it_ran(file_ledger, provider, guard):
    async def bill(result):
        return provider.billed, result

    pending = guard(file_ledger, lambda: request_async(provider.server_port, "ok"), bill=bill, **TERMS)
    assert asyncio.run(pending) == "answer"
    assert (file_ledger.exposure(), file_ledger.call("a")["evidence"]) == (PRICE, "answer")


async def awaited_at_once(ledger):
    async def bill(result):
        return invoice(result)

    return await guarded_call(ledger, lambda: asyncio.sleep(0), bill=bill, **TERMS)


@pytest.mark.parametrize(
    "start",
    [
        awaited_at_once,
        lambda ledger: guarded_call(ledger, partial(asyncio.sleep, 0), bill=invoice, **TERMS),
        lambda ledger: guarded_call_async(ledger, lambda: asyncio.sleep(0), bill=invoice, **TERMS),
    ],
)
def test_the_loop_runs_while_the_ledger_is_busy(path, file_ledger, start):
    loop_ran = []

    async def main():
        loop = asyncio.get_running_loop()

        def wait_for_the_loop(point):
            loop.call_soon_threadsafe((ran := threading.Event()).set)
            loop_ran.append(ran.wait(10))

        with Ledger.open(path, commit_hook=wait_for_the_loop) as ledger:
            await start(ledger)

    asyncio.run(main())
    assert loop_ran == [True] * 6


def test_a_plain_call_inside_a_coroutine_stays_plain(file_ledger):
    async def main():
        return await asyncio.sleep(0, guarded_call(file_ledger, lambda: "answer", bill=invoice, **TERMS))

    assert (asyncio.run(main()), file_ledger.exposure()) == ("answer", PRICE)


@types.coroutine
def cancelled_at(coroutine, number):
    """Run the coroutine, and cancel its task when it suspends for the given time."""
    steps = coroutine.__await__()
    resume = steps.send, None
    for count in itertools.count():
        try:
            awaited = resume[0](resume[1])
        except StopIteration:
            return "finished"
        if count == number:
            asyncio.current_task().cancel()
        try:
            resume = steps.send, (yield awaited)
        except asyncio.CancelledError as cancellation:
            resume = steps.throw, cancellation


def test_cancellation_at_each_await_never_hides_a_charge(path, provider):
    async def attempt(ledger, op, number):
        def send():
            return request_async(provider.server_port, "ok", op)

        terms = {**TERMS, "op": op, "bill": lambda result: (PRICE, op)}
        try:
            return await cancelled_at(guarded_call_async(ledger, send, **terms), number)
        except asyncio.CancelledError:
            return "cancelled"

    with Ledger.create(path, cap=10_000) as ledger:
        outcomes = []
        while "finished" not in outcomes:
            assert len(outcomes) < 30
            outcomes.append(asyncio.run(attempt(ledger, f"op{len(outcomes)}", len(outcomes))))
            assert provider.billed <= ledger.exposure()
        assert len(outcomes) > 5  # reserve, claim, connect, read and reconcile each suspend
        assert all(ledger.call(op)["state"] in ("unknown", "settled") for op in provider.ops)
        assert any(ledger.call(op)["state"] == "unknown" for op in provider.ops)
