"""`model`: do call sequences over several handles and restarts agree with the model?"""

from functools import partial

from harness.checks.corners import corners
from harness.checks.workload import Plan, Workload, exploring
from harness.search.exploration import Exploration
from harness.settings import Settings
from harness.targets.spec import Traits

SEQUENCES = 100


def plan(traits: Traits, settings: Settings) -> Plan:
    table = corners(traits)
    chosen = sum(map(len, table.values()))
    covered = f"{chosen} corner sequences and {SEQUENCES} generated ones, over 3 handles with restarts"
    return Plan([*exploring(table), generated(SEQUENCES, settings.seed, bad_amounts=False)], covered)


def generated(examples: int, seed: int, *, bad_amounts: bool) -> Workload:
    return Workload("generated sequences", partial(generate, examples, seed, bad_amounts))


def generate(examples: int, seed: int, bad_amounts: bool, exploration: Exploration) -> None:
    from harness.checks.generated import try_sequences  # Hypothesis is slow to import

    try_sequences(exploration, examples, seed, bad_amounts=bad_amounts)
