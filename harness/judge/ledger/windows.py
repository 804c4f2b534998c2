"""Refutes a long history by looking only at the stretch in which the search is stuck.

Whatever closed before the stretch has certainly happened, and whatever was open then may have. If the
stretch has no explanation from any such start, the history has none, and the rest need not be searched.
"""

from collections import Counter, defaultdict

from msgspec.structs import replace

from harness.judge.effort import Effort
from harness.judge.ledger.blur import Blur
from harness.judge.ledger.search import Search
from harness.judge.ledger.steps import NEVER, STAGE, Step
from harness.judge.model import ABSENT, LedgerModel


def window_search(
    steps: list[Step], cap: int, began: int, ended: int, effort: Effort, *, blurred: bool
) -> Search | None:
    """A search of the stretch between two moments, or None if its start is too uncertain."""
    past = [step for step in steps if step.changes and step.closes < began]
    inside = [step for step in steps if step.closes >= began and step.opens <= ended]
    stage_reached = {step.call.op: 0 for step in inside}
    for step in past:
        if step.call.op in stage_reached:
            stage_reached[step.call.op] = max(stage_reached[step.call.op], STAGE[step.call.name])
    kept = []
    for step in inside:
        if step.changes and STAGE[step.call.name] < stage_reached[step.call.op]:
            if step.closes == NEVER:
                return None  # one of several interrupted tries happened, and nothing tells which
            past.append(step)
        elif step.changes or (step.opens >= began and step.closes <= ended):
            closes = step.closes if step.closes <= ended else NEVER
            eager = step.eager and closes != NEVER
            kept.append(replace(step, closes=closes, eager=eager, born=NEVER, due=NEVER, bit=0))
    start = LedgerModel(cap)
    for step in sorted(past, key=lambda step: STAGE[step.call.name]):
        start.take_effect(step.call)
    if not blurred:
        return Search(kept, start, effort, began)
    shares = _blurrable_shares(kept, start)
    for op in shares:
        start.exposure -= start.entries.pop(op, ABSENT).exposure
    kept = [step for step in kept if step.call.op not in shares]
    return Search(kept, start, effort, began, Blur(shares, effort))


def _blurrable_shares(steps: list[Step], start: LedgerModel) -> dict[str, set[int]]:
    """The possible shares of the ops that touch the stretch only through their exposure."""
    by_op: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        if step.call.name in STAGE:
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
