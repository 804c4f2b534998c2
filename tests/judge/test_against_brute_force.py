"""The judge and a search of every order must agree, in both directions."""

import random
from collections import Counter

import pytest

from harness.judge import judge
from harness.judge.effort import Effort
from harness.judge.ledger.bounds import safety_violation
from harness.judge.ledger.steps import NEVER, plan_steps
from harness.judge.ledger.windows import Remainder
from harness.judge.model import ABSENT, LedgerModel
from harness.judge.states import OUTCOMES
from tests.judge.brute import guard_is_explainable, ledger_is_explainable, ledger_step
from tests.judge.generate import guard_history, ledger_history, with_one_change

SEEDS = range(6_000)
GUARD_KINDS = {None, "overspend", "lost_charge", "phantom_charge", "wrong_answer"}


@pytest.mark.parametrize(
    ("generate", "is_explainable", "kinds"),
    [
        (ledger_history, ledger_is_explainable, {*GUARD_KINDS, "double_dispatch"}),
        (guard_history, guard_is_explainable, GUARD_KINDS),
    ],
)
def test_verdicts_agree(generate, is_explainable, kinds):
    seen = Counter()
    for seed in SEEDS:
        rng = random.Random(seed)
        original = generate(rng)
        for history in (original, with_one_change(rng, original)):
            violation = judge(history)
            assert (violation is None) == is_explainable(history), (seed, violation, history)
            seen[violation and violation.kind] += 1
    assert set(seen) == kinds
    assert min(seen.values()) > 50


def test_the_model_gives_every_outcome_as_the_plain_rules_do_and_in_the_states_that_the_table_lists():
    seen = set()
    for seed in range(1_000):
        history = ledger_history(random.Random(seed), most_calls=20)
        model, rows = LedgerModel(history.cap), {}
        for call in history.calls:
            expected, rows = ledger_step(rows, history.cap, call)
            before = model.entries.get(call.op, ABSENT).state
            assert model.apply(call) == expected, seed
            if call.name in OUTCOMES:
                seen.add((call.name, expected, "cancelled" if expected == "cancelled" else before))
    assert seen == {
        (name, outcome, state)
        for name in OUTCOMES
        for outcome, states in OUTCOMES[name].items()
        for state in states
    }


def test_no_short_cut_refutes_a_true_history():
    """Bounds and windows are used only on long histories, where no brute force could check them."""
    for seed in range(3_000):
        rng = random.Random(seed)
        history, effort = ledger_history(rng, most_calls=16), Effort(NEVER)
        assert safety_violation(history) is None, seed
        steps = sorted(plan_steps(history.calls, effort), key=lambda step: step.opens)
        remainder = Remainder(LedgerModel(history.cap), steps)
        for began in sorted(rng.sample(range(30), 3)):
            remainder = remainder.since(began) or remainder
            ended = rng.choice([began + rng.randint(0, 12), 200])
            for blurred in (False, True):
                assert remainder.window(ended, effort, blurred=blurred).run(NEVER), (seed, began, ended)
