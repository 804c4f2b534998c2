"""Lists every way in which a scenario can end. It runs in a process of its own, since it forks."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import msgspec

from harness.checks.race import races
from harness.running.jobs import Jobs
from harness.running.runner import USUAL
from harness.scenario.format import Scenario
from harness.search.exploration import Exploration, Limits
from harness.search.injection import inject_everywhere
from harness.search.schedules import search_schedules
from harness.targets.spec import parse_target


class Collector(Exploration):
    """Judges nothing, so that a search goes on past a violation."""

    def __init__(self, runner):
        super().__init__(runner, Limits())
        self.endings = set()

    def observe(self, scenario, options=USUAL):
        run = self.runner.run(scenario, options)
        self.count(run)
        calls = sorted(
            (call for call in run.history.calls if call.name != "open"), key=lambda call: call.worker
        )
        self.endings.add(
            msgspec.json.encode([call.answer if call.status == "returned" else call.status for call in calls])
        )
        return run, None


def outcomes(target, scenario, *, prune=True):
    """The distinct endings, each the answers in the order of the workers' names; and the number of runs.
    `scenario` is one, or the name of a workload of `race`."""
    request = msgspec.json.encode([target, scenario, prune])
    ended = subprocess.run(
        [sys.executable, "-P", __file__], input=request, stdout=subprocess.PIPE, check=True, timeout=220
    )
    return json.loads(ended.stdout)


def search_outcomes(scenario, prune, runner):
    scenario = races(runner.traits)[scenario] if isinstance(scenario, str) else scenario
    collector = Collector(runner)
    if any(call.fault for call in scenario.calls()):
        inject_everywhere(collector, scenario)
    else:
        search_schedules(collector, scenario, reduces=prune)
    assert not collector.doubt, collector.doubt
    return [json.loads(ending) for ending in sorted(collector.endings)], collector.runs


if __name__ == "__main__":
    target, scenario, prune = msgspec.json.decode(
        sys.stdin.buffer.read(), type=tuple[str, str | Scenario, bool]
    )
    with Jobs(parse_target(target, Path()), 1, 10) as jobs:
        print(json.dumps(jobs.call(partial(search_outcomes, scenario, prune))))
