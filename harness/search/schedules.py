"""Every interleaving of a group of calls within a bound on preemptions, the shallow ones first."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.running.record import Decision, Options, Run
from harness.scenario.format import Scenario
from harness.scenario.schedule import KEEP_TRYING
from harness.search.exploration import Exploration
from harness.search.reduction import commuting_steps, is_switch_point, unaffected_steps
from harness.steps.sqlite import SqliteFiles, meets
from harness.steps.step import Step


class _Branch(NamedTuple):
    decisions: list[Decision]
    fixed: int  # how many of them an earlier run has varied already
    covered_to: int  # a preemption up to this event gives what one in another branch does
    sqlite: SqliteFiles


class _SqliteLosesItsLocks(Exception):
    """The target moves or closes SQLite's files, so its transactions are no longer atomic."""


def bound_for(workers: int, preemptions: int) -> int:
    return max(preemptions - (workers - 2), min(preemptions, 1))


def search_schedules(
    exploration: Exploration, scenario: Scenario, first: str = "", *, reduces: bool = True
) -> bool:
    """True if the bound left nothing out. With `first`, only the schedules in which that worker starts, so
    that jobs can share a search."""
    try:
        return _Search(exploration, scenario, prunes=reduces, trusts_sqlite=reduces).run(first)
    except _SqliteLosesItsLocks:
        return _Search(exploration, scenario, prunes=reduces, trusts_sqlite=False).run(first)


def sample_schedules(exploration: Exploration, scenario: Scenario, samples: int, seed: str) -> None:
    """Random schedules past the bound. They are extra, so a time limit just ends them."""
    for number in range(samples):
        if not exploration.out_of_time:
            exploration.attempt(scenario.with_schedule([]), Options(seed=f"{seed} {number}"))


class _Search:
    def __init__(
        self, exploration: Exploration, scenario: Scenario, *, prunes: bool, trusts_sqlite: bool
    ) -> None:
        self._exploration, self._scenario = exploration, scenario
        self._prunes, self._trusts_sqlite = prunes, trusts_sqlite
        raced = scenario.actions[scenario.raced].together
        self._workers = len({call.worker for call in raced})
        # Opens have many steps. After a kill, which has several places, they count as one more worker.
        opens = any(call.call == "open" for call in raced)
        is_costly = opens and any(call.fault for call in scenario.calls())
        self._bound = bound_for(self._workers + is_costly, exploration.limits.preemptions)
        self._foreign: dict[object, Step] = {}  # what else reads or writes SQLite's files, in any run so far
        self._is_complete = True
        self._by_cost: list[list[_Branch]] = [[] for _ in range(self._bound)]

    def run(self, first: str) -> bool:
        list(self._with_free_choices([first] if first else [], 0))
        for cost, branches in enumerate(self._by_cost, 1):
            for branch in branches:
                self._preempt_everywhere(branch, cost)
        return self._is_complete

    def _preempt_everywhere(self, branch: _Branch, cost: int) -> None:
        # With more workers and preemptions to spare, a third could act where these runs do not show it.
        may_prune = self._prunes and (self._workers == 2 or cost == self._bound)
        covered_to: dict[str, int] = {}  # by the task that takes over: an index of events
        for index, decision in enumerate(branch.decisions):
            if index < branch.fixed or not decision.current:
                continue
            around = [each.next_step for each in branch.decisions[index - 1 : index + 1] if each.next_step]
            is_exposed = any(meets(step, foreign) for step in around for foreign in self._foreign.values())
            if not is_exposed and not is_switch_point(decision, branch.sqlite):
                continue
            for option, choices in _alternatives(branch.decisions, index):
                if decision.event > covered_to.get(option, branch.covered_to):
                    runs = self._with_free_choices(choices, cost)
                    same = min(commuting_steps(run, decision, sqlite) for run, sqlite in runs)
                    covered_to[option] = decision.event + (same if may_prune else 0)

    def _with_free_choices(self, choices: list[str], cost: int) -> Iterator[tuple[Run, SqliteFiles]]:
        """This run, and all that differ from it only where nobody is preempted."""
        run = self._exploration.attempt(self._scenario.with_schedule(choices))
        sqlite = SqliteFiles(run.steps(), is_trusted=self._trusts_sqlite)
        if self._trusts_sqlite and sqlite.loses_its_locks:
            raise _SqliteLosesItsLocks
        self._foreign.update(((step.path, step.kind, step.start, step.end), step) for step in sqlite.foreign)
        yield run, sqlite
        if run.diverged or len(run.decisions) < len(choices):  # or it was over before its race
            return
        if cost < self._bound:
            covered_to, last = -1, len(choices) - 1
            if choices and self._prunes and self._workers == 2 and run.decisions[last].current:
                covered_to = run.decisions[last].event + unaffected_steps(run, last, sqlite)
            self._by_cost[cost].append(_Branch(run.decisions, len(choices), covered_to, sqlite))
        elif any(each.current or KEEP_TRYING in each.options[-1] for each in run.decisions[len(choices) :]):
            self._is_complete = False
        for index in range(len(choices), len(run.decisions)):
            if not run.decisions[index].current:
                for option, longer in _alternatives(run.decisions, index):
                    # To keep trying counts as a preemption, but belongs here: it widens what the others do.
                    if (new_cost := cost + option.endswith(KEEP_TRYING)) <= self._bound:
                        yield from self._with_free_choices(longer, new_cost)


def _alternatives(decisions: list[Decision], index: int) -> Iterator[tuple[str, list[str]]]:
    for option in decisions[index].options:
        if option != decisions[index].chosen:
            yield option, [*(decision.chosen for decision in decisions[:index]), option]
