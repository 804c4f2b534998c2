"""Long histories are decided within an amount of work that grows with their length."""

import pytest
from msgspec.structs import replace

from harness.judge import judge
from harness.judge.ledger.points import NEVER, plan_points
from harness.judge.ledger.refute import Refuter
from harness.judge.ledger.search import Search
from harness.judge.model import LedgerModel
from harness.judge.work import WorkLimit
from tests.judge.simulate import long_guard_history, long_ledger_history, shared_ledger_history

CALLS = 10_000


def without_snapshot(history):
    return replace(history, calls=history.calls[:-1])


def with_late_change(history, change):
    calls = list(history.calls)
    index = next(i for i in range(len(calls) * 97 // 100, len(calls)) if change(calls[i]) is not None)
    calls[index] = replace(calls[index], answer=change(calls[index]))
    return replace(history, calls=calls), index


def one_more(call):
    return call.answer + 1 if call.name == "exposure" else None


@pytest.mark.parametrize("simulate", [long_ledger_history, shared_ledger_history])
@pytest.mark.parametrize("largest", [30, 10**10])
@pytest.mark.parametrize("reading_rate", [0, 0.05])
def test_true_ledger_histories_pass(simulate, largest, reading_rate):
    history = simulate(CALLS, largest=largest, reading_rate=reading_rate)
    assert judge(history, limit_units=5 * CALLS) is None
    assert judge(without_snapshot(history), limit_units=30 * CALLS) is None


@pytest.mark.parametrize("form", [lambda history: history, without_snapshot], ids=["snapshot", "none"])
@pytest.mark.parametrize(
    "change",
    [one_more, lambda call: "replayed" if call.answer == "settled" else None],
    ids=["reading", "bill"],
)
def test_one_late_impossible_answer_is_found(form, change):
    twin, index = with_late_change(form(long_ledger_history(CALLS)), change)
    violation = judge(twin, limit_units=30 * CALLS)
    assert (violation.kind, violation.call) == ("wrong_answer", index)


def test_interrupted_calls_that_all_landed_do_not_hide_a_reading_that_is_off_by_one():
    twin, index = with_late_change(long_ledger_history(CALLS, largest=30, landing_rate=1), one_more)
    assert judge(twin, limit_units=30 * CALLS).call == index


def test_narrowing_interrupted_calls_never_refutes_a_true_history():
    pinned = postponed = 0
    for seed in range(12):
        simulate = (long_ledger_history, shared_ledger_history)[seed % 2]
        history = simulate(1_000, seed, largest=(30, 10**6)[seed // 2 % 2], kills=10, reading_rate=0.2)
        work = WorkLimit(NEVER)
        points = plan_points((history if seed % 3 else without_snapshot(history)).calls, work)
        search = Search(points, LedgerModel(history.cap), work)
        assert search.run(NEVER)
        search.furthest = 700  # as if it were stuck there
        refuter = Refuter(search, points)
        windows = [(point, point.opens, point.closes) for point in refuter.unpinned]
        assert refuter.refute(5_000) is refuter.refute(5_000) is None
        pinned += sum(point.closes < closes for point, _, closes in windows)
        postponed += sum(point.opens > opens for point, opens, _ in windows)
        assert refuter.whole.window(NEVER - 1, work, relaxed=False).run(NEVER)
    assert min(pinned, postponed) > 2


@pytest.mark.parametrize("kills", [20, 200])
def test_true_guard_histories_pass(kills):
    assert judge(long_guard_history(CALLS, largest=10**10, kills=kills), limit_units=CALLS) is None


def test_a_guards_reading_that_is_off_by_one_is_found_among_interrupted_calls():
    twin, index = with_late_change(long_guard_history(CALLS, largest=10**10), one_more)
    violation = judge(twin)
    assert (violation.kind, violation.call) == ("wrong_answer", index)
