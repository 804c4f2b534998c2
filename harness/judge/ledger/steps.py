"""Turns a ledger's calls into the steps that the search must order.

A call either changes its op or only observes. What the other calls and the snapshots saw of an op tells
much about its interrupted calls: that one never took effect, or did so, and between which moments.
"""

from bisect import bisect_right
from collections import defaultdict
from functools import cache
from itertools import accumulate

from msgspec import Struct

from harness.history import Call, Row, Snapshot
from harness.judge.conduct import answered
from harness.judge.effort import Effort
from harness.judge.states import DEPTH, OUTCOMES, PATH, STATE_AFTER, TRANSITIONS, excludes

NEVER = 1 << 80  # later than any tick, and any position in a search
_IN_ORDER = sorted(DEPTH, key=DEPTH.__getitem__)


class Step(Struct, gc=False, eq=False):
    """One instant to place between `opens` and `closes`. If it never closes, it may be left out."""

    index: int  # of its call in the history
    call: Call
    opens: int
    closes: int
    changes: bool  # it moves its op on; otherwise it only observes
    interrupted: bool = False  # so any outcome that moves its op on will do
    eager: bool = False  # taking it at the first chance loses nothing
    # Set by the timeline.
    born: int = NEVER
    due: int = NEVER
    bit: int = 0


class _Sighting(Struct, gc=False):
    call: Call
    after: set[str]  # the changes that came before it
    before: set[str]  # the changes that had not happened yet
    row: Row | None = None


@cache
def _implied(states: tuple[str, ...]) -> tuple[set[str], set[str]]:
    """The changes that an op in one of these states has certainly had, and those that it has not."""
    paths = [set(PATH[state]) for state in states]
    return set.intersection(*paths), set(DEPTH).difference(*paths)


def plain_steps(calls: list[Call]) -> tuple[list[Step], list[Step]]:
    """The steps that certainly happened, and those that may have, each judged by its own call alone."""
    certain, doubtful = [], []
    for index, call in enumerate(calls):
        if call.name == "open" or call.bad_amount:
            continue
        if not answered(call, True):
            if call.name in DEPTH:
                doubtful.append(Step(index, call, call.start, NEVER, True, interrupted=True))
        elif call.answer == "cancelled":  # any of an op's cancels may be the one that changed it
            doubtful.append(Step(index, call, call.start, NEVER, True, interrupted=True))
            certain.append(Step(index, call, call.start, call.end, False))
        else:
            changes = call.name in DEPTH and call.answer in STATE_AFTER
            certain.append(Step(index, call, call.start, call.end, changes))
    return certain, doubtful


def plan_steps(calls: list[Call], effort: Effort) -> list[Step]:
    """Steps that have an order exactly when the plain ones do, but leave less to search."""
    steps, doubtful = plain_steps(calls)
    snapshots = [step.call for step in steps if step.call.name == "snapshot"]
    doubtful_by_op = defaultdict(list)
    for step in doubtful:
        doubtful_by_op[step.call.op].append(step)
    if doubtful:
        steps += _narrow_all(doubtful_by_op, steps, snapshots, effort)
    _mark_eager_claims(steps, snapshots)
    return steps


def _narrow_all(
    doubtful: dict[str, list[Step]], certain: list[Step], snapshots: list[Call], effort: Effort
) -> list[Step]:
    sightings: dict[str, list[_Sighting]] = {op: [] for op in doubtful}
    changes: dict[str, list[Step]] = {op: [] for op in doubtful}
    for step in certain:
        call = step.call
        if call.op in doubtful and call.name in DEPTH:
            seen = _implied(OUTCOMES[call.name][str(call.answer)])
            sightings[call.op].append(_Sighting(call, *seen))
            if step.changes:
                changes[call.op].append(step)
    # A snapshot can only help with calls that were really interrupted, which are few.
    interrupted = [op for op, steps in doubtful.items() if any(s.call.answer != "cancelled" for s in steps)]
    effort.spend(sum(len(doubtful[op]) * (len(snapshots) + len(sightings[op])) for op in interrupted))
    for call in snapshots if interrupted else ():
        assert isinstance(call.answer, Snapshot)
        rows = {row.op: row for row in call.answer.calls}
        for op in interrupted:
            row = rows.get(op)
            seen = _implied((row.state if row else "absent",))
            sightings[op].append(_Sighting(call, *seen, row))
    last = _last_word(certain)
    return [step for op in doubtful for step in _narrow(doubtful[op], changes[op], sightings[op], last)]


