"""Cuts a short window out of a long history.

Whatever closed before the window has certainly happened, and whatever was open then may have. If the window
has no explanation from any such start, the history has none, and the rest need not be searched.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from harness.judge.effort import Effort
from harness.judge.ledger.blur import Blur
from harness.judge.ledger.search import Search
from harness.judge.ledger.steps import NEVER, Step
from harness.judge.model import ABSENT, LedgerModel
from harness.judge.states import DEPTH, TRANSITIONS

_opens = attrgetter("opens")


class Remainder(Struct):
    """A history from the moment `began` on."""

    start: LedgerModel  # with every change that is known to lie before that moment
    steps: list[Step]  # ordered by `opens`
    began: int = -NEVER

    def since(self, began: int) -> "Remainder | None":
        """A later remainder, or None if it is unknown which of an op's interrupted tries came before it."""
        cut = bisect_left(self.steps, began, key=_opens)
        changes = [step for step in self.steps[:cut] if step.changes]
        past = [step for step in changes if step.closes < began]
        past.sort(key=_depth)
        depth_reached = {step.call.op: _depth(step) for step in past}
        still_open: list[Step] = []
        implied: list[Step] = []  # a later change of the same op has closed
        for step in changes:
            if step.closes >= began:
                (implied if _depth(step) < depth_reached.get(step.call.op, 0) else still_open).append(step)
        if len({(step.call.op, _depth(step)) for step in implied}) < len(implied):
            return None
        start = self.start.copy()
        for step in sorted(past + implied, key=_depth) if implied else past:
            if start.entries.get(step.call.op, ABSENT).state == TRANSITIONS[step.call.name].source:
                start.take_effect(step.call)  # otherwise another try has been there first
        return Remainder(start, still_open + self.steps[cut:], began)

    def window(self, ended: int, effort: Effort, *, blurred: bool, without: Step | None = None) -> Search:
        """A search of the steps up to a moment. Changes that close later may be left out."""
        steps = []
        for step in self.steps[: bisect_right(self.steps, ended, key=_opens)]:
            if step is not without and (step.changes or step.closes <= ended):
                closes = step.closes if step.closes <= ended else NEVER
                eager = step.eager and closes != NEVER
                steps.append(replace(step, closes=closes, eager=eager, born=NEVER, due=NEVER, bit=0))
        effort.spend(len(steps))
        if not blurred:
            return Search(steps, self.start, effort, self.began)
        start = self.start.copy()
        shares = _blurrable_shares(steps, start)
        for op in shares:
            start.exposure -= start.entries.pop(op, ABSENT).exposure
        steps = [step for step in steps if step.call.op not in shares]
        return Search(steps, start, effort, self.began, Blur(shares, effort))


def _depth(step: Step) -> int:
    return DEPTH[step.call.name]


def _blurrable_shares(steps: list[Step], start: LedgerModel) -> dict[str, set[int]]:
    """The possible shares of the ops that touch the window only through their exposure."""
    by_op: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        if step.call.name in DEPTH:
            by_op[step.call.op].append(step)
    evidence_uses = Counter(step.call.evidence for step in steps if step.call.name == "reconcile")
    shares = {}
    for op, own in by_op.items():
        entry = start.entries.get(op, ABSENT)
        maxima = [step.call.amount for step in own if step.call.name == "reserve"] or [entry.maximum]
        bills = [step.call for step in own if step.call.name == "reconcile"]
        may_freeze = any(bill.amount > min(maxima) for bill in bills)
        shares_evidence = any(evidence_uses[bill.evidence] > 1 for bill in bills)
        if all(step.interrupted for step in own) and not may_freeze and not shares_evidence:
            amounts = {0 if step.call.name == "cancel" else step.call.amount for step in own}
            shares[op] = {entry.exposure, *amounts}
    return shares
