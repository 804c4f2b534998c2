"""`model`: do call sequences over several handles and restarts agree with the model?"""

from functools import partial

from harness.checks.corners import corners
from harness.checks.workload import Plan, Workload, explore_each
from harness.search.exploration import Exploration
from harness.settings import Settings
from harness.targets.spec import Traits

SEQUENCES = 100


def plan(traits: Traits, settings: Settings) -> Plan:
    table = corners(traits)
    workloads = [Workload(name, partial(explore_each, scenarios)) for name, scenarios in table.items()]
    workloads.append(Workload("generated sequences", partial(generate, SEQUENCES, settings.seed, False)))
    chosen = sum(map(len, table.values()))
    return Plan(
        workloads, f"{chosen} corner sequences and {SEQUENCES} generated ones, over 3 handles with restarts"
    )


def generate(examples: int, seed: int, bad_amounts: bool, exploration: Exploration) -> None:
    from harness.checks.generated import try_sequences  # Hypothesis is slow to import

    try_sequences(exploration, examples, seed, bad_amounts=bad_amounts)
