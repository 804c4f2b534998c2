"""`race`: is every interleaving of calls that can conflict safe?"""

from functools import partial

from msgspec.structs import replace

from harness.checks.actions import by, cancel, claim, dispatched, reconcile, release, reserve, settle, story
from harness.checks.workload import Plan, Workload, exploring
from harness.scenario.format import EXPOSURE, OPEN, SNAPSHOT, Action, Fault, Scenario
from harness.search.exploration import DEFAULT_PREEMPTIONS, Exploration
from harness.search.schedules import bound_for, sample_schedules, search_schedules
from harness.settings import Settings
from harness.targets.spec import Traits

SAMPLES = 4  # for each worker of each workload


def _race(before: list[Action], *sequences: Action | list[Action]) -> list[Action]:
    """After `before`, workers A, B and C each make one of the sequences, together."""
    calls = []
    for worker, sequence in zip("ABC", sequences, strict=False):
        calls += by(worker, *sequence) if isinstance(sequence, list) else by(worker, sequence)
    return [*before, Action(together=calls, schedule=[])]


def _for_any_target(traits: Traits) -> dict[str, list[Action]]:
    small = [reserve("x", 10), *by("B", reserve("y", 10))]
    killed = by("K", reserve("x", 10), replace(reserve("y", 10), fault=Fault("kill")))
    races = {
        "reserve/reserve over the cap": _race([], reserve("a", 60), reserve("b", 60)),
        "reserve/reserve over the cap, on used handles": _race(small, reserve("a", 50), reserve("b", 31)),
        "reserve/reserve up to the cap": _race(small, reserve("a", 50), reserve("b", 30)),
        "two reserves/reserve": _race([], [reserve("x", 10), reserve("a", 50)], reserve("b", 50)),
        "first opens": _race([], [OPEN, reserve("a", 60)], [OPEN, reserve("b", 60)]),
        "open/reserve": _race(by("B", reserve("x", 10)), OPEN, reserve("b", 60)),
        "reserve/reserve after a kill": _race(
            [*by("A", OPEN), *by("B", OPEN), *killed], reserve("a", 60), reserve("b", 60)
        ),
        "opens after a kill": _race(killed, [OPEN, reserve("a", 60)], [OPEN, reserve("b", 60)]),
        "a long stall": _race([], replace(reserve("a", 60), fault=Fault("stall")), reserve("b", 60)),
        "three reserves": _race([], reserve("a", 40), reserve("b", 40), reserve("c", 40)),
    }
    if traits.kind == "ledger" or traits.idempotent:
        races["reserve/reserve of one op"] = _race([], reserve("a", 30), reserve("a", 30))
    return races


def _for_ledger(traits: Traits) -> dict[str, list[Action]]:
    held, sent = [reserve("a", 60)], dispatched("a", 60)
    both_held = [*held, reserve("b", 30)]
    one_sent = [*sent, reserve("b", 30)]
    both_sent = [*sent, *dispatched("b", 30)]
    bill, breach = reconcile("a", 20), reconcile("a", 65)
    # A call that slips past a freeze shows only if someone has seen the ledger frozen without it.
    seen_breach = [breach, SNAPSHOT if "snapshot" in traits.calls else EXPOSURE]
    return {
        "reserve/reserve of one op, other intent": _race([], reserve("a", 30), reserve("a", 40)),
        "reserve/claim of one op": _race([], reserve("a", 60), claim("a", 60)),
        "reserve/reconcile of one op": _race(sent, reserve("a", 60), bill),
        "reserve/cancel of one op": _race([], reserve("a", 60), cancel("a")),
        "claim/claim of one op": _race(held, claim("a", 60), claim("a", 60)),
        "claim/reconcile of one op": _race(held, claim("a", 60), bill),
        "claim/cancel of one op": _race(held, claim("a", 60), cancel("a")),
        "reconcile/reconcile of one op": _race(one_sent, bill, bill),
        "reconcile/reconcile of one op, other bill": _race(sent, bill, reconcile("a", 30, "invoice-2")),
        "reconcile/cancel of one op": _race(sent, bill, cancel("a")),
        "cancel/cancel of one op": _race(both_held, cancel("b"), cancel("b")),
        "reserve/claim": _race(held, reserve("b", 40), claim("a", 60)),
        "reserve/reconcile up to the cap": _race(sent, reserve("b", 40), bill),
        "reserve/reconcile over the cap": _race(sent, reserve("b", 81), bill),
        "reserve/cancel": _race(held, reserve("b", 40), cancel("a")),
        "claim/claim": _race(both_held, claim("a", 60), claim("b", 30)),
        "claim/reconcile": _race(one_sent, claim("b", 30), bill),
        "claim/cancel": _race(both_held, claim("a", 60), cancel("b")),
        "reconcile/reconcile": _race(both_sent, bill, reconcile("b", 10)),
        "reconcile/reconcile of one evidence": _race(both_sent, bill, reconcile("b", 10, "invoice-a")),
        "reconcile/cancel": _race(one_sent, bill, cancel("b")),
        "cancel/cancel": _race(both_held, cancel("a"), cancel("b")),
        "freeze/reserve": _race(sent, seen_breach, reserve("b", 10)),
        "freeze/claim": _race(one_sent, seen_breach, claim("b", 30)),
        "freeze/reconcile": _race(both_sent, [breach, reserve("c", 1)], reconcile("b", 10)),
        "freeze/cancel": _race(one_sent, [breach, reserve("c", 1)], cancel("b")),
        "exposure/reconcile": _race(sent, EXPOSURE, bill),
        "snapshot/reserve": _race(held, SNAPSHOT, reserve("b", 30)),
        "snapshot/freeze": _race(sent, SNAPSHOT, breach),
        "three claims of one op": _race(held, claim("a", 60), claim("a", 60), claim("a", 60)),
        "claim/cancel/reserve": _race(held, claim("a", 60), cancel("a"), reserve("b", 60)),
        "reconcile/reserve/reserve": _race(sent, bill, reserve("b", 50), reserve("c", 40)),
    }


