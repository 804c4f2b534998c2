"""`scenarios`: do the scenario files give what the golden file says?"""

import contextlib
from functools import partial

from msgspec.structs import replace

from harness.checks.stories import mismatches, run_story
from harness.checks.suite import Suite
from harness.checks.workload import Plan, Workload
from harness.errors import Inconclusive
from harness.history import Violation
from harness.judge import judge
from harness.running.bench import Bench
from harness.running.record import Run
from harness.scenario.format import Origin, Scenario
from harness.search.trial import Trial
from harness.settings import Settings
from harness.targets.spec import Traits


def plan(traits: Traits, settings: Settings) -> Plan:
    suite = Suite.load(settings)
    scenarios = suite.applicable(traits)
    if not scenarios:
        return Plan([], not_applicable=f"the scenarios are not for a {traits.kind} like this one")
    golden, unpaired = suite.expectations()
    workloads = [
        Workload(
            name,
            partial(
                compare,
                replace(scenario, found=Origin("scenarios", name, "wrong_answer", expected=golden[name])),
            ),
        )
        for name, scenario in scenarios.items()
        if name in golden
    ]
    return Plan(workloads, f"{len(workloads)} scenarios match the golden file", unpaired=unpaired)


def compare(scenario: Scenario, trial: Trial) -> None:
    trial.check_limits()
    run, violation = against_golden(trial.bench, scenario)
    trial.count(run)
    if violation:
        trial.note(run, violation)


def against_golden(bench: Bench, scenario: Scenario) -> tuple[Run, Violation | None]:
    expected = scenario.found.expected if scenario.found else None
    run, seen = run_story(bench, scenario, expected)
    run.scenario = scenario
    if expected is None:
        return run, judge(run.history)
    run.notes = mismatches(expected, seen, bench.traits)
    if not run.notes:
        return run, None
    with contextlib.suppress(Inconclusive):
        if not scenario.control and (violation := judge(run.history)):
            return run, violation
    return run, Violation("wrong_answer", run.notes.pop(0))
