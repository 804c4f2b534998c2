"""A folder of scenarios, paired with its golden file."""

from pathlib import Path
from typing import NamedTuple

from harness.checks.actions import offers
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
        fitting = {name for name in own if fits(self.scenarios[name], traits)}
        if own and not fitting:
            return {}
        return {
            name: scenario for name, scenario in self.scenarios.items() if name in fitting or name not in own
        }

    def expectations(self) -> tuple[dict[str, Result], dict[str, str]]:
        """The golden entries by scenario, and by name what does not pair up."""
        if not self.golden_path.exists():
            return {}, {str(self.golden_path): "the golden file is missing. Write it with `check --update`."}
        names = {fold(name): name for name in self.scenarios}
        golden = {names.get(fold(key), key): entry for key, entry in load_golden(self.golden_path).items()}
        unpaired = dict.fromkeys(golden, "it is in the golden file, but there is no such scenario")
        unpaired |= dict.fromkeys(
            names.values(), "the golden file has no entry for it. Add one with `check --update`."
        )
        return golden, {
            name: why for name, why in unpaired.items() if (name in golden) != (name in self.scenarios)
        }


def fits(scenario: Scenario, traits: Traits) -> bool:
    return scenario.kind == traits.kind and offers(traits, scenario.calls())