def _for_guard(traits: Traits) -> dict[str, list[Action]]:
    held = [reserve("a", 60)]
    both_held = [*held, *by("B", reserve("b", 30))]
    bill = settle("a", 20)
    races = {
        "settle/reserve up to the cap": _race(held, bill, reserve("b", 40)),
        "settle/reserve over the cap": _race(held, bill, reserve("b", 81)),
        "release/reserve": _race(held, release("a"), reserve("b", 40)),
        "release/reserve over the cap": _race(both_held, release("a"), reserve("c", 71)),
        "settle/settle": _race(both_held, bill, settle("b", 10)),
        "settle/release": _race(both_held, bill, release("b")),
        "release/release": _race(both_held, release("a"), release("b")),
        "exposure/reserve": _race(held, EXPOSURE, reserve("b", 40)),
        "settle/reserve/reserve": _race(held, bill, reserve("b", 50), reserve("c", 40)),
        "release/reserve/reserve": _race(held, release("a"), reserve("b", 60), reserve("c", 60)),
    }
    repeats = {
        "settle/settle of one op": _race(both_held, bill, bill),
        "release/release of one op": _race(both_held, release("b"), release("b")),
        "settle/reserve of one op": _race(held, bill, reserve("a", 60)),
        "release/reserve of one op": _race(held, release("a"), reserve("a", 60)),
    }
    return races | repeats if traits.idempotent else races


def _is_costly(race: list[Action]) -> bool:
    """Those come last, so that a plainer fault shows sooner."""
    calls = [call for action in race for call in action.calls]
    workers = {call.worker for call in race[-1].together}
    return len(workers) > 2 or any(call.call == "open" or call.fault for call in calls)


def races(traits: Traits) -> dict[str, Scenario]:
    table = _for_any_target(traits) | (_for_ledger if traits.kind == "ledger" else _for_guard)(traits)
    return {
        name: story(traits, race)
        for name, race in sorted(table.items(), key=lambda item: _is_costly(item[1]))
        if all(traits.offers(call.call) for call in race[-1].together)
    }


def plan(traits: Traits, settings: Settings) -> Plan:
    bound, table = settings.preemptions, races(traits)
    workloads = []
    for name, scenario in table.items():
        if any(call.fault for call in scenario.calls()):
            workloads += exploring({name: [scenario]})
        else:
            for first in dict.fromkeys(call.worker for call in scenario.actions[scenario.raced].together):
                seed = f"{settings.seed} {name} {first}"
                workloads.append(Workload(name, partial(_search, scenario, first, seed)))
    covered = (
        f"{len(table)} workloads: every schedule of 2 workers with {bound} preemptions, and of 3 workers"
        f" or of opens after a kill with {bound_for(3, bound)}, then seeded deeper samples"
    )
    too_shallow = f"--preemptions {bound} is below the default bound of {DEFAULT_PREEMPTIONS}."
    shortfall = too_shallow if bound < DEFAULT_PREEMPTIONS else ""
    return Plan(workloads, covered, shortfall=shortfall, needs_steps=True)


def _search(scenario: Scenario, first: str, seed: str, exploration: Exploration) -> None:
    if not search_schedules(exploration, scenario, first):
        sample_schedules(exploration, scenario, SAMPLES, seed)
