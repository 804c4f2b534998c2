"""Finds the calls that do something rare, such as compacting a log, so that faults can strike those too."""

import re

from harness.checks.steps import reserve, story
from harness.checks.victims import Victim
from harness.scenario.format import FaultKind, Step
from harness.search.explore import explore
from harness.search.trial import Trial

CALLS = 130
CAP = 1000
_MAX_RARE_CALLS = 2


def strike_rare_calls(kind: FaultKind, trial: Trial) -> None:
    traits = trial.bench.traits
    calls = [reserve(f"op-{number}", 1) for number in range(CALLS)]
    run = trial.attempt(story(traits, [Step(together=calls, schedule=[])], CAP))
    usual: set[tuple[str, str]] = set()
    rare: list[int] = []
    for number, call in enumerate(calls):
        steps = {(step.action, _ending(step.name)) for step in run.accesses(call) if step.changes_storage}
        rare += [number] if number > 1 and steps - usual else []
        usual |= steps
    for number in rare[:_MAX_RARE_CALLS]:
        victim = Victim(calls[:number], calls[number], number, number + 1, CAP)
        explore(trial, story(traits, [*victim.struck(kind), *victim.recovery(traits)], CAP))


def _ending(name: str) -> str:
    """The rest of a name may hold a pid, an op or random letters."""
    found = re.search(r"[.-][a-z]{1,7}$", name)
    return found[0] if found else ""
