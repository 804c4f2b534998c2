"""From a failed run to something that a person can read and run again."""

from typing import NamedTuple

from msgspec.structs import replace

from harness.errors import Inconclusive
from harness.history import History, Violation
from harness.judge import judge
from harness.results import Finding
from harness.running.record import Options, Run
from harness.running.runner import Runner
from harness.scenario.format import READER, Action, Scenario
from harness.scenario.schedule import KEEP_TRYING
from harness.search.exploration import Failure
from harness.search.shrink import shrink
from harness.search.timeline import timeline

_TRIES_TO_REPRODUCE = 3


class Counterexample(NamedTuple):
    finding: Finding
    scenario: Scenario
    history: History
    preemptions: int  # a bound within which a search meets it


def counterexample(
    runner: Runner, failure: Failure, workload: str, *, smallest: bool = True
) -> Counterexample:
    run, violation = failure.run, failure.violation
    scenario, reproduced = run.as_scenario(), True
    # A story is kept as its author wrote it, and each further run of a hang would take a whole timeout.
    if not run.timed_out and not scenario.is_story:
        if scenario.stress and _reproduce(runner, sequence := _as_sequence(run), violation, tries=1):
            scenario = sequence
        small = shrink(runner, scenario, violation.kind) if smallest and not scenario.stalls else scenario
        for candidate in [small, scenario][: 1 + (small != scenario)]:
            if again := _reproduce(runner, candidate, violation, _TRIES_TO_REPRODUCE):
                scenario, (run, violation) = candidate, again
                break
        else:
            reproduced = False
    moments = timeline(run, violation.call if run.scenario.stress else None)
    finding = Finding(
        violation.kind, violation.message, workload, scenario.cap, failure.number, failure.seconds, moments
    )
    finding.notes, finding.reproduced = run.notes, reproduced
    culprit = None if violation.call is None else run.history.calls[violation.call]
    if culprit and culprit.name == "reserve" and culprit.status == "raised":
        finding.notes.append("an exception is never a refusal: if this is one, catch it in the adapter")
    switches = sum(
        each.current not in ("", each.chosen) or KEEP_TRYING in each.chosen for each in run.decisions
    )
    workers = {call.worker for action in scenario.actions for call in action.together}
    return Counterexample(finding, scenario, run.history, switches + max(len(workers) - 2, 0))


def _reproduce(
    runner: Runner, scenario: Scenario, wanted: Violation, tries: int
) -> tuple[Run, Violation] | None:
    # A recovery time would have to be waited out. The failure was confirmed that way already.
    is_exact = not runner.traits.recovery_s
    for _ in range(tries):
        try:
            run = runner.run(scenario, Options(exact=is_exact, traced=scenario.is_scheduled))
            violation = judge(run.history)
        except Inconclusive:
            continue
        if violation and violation.kind == wanted.kind:
            return run, violation
    return None


def _as_sequence(run: Run) -> Scenario:
    """The calls of a free run, one at a time. Many faults need no overlap, and this form can shrink."""
    actions = []
    for event in run.events:
        if event.what == "killed":
            actions.append(Action(event.worker, "restart"))
        elif event.what == "begin" and event.worker != READER:
            actions.append(run.actions[event.call])
    return replace(run.scenario, actions=actions, stress=None)
