"""A folder of scenarios, paired with its golden file."""

from pathlib import Path
from typing import NamedTuple

from harness.documents import fold
from harness.scenario import bundled
from harness.scenario.files import load_scenario, scenario_paths
from harness.scenario.format import Result, Scenario
from harness.scenario.golden import load_golden
from harness.settings import Settings
from harness.targets.spec import Traits


class Suite(NamedTuple):
    scenarios: dict[str, Scenario]
    golden_path: Path

    @staticmethod
    def load(settings: Settings) -> "Suite":
        folder = Path(settings.scenarios or bundled.SCENARIOS)
        is_bundled = folder.resolve() == bundled.SCENARIOS
        golden = Path(settings.golden or (bundled.GOLDEN if is_bundled else folder / "results.json"))
        return Suite({name: load_scenario(path) for name, path in scenario_paths(folder).items()}, golden)

    def applicable(self, traits: Traits) -> dict[str, Scenario]:
        """The control says nothing about the target, so by itself it applies only if it is all there is."""
        own = {name for name, scenario in self.scenarios.items() if not scenario.control}
        fitting = {name: scenario for name, scenario in self.scenarios.items() if fits(scenario, traits)}
        return {} if own and own.isdisjoint(fitting) else fitting

    def expectations(self) -> tuple[dict[str, Result], dict[str, str]]:
        """The golden entries by scenario, and by name what does not pair up."""
        if not self.golden_path.exists():
            return {}, {str(self.golden_path): "the golden file is missing. Write it with `check --update`."}
        names = {fold(name): name for name in self.scenarios}
        golden = {names.get(fold(key), key): entry for key, entry in load_golden(self.golden_path).items()}
        extra = "it is in the golden file, but there is no such scenario"
        missing = "the golden file has no entry for it. Add one with `check --update`."
        unpaired = {name: extra for name in golden if name not in self.scenarios}
        return golden, unpaired | {name: missing for name in names.values() if name not in golden}


def fits(scenario: Scenario, traits: Traits) -> bool:
    has_calls = all(traits.offers(call.call) for call in scenario.calls())
    return scenario.control or (scenario.kind == traits.kind and has_calls)
