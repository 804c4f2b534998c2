"""Every interleaving of a group of calls within a bound on preemptions, the shallow ones first."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from harness.running.record import Decision, Run
from harness.scenario.format import Scenario
from harness.scenario.schedule import KEEP_TRYING
from harness.search.independence import commuting_steps, unaffected_steps
from harness.search.trial import Trial

DEFAULT_PREEMPTIONS = 2  # for two workers; each further worker takes one off, down to one


class _Branch(NamedTuple):
    decisions: list[Decision]
    fixed: int  # how many of them an earlier run has varied already
    covered_to: int  # a preemption up to this event gives what one in another branch does


def search_schedules(
    trial: Trial, scenario: Scenario, preemptions: int, *, first: str = "", prune: bool = True
) -> None:
    """With `first`, only the schedules in which that worker starts, so that jobs can share a search."""
    workers = len({call.worker for call in scenario.actions[scenario.raced].together})
    bound = max(preemptions - (workers - 2), min(preemptions, 1))
    by_cost: list[list[_Branch]] = [[] for _ in range(bound + 1)]

    def with_free_choices(choices: list[str], cost: int) -> Iterator[Run]:
        """This run, and all that differ from it only where nobody is preempted."""
        run = trial.attempt(scenario.with_schedule(choices))
        yield run
        if run.diverged:
            return
        if cost < bound:
            last = run.decisions[len(choices) - 1] if choices and prune and workers == 2 else None
            covered_to = last.event + unaffected_steps(run, len(choices) - 1) if last and last.current else -1
            by_cost[cost].append(_Branch(run.decisions, len(choices), covered_to))
        for index in range(len(choices), len(run.decisions)):
            if not run.decisions[index].current:
                for option, longer in _alternatives(run.decisions, index):
                    # Pressing on counts as a preemption, but belongs here: it widens what the others do.
                    if (new_cost := cost + option.endswith(KEEP_TRYING)) <= bound:
                        yield from with_free_choices(longer, new_cost)

    for _ in with_free_choices([first] if first else [], 0):
        pass
    for cost in range(1, bound + 1):
        # With more workers and preemptions to spare, a third could act where these runs do not show it.
        may_prune = prune and (workers == 2 or cost == bound)
        for decisions, fixed, covered in by_cost[cost - 1]:
            covered_to: dict[str, int] = {}  # by the worker that takes over: an index of events
            for index in range(fixed, len(decisions)):
                decision = decisions[index]
                for option, choices in _alternatives(decisions, index) if decision.current else ():
                    if decision.event > covered_to.get(option, covered):
                        same = min(commuting_steps(run, decision) for run in with_free_choices(choices, cost))
                        covered_to[option] = decision.event + (same if may_prune else 0)


def sample_schedules(trial: Trial, scenario: Scenario, samples: int, seed: str) -> None:
    """Random schedules past the bound. They are extra, so a time limit just ends them."""
    for number in range(samples):
        if not trial.out_of_time:
            trial.attempt(scenario.with_schedule([]), dice=random.Random(f"{seed} {number}"))


def _alternatives(decisions: list[Decision], index: int) -> Iterator[tuple[str, list[str]]]:
    for option in decisions[index].options:
        if option != decisions[index].chosen:
            yield option, [*(decision.chosen for decision in decisions[:index]), option]
