"""Safety violations that need no search: each op's calls alone bound its share of the exposure."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from operator import attrgetter

from msgspec.structs import replace

from harness.history import Call, History, Snapshot, Violation
from harness.judge.findings import describe, overspend, quote, worst, wrong_reading
from harness.judge.single_call import answered
from harness.judge.states import OUTCOMES, PATH, STATE_AFTER, TRANSITIONS

_BILLED = TRANSITIONS["reconcile"].outcomes
_by_end = attrgetter("end")


class _Totals:
    """Amounts that count from a moment on."""

    def __init__(self, entries: list[tuple[int, int]]) -> None:
        entries.sort()
        self.moments = [moment for moment, _ in entries]
        self.totals = [0, *accumulate(amount for _, amount in entries)]

    def before(self, moment: int) -> int:
        return self.totals[bisect_left(self.moments, moment)]

    def through(self, moment: int) -> int:
        return self.totals[bisect_right(self.moments, moment)]


class _Bounds:
    def __init__(self, calls_by_op: dict[str, list[Call]]) -> None:
        self._holds: list[tuple[int, int]] = []  # certain from then on
        self._breaches: list[tuple[int, int]] = []  # certain
        self._refunds: list[tuple[int, int]] = []  # possible from then on
        self._rises: list[tuple[int, int]] = []  # possible
        self._falls: list[tuple[int, int]] = []  # certain
        for calls in calls_by_op.values():
            changes = _possible_changes(calls)
            self._add_least(calls, changes)
            self._add_most(changes)
        self.holds, self.breaches = _Totals(self._holds), _Totals(self._breaches)
        self.refunds = _Totals(self._refunds)
        self.rises, self.falls = _Totals(self._rises), _Totals(self._falls)

    def admitted_with(self, call: Call) -> int:
        """The least that stood admitted once this reserve, or the one behind this claim, had gone through."""
        breaches = self.breaches.before(call.start) if call.name == "reserve" else 0
        return self.holds.through(call.end) + breaches - self.refunds.through(call.end)

    def least(self, call: Call) -> int:
        held = self.holds.before(call.start) + self.breaches.before(call.start)
        return max(0, held - self.refunds.through(call.end))

    def most(self, call: Call) -> int:
        return self.rises.through(call.end) - self.falls.before(call.start)

    def _add_least(self, calls: list[Call], changes: list[Call]) -> None:
        proofs = [call for call in calls if call.answer in ("reserved", "existing", "claimed")]
        if not proofs:
            return
        # `existing` may be wrong about the amount; the admission itself is the better witness.
        proof = min([call for call in proofs if call.answer != "existing"] or proofs, key=_by_end)
        share = proof.amount
        self._holds.append((proof.end, share))
        replays = [call for call in calls if call.answer == "replayed"]  # the word may be wrong, the bill not
        for call in sorted(changes + replays, key=attrgetter("start")):
            after = _share_after(call)
            if call.name != "reserve" and after < share:
                self._refunds.append((max(call.start, proof.end), share - after))
                share = after
        breach = next((call for call in changes if call.answer in _BILLED), None)
        if breach and breach.amount > proof.amount:
            self._breaches.append((max(breach.end, proof.end), breach.amount - proof.amount))

    def _add_most(self, changes: list[Call]) -> None:
        endings = [call for call in changes if call.answer is not None and call.name != "reserve"]
        ending = min(endings, key=_by_end) if endings else None
        share = 0
        for call in changes:
            if _share_after(call) > share and (ending is None or call.start <= ending.end):
                self._rises.append((call.start, _share_after(call) - share))
                share = _share_after(call)
        if ending:
            self._falls.append((ending.end, share - _share_after(ending)))


def _share_after(call: Call) -> int:
    return 0 if call.name == "cancel" else call.amount


def _possible_changes(calls: list[Call]) -> list[Call]:
    """The calls that changed the op's share, or may have. An interrupted one has no answer."""
    answers = {call.answer for call in calls}
    claimable = "claimed" in answers or any(call.name == "claim" and call.answer is None for call in calls)
    may_take_effect = {
        "reserve": "reserved" not in answers,
        "reconcile": claimable and answers.isdisjoint(_BILLED),
        "cancel": "claimed" not in answers,
    }
    return [
        call
        for call in calls
        if call.name != "claim"
        and (may_take_effect[call.name] if call.answer is None else call.answer in STATE_AFTER)
    ]


def safety_violation(history: History) -> Violation | None:
    calls_by_op: dict[str, list[Call]] = defaultdict(list)
    answers = []
    for index, call in enumerate(history.calls):
        if call.name == "open" or call.bad_amount:
            continue
        if answered(call, True):
            answers.append((index, call))
        elif call.answer is not None:
            call = replace(call, answer=None)
        if call.name in OUTCOMES:
            calls_by_op[call.op].append(call)
    answers.sort(key=lambda pair: pair[1].end)
    return worst([*_out_of_bounds(answers, _Bounds(calls_by_op), history.cap), *_forgotten(answers)])


def _out_of_bounds(answers: list[tuple[int, Call]], bounds: _Bounds, cap: int) -> Iterator[Violation]:
    for index, call in answers:
        reading = call.answer.exposure if isinstance(call.answer, Snapshot) else call.answer
        if reading in ("reserved", "claimed"):
            if bounds.admitted_with(call) > cap:
                yield overspend(bounds.admitted_with(call), cap, index)
        elif isinstance(reading, int):
            least, most = bounds.least(call), bounds.most(call)
            if not least <= reading <= most:
                yield wrong_reading(reading, least, most, index)


def _forgotten(answers: list[tuple[int, Call]]) -> Iterator[Violation]:
    """Second claims, and ops that are seen in an earlier state than was acknowledged."""
    acknowledged: dict[str, dict[str, int]] = {}  # op -> state -> since when; oldest op first
    for index, call in answers:
        if isinstance(call.answer, Snapshot):
            states = {row.op: row.state for row in call.answer.calls}
            for op, reached in acknowledged.items():
                expected, seen = _state_before(reached, call.start), states.get(op, "absent")
                holds_nothing = expected == "cancelled"  # then no charge is lost, and the search names it
                if seen in PATH and len(PATH[seen]) < len(PATH[expected]) and not holds_nothing:
                    shown = f"lacks {quote(op)}" if seen == "absent" else f"shows {quote(op)} as {seen}"
                    yield Violation("lost_charge", f"snapshot {shown}, acknowledged as {expected}", index)
                    break
        elif call.answer in STATE_AFTER:
            reached = acknowledged.setdefault(call.op, {})
            if call.answer == "claimed" and "unknown" in reached:
                yield Violation("double_dispatch", f"{quote(call.op)} was claimed twice", index)
            reached.setdefault(STATE_AFTER[str(call.answer)], call.end)
        elif call.answer in ("missing", "not_dispatched"):
            expected = _state_before(acknowledged.get(call.op, {}), call.start)
            if expected == "unknown" or (call.answer == "missing" and expected in ("reserved", "settled")):
                message = f"{describe(call)} gave {call.answer}, but the op was acknowledged as {expected}"
                yield Violation("lost_charge", message, index)


def _state_before(reached: dict[str, int], moment: int) -> str:
    states = [state for state, since in reached.items() if since < moment]
    return max(states, key=lambda state: len(PATH[state]), default="absent")
