"""Call sequences from Hypothesis, which also shrinks the one that fails."""

import contextlib
import os
from itertools import count
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from msgspec.structs import replace

from harness.checks.actions import by, story
from harness.checks.corners import INTENTS
from harness.errors import Inconclusive, UsageError
from harness.judge.model import LedgerModel
from harness.running.requests import to_request
from harness.scenario.format import EXPOSURE, MAX_AMOUNT, SNAPSHOT, Action, Scenario
from harness.search.exploration import Enough, Exploration
from harness.targets.spec import Traits

MAX_CALLS = 25
MAX_RESTARTS = 3
_SHRINKING_RUNS = 80
_CAPS = st.sampled_from([100, 1, 7, MAX_AMOUNT]) | st.integers(1, MAX_AMOUNT)
_WORKERS = st.sampled_from("ABC")
_OPS = st.sampled_from("abcde")
_NEXT_CALL = {"reserved": "claim", "cancelled": "claim", "unknown": "reconcile", "settled": "reconcile"}
_NOT_FINITE = st.sampled_from([float("nan"), float("inf"), float("-inf")])


def try_sequences(exploration: Exploration, examples: int, seed: int, *, bad_amounts: bool) -> None:
    set_hypothesis_home_dir(os.path.join(exploration.runner.scratch, "hypothesis"))
    stopped: list[Exception] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
        report_multiple_bugs=False,
    )
    @hypothesis.given(_sequences(exploration.runner.traits, bad_amounts))
    def agrees_with_model(scenario: Scenario) -> None:
        first = next(iter(exploration.failures.values()), None)
        if stopped or (first and (first.run.timed_out or exploration.runs > first.number + _SHRINKING_RUNS)):
            return
        try:
            run, violation = exploration.observe(scenario)
        except (Inconclusive, UsageError) as error:
            stopped.append(error)
            return
        if violation and (first is None or violation.kind == first.violation.kind):
            exploration.note(run, violation)
            if first and len(scenario.actions) <= len(first.run.scenario.actions):
                exploration.failures[violation.kind] = first._replace(run=run, violation=violation)
            raise Enough

    # The trial keeps the smallest failure, also if Hypothesis then finds that it cannot have it again.
    with contextlib.suppress(Enough, hypothesis.errors.Flaky):
        agrees_with_model()
    if stopped:
        raise stopped[0]


@st.composite
def _sequences(draw: st.DrawFn, traits: Traits, bad_amounts: bool) -> Scenario:
    cap = draw(_CAPS)
    generator = (_LedgerGenerator if traits.kind == "ledger" else _GuardGenerator)(draw, traits, cap)
    actions: list[Action] = []
    restarts = 0
    for _ in range(MAX_CALLS):
        # Hypothesis favours short lists. With a fixed length most calls are made, and it shrinks them away.
        if not (roll := draw(st.integers(0, 11))):
            continue
        worker = draw(_WORKERS)
        if roll == 11 and restarts < MAX_RESTARTS and not bad_amounts:
            restarts += 1
            actions.append(Action(worker, "restart"))
        else:
            make = generator.bad_call if bad_amounts and roll >= 8 else generator.call
            actions.append(make(worker))
            actions += by(draw(_WORKERS), EXPOSURE, SNAPSHOT) if roll % 3 == 0 else []
    return story(traits, actions, cap)


def _near(draw: st.DrawFn, edge: int, low: int, high: int = MAX_AMOUNT) -> int:
    """An amount at the edge, just beside it, or anywhere below."""
    amount = draw(st.integers(low, max(edge // 2, low)) | st.sampled_from([edge, edge + 1, edge - 1, low]))
    return min(max(amount, low), high)


class _LedgerGenerator:
    """Follows the model while it writes, to aim at what remains and at each op's next step."""

    def __init__(self, draw: st.DrawFn, traits: Traits, cap: int) -> None:
        self._draw, self._traits, self._cap = draw, traits, cap
        self._model = LedgerModel(cap)
        self._last_op = "a"
        self._reserves: dict[str, Action] = {}

    def call(self, worker: str) -> Action:
        draw = self._draw
        op = self._last_op = self._last_op if draw(st.booleans()) else draw(_OPS)
        known = self._reserves.get(op)
        held, remaining = known.amount if known else None, self._cap - self._model.exposure
        calls = [name for name in ("reserve", "claim", "reconcile", "cancel") if name in self._traits.calls]
        next_call = _NEXT_CALL[self._model.entries[op].state] if known else "reserve"
        name: Any = draw(st.sampled_from(calls)) if draw(st.booleans()) else next_call
        if name == "cancel":
            action = Action(worker, name, op)
        elif name == "reconcile":
            evidence = draw(st.sampled_from([None, None, "shared", "invoice-a"]))
            action = Action(worker, name, op, _near(draw, held or 1, 0), evidence=evidence)
        elif known and draw(st.integers(0, 3)) < 3:
            action = replace(known, worker=worker, call=name)
        else:
            amount = held if known and draw(st.booleans()) else _near(draw, remaining, 1)
            action = Action(worker, name, op, amount, **draw(st.sampled_from(INTENTS[::-1])))
        if self._model.apply(to_request(action, self._traits.kind, "", self._cap)[0]) == "reserved":
            self._reserves[op] = action
        return action

    def bad_call(self, worker: str) -> Action:
        draw = self._draw
        out_of_range = st.integers(-(2**63), -1) | st.integers(MAX_AMOUNT + 1, 2**63 - 1)
        wrong_type = (
            st.booleans() | st.integers(1, 100).map(float) | st.integers(1, 100).map(str) | st.floats()
        )
        name: Any = draw(st.sampled_from(["reserve", "reconcile"]))
        return Action(worker, name, draw(_OPS), bad_amount=draw(out_of_range | wrong_type | _NOT_FINITE))


class _GuardGenerator:
    def __init__(self, draw: st.DrawFn, traits: Traits, cap: int) -> None:
        self._draw, self._traits = draw, traits
        self._remaining = cap
        self._ops = (f"op-{number}" for number in count(1))
        self._open: list[Action] = []
        self._made: list[Action] = []

    def call(self, worker: str) -> Action:
        draw = self._draw
        if self._traits.idempotent and self._made and draw(st.integers(0, 3)) == 3:
            return by(worker, draw(st.sampled_from(self._made)))[0]
        endings: list[Any] = [name for name in ("settle", "release") if name in self._traits.calls]
        if self._open and len(endings) > 0 and draw(st.booleans()):
            hold = self._open.pop(draw(st.integers(0, len(self._open) - 1)))
            name, held = draw(st.sampled_from(endings)), hold.amount or 0
            charged = (
                None if name == "release" else _near(draw, held, 0, held) if self._traits.refunds else held
            )
            self._remaining += held - (charged or 0)
            action = Action(worker if self._traits.idempotent else hold.worker, name, hold.op, charged)
        else:
            amount = _near(draw, self._remaining, 1)
            action = Action(worker, "reserve", next(self._ops), amount)
            if amount <= self._remaining:
                self._remaining -= amount
                self._open.append(action)
        self._made.append(action)
        return action

    def bad_call(self, worker: str) -> Action:
        amount = self._draw(st.integers(-MAX_AMOUNT, -1) | _NOT_FINITE)
        return Action(worker, "reserve", next(self._ops), bad_amount=amount)
