"""Lists every way in which a scenario can end. It runs in a process of its own, since it forks."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec

from harness.checks.race import races
from harness.running.jobs import Jobs
from harness.running.runner import USUAL
from harness.scenario.format import Scenario
from harness.search.exploration import DEFAULT_PREEMPTIONS, Exploration, Limits
from harness.search.injection import inject_everywhere
from harness.search.schedules import search_schedules
from harness.targets.spec import parse_target


class Collector(Exploration):
    """Judges nothing, so that a search goes on past a violation."""

    def __init__(self, runner, preemptions):
        super().__init__(runner, Limits(preemptions=preemptions))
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


def outcomes(target, scenario, *, prune=True, preemptions=DEFAULT_PREEMPTIONS):
    """The distinct endings, each the answers in the order of the workers' names; and the number of runs.
    `scenario` is one, or the name of a workload of `race`."""
    with searcher(target) as search:
        return search(scenario, prune=prune, preemptions=preemptions)


@contextmanager
def searcher(target):
    """Gives a function like `outcomes`, all of whose searches one job makes."""
    command = [sys.executable, "-P", __file__, target]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def search(scenario, *, prune, preemptions=DEFAULT_PREEMPTIONS):
            process.stdin.write(msgspec.json.encode([scenario, prune, preemptions]) + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        try:
            yield search
        except BaseException:
            process.send_signal(signal.SIGINT)  # or a search that never ends would hold up the test run
            raise


def search_outcomes(scenario, prune, runner, preemptions=DEFAULT_PREEMPTIONS):
    scenario = races(runner.traits)[scenario] if isinstance(scenario, str) else scenario
    collector = Collector(runner, preemptions)
    if any(call.fault for call in scenario.calls()):
        inject_everywhere(collector, scenario)
    else:
        search_schedules(collector, scenario, reduces=prune)
    assert not collector.doubt, collector.doubt
    return [json.loads(ending) for ending in sorted(collector.endings)], collector.runs


if __name__ == "__main__":
    with Jobs(parse_target(sys.argv[1], Path()), 1, 10) as jobs:
        for line in sys.stdin:
            scenario, prune, preemptions = msgspec.json.decode(line, type=tuple[str | Scenario, bool, int])
            found = jobs.call(partial(search_outcomes, scenario, prune, preemptions=preemptions))
            print(json.dumps(found), flush=True)
