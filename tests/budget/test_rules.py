"""Properties of the pure rules over generated sequences of calls."""

from hypothesis import given, settings
from hypothesis import strategies as st

from budget import consistency, rules, values
from budget.records import Bill, View, Wallet

OPS = st.sampled_from("abc")
AMOUNTS = st.sampled_from([1, 40, 60, 100, 10**12])
BILLS = st.builds(Bill, OPS, st.just(0) | AMOUNTS, st.sampled_from("xyz"))
STEPS = st.lists(
    st.tuples(st.sampled_from(["reserve", "claim", "dispatch"]), OPS, AMOUNTS)
    | st.tuples(st.just("reconcile"), BILLS)
    | st.tuples(st.just("cancel"), OPS)
    | st.tuples(st.just("set_cap"), AMOUNTS, st.just("why"))
    | st.tuples(st.just("unfreeze"), st.just("why")),
    min_size=8,
    max_size=30,
)
NEXT_STATES = {None: {"reserved"}, "reserved": {"unknown", "cancelled"}, "unknown": {"settled"}}


class Books:
    """Applies changes in memory, and checks after each what must always hold."""

    def __init__(self):
        self.view = View(Wallet("id", "USD", 100, None, 100, None), 1, None, {}, set())
        self.audit = []

    def run(self, name, *arguments):
        if name == "dispatch":
            return self.run("reserve", *arguments), self.run("claim", *arguments)
        if name in ("reserve", "claim"):
            op, maximum = arguments
            intent = values.intent("t", {}, maximum, "q", "USD").canonical()
            arguments = (op, intent, maximum, None) if name == "reserve" else (op, intent)
        answer, change = getattr(rules, name)(self.view, *arguments)
        if change is not None:
            self.save(name, change)
            assert getattr(rules, name)(self.view, *arguments)[1] is None, "a repeat changes nothing"
        return answer

    def save(self, name, change):
        before, after, calls = self.view.wallet, change.wallet, dict(self.view.calls)
        for call in change.calls:
            assert call.state in NEXT_STATES[calls[call.op].state if call.op in calls else None]
            calls[call.op] = call
        evidence = [call.evidence for call in calls.values() if call.evidence]
        self.audit += change.audit
        self.view = self.view._replace(wallet=after, calls=calls, used_evidence=set(evidence))
        assert len(set(evidence)) == len(evidence)
        assert after.exposure <= max(before.exposure, after.cap) or (after.frozen and change.audit)
        assert not (before.frozen and name in ("reserve", "claim"))
        assert consistency.problems(after, self.audit, calls.values()) == []


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(STEPS, st.lists(BILLS, max_size=3))
def test_any_sequence_keeps_the_books_and_a_batch_equals_its_bills(steps, bills):
    together, singly = Books(), Books()
    for step in steps:
        together.run(*step)
        singly.run(*step)
    before = together.view
    outcomes = together.run("reconcile_all", bills)
    assert outcomes == [singly.run("reconcile", bill) for bill in bills]
    assert together.view == (singly.view if set(outcomes) <= set(rules.BILL_ACCEPTED) else before)
