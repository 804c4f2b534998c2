"""Finds the calls that do something rare, such as compact a log or split a page, and strikes those too."""

import re
from collections import Counter

from harness.checks.steps import long_op, reserve, story
from harness.checks.victims import Victim
from harness.gate.access import Action
from harness.scenario.format import FaultKind, Step
from harness.search.explore import explore
from harness.search.trial import Trial

CALLS = 130
CAP = 1000
_FIRST_USUAL_CALLS = 2


def strike_rare_calls(kind: FaultKind, trial: Trial) -> None:
    traits = trial.bench.traits
    calls = [reserve(long_op(number), 1) for number in range(CALLS)]
    run = trial.attempt(story(traits, [Step(together=calls, schedule=[])], CAP))
    usual: Counter[tuple[Action, str]] = Counter()
    rare: dict[str, int] = {}
    for number, call in enumerate(calls):
        steps = Counter(
            (step.action, _ending(step.name)) for step in run.accesses(call) if step.changes_storage
        )
        if number >= _FIRST_USUAL_CALLS and (more := steps - usual):
            rare.setdefault("a new kind of step" if more.keys() - usual.keys() else "more steps", number)
        # The first call may also set things up, so it is no measure of how many steps are usual.
        usual |= steps if number else Counter(steps.keys())
    for number in rare.values():
        victim = Victim(calls[:number], calls[number], number, number + 1, CAP)
        explore(trial, story(traits, [*victim.struck(kind), *victim.recovery(traits)], CAP))


def _ending(name: str) -> str:
    """The rest of a name may hold a pid, an op or random letters."""
    found = re.search(r"[.-][a-z]{1,7}$", name)
    return found[0] if found else ""
