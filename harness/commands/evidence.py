"""Saves each counterexample as a scenario file, with the history that it gave."""

from pathlib import Path

from msgspec.structs import replace

from harness.judge.files import save_history
from harness.results import Finding
from harness.scenario.files import save_scenario
from harness.scenario.format import Origin
from harness.search.counterexample import Counterexample
from harness.settings import Settings
from harness.targets.spec import relative_to


def save_evidence(check: str, example: Counterexample, earlier: list[Finding], settings: Settings) -> None:
    """`earlier` are the check's findings so far, whose files must not be overwritten."""
    finding, scenario, history, preemptions = example
    folder = Path(settings.out)
    number = 1 + sum(each.kind == finding.kind for each in earlier if each.replay)
    stem = f"{check}-{finding.kind}" + (f"-{number}" if number > 1 else "")
    finding.replay, finding.history = str(folder / f"{stem}.toml"), str(folder / f"{stem}.history.json")
    expected = scenario.found.expected if scenario.found else None
    bound = min(max(preemptions, settings.preemptions), 100) if scenario.is_scheduled else None
    target, command = relative_to(settings.spec, folder)
    found = Origin(check, finding.workload, finding.kind, target, command, expected, bound)
    story = scenario.story or finding.message
    save_scenario(replace(scenario, story=story, found=found), Path(finding.replay))
    save_history(history, finding.history)