def _last_word(certain: list[Step]) -> Call | None:
    """The answered call that began after all others had ended, if there is one."""
    if not certain:
        return None
    last = certain[-1]
    return last.call if all(step.closes < last.opens for step in certain[:-1]) else None


def _narrow(
    doubtful: list[Step], changes: list[Step], sightings: list[_Sighting], last: Call | None
) -> list[Step]:
    """Those of one op's doubtful steps that can matter, each with the narrowest window known."""
    possible: dict[str, list[Step]] = {name: [] for name in DEPTH}
    for step in changes:
        possible[step.call.name].append(step)
    proven = {name for sighting in sightings for name in sighting.after} | {s.call.name for s in changes}
    kept = []
    for name in _IN_ORDER:
        candidates = [step for step in doubtful if step.call.name == name]
        if not candidates or possible[name] or any(excludes(name, other) for other in proven):
            continue
        proofs = [sighting for sighting in sightings if name in sighting.after]
        blockers = [sighting.call for sighting in sightings if name in sighting.before]
        if any(blocker is last for blocker in blockers):
            continue
        candidates = [
            step
            for step in _earliest_of_each(candidates)
            if _can_follow(step.call, possible) and all(_fits(step.call, proof) for proof in proofs)
        ]
        if name == "claim" and not proofs and not _claim_can_show(doubtful, sightings):
            continue
        not_before = max((blocker.start for blocker in blockers), default=-NEVER)
        for step in candidates:
            step.opens = max(step.opens, not_before)
        if proofs and len(candidates) == 1:
            candidates[0].closes = min(proof.call.end for proof in proofs)
        possible[name] = candidates
        kept += candidates
    return kept


def _earliest_of_each(steps: list[Step]) -> list[Step]:
    """Of equal tries, the first to start can do whatever the others can."""
    earliest: dict[tuple[int, str, str], Step] = {}
    for step in sorted(steps, key=lambda step: step.opens):
        call = step.call
        key = (0, "", "") if call.name == "cancel" else (call.amount, call.intent, call.evidence)
        earliest.setdefault(key, step)
    return list(earliest.values())


def _same_intent(one: Call, other: Call) -> bool:
    return one.amount == other.amount and one.intent == other.intent


def _can_follow(call: Call, possible: dict[str, list[Step]]) -> bool:
    if call.name == "claim":
        return any(_same_intent(call, step.call) for step in possible["reserve"])
    return all(possible[name] for name in PATH[TRANSITIONS[call.name].source][-1:])


def _fits(call: Call, proof: _Sighting) -> bool:
    """Could this call be the change that the sighting proves?"""
    row, witness = proof.row, proof.call
    if call.name == "reserve":
        if row:
            return row.maximum == call.amount
        return witness.answer not in ("existing", "claimed") or _same_intent(call, witness)
    if call.name == "reconcile":
        if row:
            return (row.charged, row.evidence) == (call.amount, call.evidence)
        return (witness.answer == "replayed") == (
            (witness.amount, witness.evidence) == (call.amount, call.evidence)
        )
    return True


def _claim_can_show(doubtful: list[Step], sightings: list[_Sighting]) -> bool:
    """A claim leaves the exposure alone: unproven, it matters only to a later bill or a refused claim."""
    return any(step.call.name == "reconcile" for step in doubtful) or any(
        sighting.call.answer == "not_claimed" for sighting in sightings
    )


def _mark_eager_claims(steps: list[Step], snapshots: list[Call]) -> None:
    """A certain claim need wait only for whoever may still have to see its op as `reserved`."""
    watched = {step.call.op for step in steps if step.call.answer == "not_dispatched"}
    starts = [call.start for call in snapshots]
    latest_end = list(accumulate((call.end for call in snapshots), max))
    for step in steps:
        if step.changes and step.call.name == "claim" and step.closes != NEVER:
            begun = bisect_right(starts, step.closes)
            step.eager = step.call.op not in watched and not (begun and latest_end[begun - 1] >= step.opens)
