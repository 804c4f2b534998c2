"""Turns a ledger's calls into the linearization points that the search must order.

A call either changes its op or only observes. What the other calls and the snapshots saw of an op tells
much about its interrupted calls: that one never took effect, or did so, and between which moments.
"""

from bisect import bisect_right
from collections import defaultdict
from functools import cache
from itertools import accumulate

from msgspec import Struct

from harness.history import Call, Row, Snapshot
from harness.judge.single_call import answered
from harness.judge.states import DEPTH, OUTCOMES, PATH, STATE_AFTER, TRANSITIONS, excludes
from harness.judge.work import WorkLimit

NEVER = 1 << 80  # later than any tick, and any position in a search
_IN_ORDER = sorted(DEPTH, key=DEPTH.__getitem__)


class Point(Struct, gc=False, eq=False):
    """One instant to place between `opens` and `closes`. If it never closes, it may be left out."""

    index: int  # of its call in the history
    call: Call
    opens: int
    closes: int
    changes: bool  # it moves its op on; otherwise it only observes
    interrupted: bool = False  # so any outcome that moves its op on will do
    eager: bool = False  # taking it at the first chance loses nothing
    # Set by `Positions`.
    opened: int = NEVER
    due: int = NEVER
    bit: int = 0


class _Observation(Struct, gc=False):
    call: Call
    after: set[str]  # the changes that came before it
    before: set[str]  # the changes that had not happened yet
    row: Row | None = None


@cache
def _implied(states: tuple[str, ...]) -> tuple[set[str], set[str]]:
    """The changes that an op in one of these states has certainly had, and those that it has not."""
    paths = [set(PATH[state]) for state in states]
    return set.intersection(*paths), set(DEPTH).difference(*paths)


def plain_points(calls: list[Call]) -> tuple[list[Point], list[Point]]:
    """The points that certainly happened, and those that may have, each judged by its own call alone."""
    certain, doubtful = [], []
    for index, call in enumerate(calls):
        if call.name == "open" or call.bad_amount:
            continue
        if not answered(call, True):
            if call.name in DEPTH:
                doubtful.append(Point(index, call, call.start, NEVER, True, interrupted=True))
        elif call.answer == "cancelled":  # any of an op's cancels may be the one that changed it
            doubtful.append(Point(index, call, call.start, NEVER, True, interrupted=True))
            certain.append(Point(index, call, call.start, call.end, False))
        else:
            changes = call.name in DEPTH and call.answer in STATE_AFTER
            certain.append(Point(index, call, call.start, call.end, changes))
    return certain, doubtful


def plan_points(calls: list[Call], work: WorkLimit) -> list[Point]:
    """Points that have an order exactly when the plain ones do, but leave less to search."""
    points, doubtful = plain_points(calls)
    snapshots = [point.call for point in points if point.call.name == "snapshot"]
    doubtful_by_op = defaultdict(list)
    for point in doubtful:
        doubtful_by_op[point.call.op].append(point)
    if doubtful:
        points += _narrow_all(doubtful_by_op, points, snapshots, work)
    _mark_eager_claims(points, snapshots)
    return points


def _narrow_all(
    doubtful: dict[str, list[Point]], certain: list[Point], snapshots: list[Call], work: WorkLimit
) -> list[Point]:
    observations: dict[str, list[_Observation]] = {op: [] for op in doubtful}
    changes: dict[str, list[Point]] = {op: [] for op in doubtful}
    for point in certain:
        call = point.call
        if call.op in doubtful and call.name in DEPTH:
            seen = _implied(OUTCOMES[call.name][str(call.answer)])
            observations[call.op].append(_Observation(call, *seen))
            if point.changes:
                changes[call.op].append(point)
    # A snapshot can only help with calls that were really interrupted, which are few.
    interrupted = [op for op, points in doubtful.items() if any(p.call.answer != "cancelled" for p in points)]
    work.spend(sum(len(doubtful[op]) * (len(snapshots) + len(observations[op])) for op in interrupted))
    for call in snapshots if interrupted else ():
        assert isinstance(call.answer, Snapshot)
        rows = {row.op: row for row in call.answer.calls}
        for op in interrupted:
            row = rows.get(op)
            seen = _implied((row.state if row else "absent",))
            observations[op].append(_Observation(call, *seen, row))
    last = _final_call(certain)
    return [point for op in doubtful for point in _narrow(doubtful[op], changes[op], observations[op], last)]


