"""Finds calls that do something rare, such as compact a log or split a page, and injects faults there."""

import re
from collections import Counter

from harness.checks.actions import long_op, reserve, story
from harness.checks.cases import Case
from harness.scenario.format import Action, FaultKind
from harness.search.exploration import Exploration
from harness.search.explore import explore

CALLS = 130
CAP = 1000
_FIRST_USUAL_CALLS = 2


def inject_in_rare_calls(kind: FaultKind, exploration: Exploration) -> None:
    traits = exploration.runner.traits
    calls = [reserve(long_op(number), 1) for number in range(CALLS)]
    run = exploration.attempt(story(traits, [Action(together=calls, schedule=[])], CAP))
    usual: Counter[tuple[object, str]] = Counter()
    rare: dict[str, int] = {}
    for number, call in enumerate(calls):
        steps: Counter[tuple[object, str]] = Counter(
            (step.kind, _ending(step.name)) for step in run.steps(call) if step.changes_store
        )
        if number >= _FIRST_USUAL_CALLS and (more := steps - usual):
            rare.setdefault("a new kind of step" if more.keys() - usual.keys() else "more steps", number)
        # The first call may also set things up, so it is no measure of how many steps are usual.
        usual |= steps if number else Counter(steps.keys())
    for number in rare.values():
        case = Case(calls[:number], calls[number], number, number + 1, CAP)
        explore(exploration, story(traits, [*case.faulted(kind), *case.recovery(traits)], CAP))


def _ending(name: str) -> str:
    """The rest of a name may hold a pid, an op or random letters."""
    found = re.search(r"[.-][a-z]{1,7}$", name)
    return found[0] if found else ""
