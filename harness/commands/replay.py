"""`replay`: run a saved counterexample against the target as it is now."""

import os
import shlex
from functools import partial
from pathlib import Path

from harness.checks.scenarios import compare
from harness.checks.suite import fits
from harness.checks.workload import Workload
from harness.errors import Inconclusive, UsageError
from harness.reports.terminal import Terminal
from harness.reports.text import say
from harness.reports.wording import counted
from harness.running.jobs import Jobs
from harness.scenario.files import load_scenario
from harness.scenario.format import Origin, Scenario
from harness.search.exploration import Exploration, Limits
from harness.search.explore import explore
from harness.settings import Settings
from harness.targets.spec import TargetSpec, is_file_target, parse_command, parse_target

FREE_RUNS = 20  # of a scenario in which chance decides the order


def replay(path: Path, settings: Settings, *, target_given: bool) -> int:
    scenario = load_scenario(path)
    found = scenario.found
    spec = _target(found, path.parent) if found and not target_given else settings.spec
    workload = Workload(found.workload if found else path.stem, partial(_search, scenario), shrinks=False)
    with Jobs(spec, 1, settings.call_timeout) as jobs:
        traits = jobs.traits()
        if not fits(scenario, traits):
            raise UsageError(
                f"{path}: it makes calls that {spec.label} does not have. Name the right target."
            )
        limits = Limits(fail_fast=True, preemptions=max(settings.preemptions, scenario.most_preemptions))
        outcome = jobs.call(partial(workload.run, limits))
    with Terminal() as terminal:
        for example in outcome.counterexamples:
            example.finding.replay = str(path)
            terminal.finding(found.check if found else "replay", example.finding)
    if outcome.verdict == "inconclusive":
        raise Inconclusive(outcome.reason)
    if outcome.verdict == "pass":
        say(f"PASS {path}: no violation in {counted(outcome.runs, 'run')} against {spec.label}")
    return int(outcome.verdict == "fail")


def _target(found: Origin, folder: Path) -> TargetSpec:
    if found.command:
        return parse_command(shlex.join(found.command), folder)
    target = found.target or "sqlite"
    return parse_target(os.path.relpath(folder / target) if is_file_target(target) else target, Path())


def _search(scenario: Scenario, exploration: Exploration) -> None:
    if scenario.is_story:
        compare(scenario, exploration)
    elif scenario.is_scheduled:
        # An edit moves the steps, so the saved choices may miss a fault that is still there. Then search.
        run, violation = exploration.observe(scenario)
        if violation:
            exploration.note(run, violation)
        else:
            explore(exploration, scenario)
            if not (exploration.doubt or run.steps() or exploration.saw_changes):
                exploration.doubt = "it made no storage step."
    else:
        runs_freely = scenario.stress or any(action.together for action in scenario.actions)
        for _ in range(FREE_RUNS if runs_freely else 1):
            exploration.attempt(scenario)
