"""Saves each counterexample as a scenario file, with the history that it gave."""

from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from harness.judge.files import save_history
from harness.scenario.files import save_scenario
from harness.scenario.format import Origin
from harness.search.counterexample import Counterexample
from harness.settings import Settings
from harness.targets.spec import TargetSpec, relative_to


class Evidence:
    def __init__(self, spec: TargetSpec, settings: Settings) -> None:
        self._spec = spec
        self._folder = Path(settings.out)
        self._preemptions = settings.preemptions
        self._saved: Counter[str] = Counter()

    def save(self, check: str, example: Counterexample) -> None:
        finding, scenario, history, preemptions = example
        stem = f"{check}-{finding.kind}"
        self._saved[stem] += 1
        if self._saved[stem] > 1:
            stem += f"-{self._saved[stem]}"
        finding.replay = str(self._folder / f"{stem}.toml")
        finding.history = str(self._folder / f"{stem}.history.json")
        expected = scenario.found.expected if scenario.found else None
        bound = min(max(preemptions, self._preemptions), 100) if scenario.is_scheduled else None
        found = Origin(
            check, finding.workload, finding.kind, *relative_to(self._spec, self._folder), expected, bound
        )
        save_scenario(
            replace(scenario, story=scenario.story or finding.message, found=found), Path(finding.replay)
        )
        save_history(history, Path(finding.history))
