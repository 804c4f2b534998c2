"""`stress`: can a long free-running history with random kills be explained?"""

from harness.checks.workload import Plan, exploring
from harness.running.stress import MAX_AMOUNT
from harness.scenario.format import Scenario, Stress
from harness.settings import Settings
from harness.targets.spec import Traits

ROUNDS = 4
WORKERS = 4
CALLS = 1000
KILLS = 5


def plan(traits: Traits, settings: Settings) -> Plan:
    # Each cap binds part of the way through its round, and the first one almost from the start.
    caps = [MAX_AMOUNT * 3, *(MAX_AMOUNT * CALLS // share for share in (100, 50, 25))]
    first_seed = settings.seed % 2**32 * ROUNDS
    rounds = [
        Scenario(kind=traits.kind, cap=cap, stress=Stress(seed, WORKERS, CALLS, KILLS))
        for seed, cap in enumerate(caps, first_seed)
    ]
    each = f"about {CALLS:,} calls by {WORKERS} free-running workers, with {KILLS} kills each"
    return Plan(exploring({"free-running agents": rounds}), f"{ROUNDS} rounds of {each}")
