"""`scenarios`: do the scenario files give what the golden file says?"""

from functools import partial

from msgspec.structs import replace

from harness.checks.stories import run_story
from harness.checks.suite import Suite
from harness.checks.workload import Plan, Workload
from harness.history import Violation
from harness.scenario.format import Origin, Scenario
from harness.search.exploration import Exploration
from harness.settings import Settings
from harness.targets.spec import Traits


def plan(traits: Traits, settings: Settings) -> Plan:
    suite = Suite.load(settings)
    scenarios = suite.applicable(traits)
    if not scenarios:
        return Plan([], not_applicable=f"the scenarios are not for a {traits.kind} like this one")
    golden, unpaired = suite.expectations()
    workloads = []
    for name, scenario in scenarios.items():
        if name in golden:
            found = Origin("scenarios", name, "wrong_answer", expected=golden[name])
            workloads.append(Workload(name, partial(compare, replace(scenario, found=found))))
    return Plan(workloads, f"{len(workloads)} scenarios match the golden file", unpaired=unpaired)


def compare(scenario: Scenario, exploration: Exploration) -> None:
    exploration.check_limits()
    expected = scenario.found.expected if scenario.found else None
    run, _, mismatches, violation = run_story(exploration.runner, scenario, expected)
    run.scenario, run.notes = scenario, mismatches
    exploration.count(run)
    if violation or run.notes:
        exploration.note(run, violation or Violation("wrong_answer", run.notes.pop(0)))