def _final_call(certain: list[Point]) -> Call | None:
    """The answered call that began after all others had ended, if there is one."""
    if not certain:
        return None
    last = certain[-1]
    return last.call if all(point.closes < last.opens for point in certain[:-1]) else None


def _narrow(
    doubtful: list[Point], changes: list[Point], observations: list[_Observation], last: Call | None
) -> list[Point]:
    """Those of one op's doubtful points that can matter, each with the narrowest window known."""
    possible: dict[str, list[Point]] = {name: [] for name in DEPTH}
    for point in changes:
        possible[point.call.name].append(point)
    proven = {name for seen in observations for name in seen.after} | {p.call.name for p in changes}
    kept = []
    for name in _IN_ORDER:
        candidates = [point for point in doubtful if point.call.name == name]
        if not candidates or possible[name] or any(excludes(name, other) for other in proven):
            continue
        proofs = [observation for observation in observations if name in observation.after]
        blockers = [observation.call for observation in observations if name in observation.before]
        if any(blocker is last for blocker in blockers):
            continue
        candidates = [
            point
            for point in _earliest_of_each(candidates)
            if _can_follow(point.call, possible) and all(_fits(point.call, proof) for proof in proofs)
        ]
        if name == "claim" and not proofs and not _claim_can_show(doubtful, observations):
            continue
        not_before = max((blocker.start for blocker in blockers), default=-NEVER)
        for point in candidates:
            point.opens = max(point.opens, not_before)
        if proofs and len(candidates) == 1:
            candidates[0].closes = min(proof.call.end for proof in proofs)
        possible[name] = candidates
        kept += candidates
    return kept


def _earliest_of_each(points: list[Point]) -> list[Point]:
    """Of equal tries, the first to start can do whatever the others can."""
    earliest: dict[tuple[int, str, str], Point] = {}
    for point in sorted(points, key=lambda point: point.opens):
        call = point.call
        key = (0, "", "") if call.name == "cancel" else (call.amount, call.intent, call.evidence)
        earliest.setdefault(key, point)
    return list(earliest.values())


def _same_intent(one: Call, other: Call) -> bool:
    return one.amount == other.amount and one.intent == other.intent


def _can_follow(call: Call, possible: dict[str, list[Point]]) -> bool:
    if call.name == "claim":
        return any(_same_intent(call, point.call) for point in possible["reserve"])
    return all(possible[name] for name in PATH[TRANSITIONS[call.name].source][-1:])


def _fits(call: Call, proof: _Observation) -> bool:
    """Could this call be the change that the observation proves?"""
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


def _claim_can_show(doubtful: list[Point], observations: list[_Observation]) -> bool:
    """A claim leaves the exposure alone: unproven, it matters only to a later bill or a refused claim."""
    return any(point.call.name == "reconcile" for point in doubtful) or any(
        observation.call.answer == "not_claimed" for observation in observations
    )


def _mark_eager_claims(points: list[Point], snapshots: list[Call]) -> None:
    """A certain claim need wait only for whoever may still have to see its op as `reserved`."""
    seen_unclaimed = {point.call.op for point in points if point.call.answer == "not_dispatched"}
    starts = [call.start for call in snapshots]
    latest_end = list(accumulate((call.end for call in snapshots), max))
    for point in points:
        if point.changes and point.call.name == "claim" and point.closes != NEVER:
            begun = bisect_right(starts, point.closes)
            overlaps_snapshot = begun and latest_end[begun - 1] >= point.opens
            point.eager = point.call.op not in seen_unclaimed and not overlaps_snapshot
