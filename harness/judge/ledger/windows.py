"""Cuts a short window out of a long history.

Whatever closed before the window has certainly happened, and whatever was open then may have. If the window
has no explanation from any such start, the history has none, and the rest need not be searched.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from harness.judge.ledger.points import NEVER, Point
from harness.judge.ledger.relaxation import Relaxation
from harness.judge.ledger.search import Search
from harness.judge.model import ABSENT, LedgerModel
from harness.judge.states import DEPTH, TRANSITIONS
from harness.judge.work import WorkLimit

_opens = attrgetter("opens")


class Suffix(Struct):
    """A history from the moment `began` on."""

    start: LedgerModel  # with every change that is known to lie before that moment
    points: list[Point]  # ordered by `opens`
    began: int = -NEVER

    def since(self, began: int) -> "Suffix | None":
        """A later suffix, or None if it is unknown which of an op's interrupted tries came before it."""
        cut = bisect_left(self.points, began, key=_opens)
        changes = [point for point in self.points[:cut] if point.changes]
        past = [point for point in changes if point.closes < began]
        past.sort(key=_depth)
        depth_reached = {point.call.op: _depth(point) for point in past}
        still_open: list[Point] = []
        implied: list[Point] = []  # a later change of the same op has closed
        for point in changes:
            if point.closes >= began:
                (implied if _depth(point) < depth_reached.get(point.call.op, 0) else still_open).append(point)
        if len({(point.call.op, _depth(point)) for point in implied}) < len(implied):
            return None
        start = self.start.copy()
        for point in sorted(past + implied, key=_depth) if implied else past:
            if start.entries.get(point.call.op, ABSENT).state == TRANSITIONS[point.call.name].source:
                start.take_effect(point.call)  # otherwise another try has been there first
        return Suffix(start, still_open + self.points[cut:], began)

    def window(self, ended: int, work: WorkLimit, *, relaxed: bool, without: Point | None = None) -> Search:
        """A search of the points up to a moment. Changes that close later may be left out."""
        points = []
        for point in self.points[: bisect_right(self.points, ended, key=_opens)]:
            if point is not without and (point.changes or point.closes <= ended):
                closes = point.closes if point.closes <= ended else NEVER
                eager = point.eager and closes != NEVER
                points.append(replace(point, closes=closes, eager=eager, opened=NEVER, due=NEVER, bit=0))
        work.spend(len(points))
        if not relaxed:
            return Search(points, self.start, work, self.began)
        start = self.start.copy()
        shares = _relaxable_shares(points, start)
        for op in shares:
            start.exposure -= start.entries.pop(op, ABSENT).exposure
        points = [point for point in points if point.call.op not in shares]
        return Search(points, start, work, self.began, Relaxation(shares, work))


def _depth(point: Point) -> int:
    return DEPTH[point.call.name]


def _relaxable_shares(points: list[Point], start: LedgerModel) -> dict[str, set[int]]:
    """The possible shares of the ops that touch the window only through their exposure."""
    by_op: dict[str, list[Point]] = defaultdict(list)
    for point in points:
        if point.call.name in DEPTH:
            by_op[point.call.op].append(point)
    evidence_uses = Counter(point.call.evidence for point in points if point.call.name == "reconcile")
    shares = {}
    for op, own in by_op.items():
        entry = start.entries.get(op, ABSENT)
        maxima = [point.call.amount for point in own if point.call.name == "reserve"] or [entry.maximum]
        bills = [point.call for point in own if point.call.name == "reconcile"]
        may_freeze = any(bill.amount > min(maxima) for bill in bills)
        shares_evidence = any(evidence_uses[bill.evidence] > 1 for bill in bills)
        if all(point.interrupted for point in own) and not may_freeze and not shares_evidence:
            amounts = {0 if point.call.name == "cancel" else point.call.amount for point in own}
            shares[op] = {entry.exposure, *amounts}
    return shares
