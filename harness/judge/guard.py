"""Judges a guard's answers in one sweep over the starts and ends of its calls.

Counting each admission as late as possible and each refund as early as possible gives the least exposure
that can be explained, so admissions need no search.
"""

from collections import defaultdict

from msgspec import Struct

from harness.errors import Inconclusive
from harness.history import Call, History, Violation
from harness.judge.findings import describe, overspend, worst, wrong_reading
from harness.judge.single_call import answered, malformed_answer, ran_alone
from harness.judge.sums import Sums
from harness.judge.work import WorkLimit

START, END = 0, 1  # in this order on one tick, since calls that touch overlap


class Hold(Struct, gc=False):
    """What the calls so far say about one op."""

    amount: int = 0
    tries: int = 0  # reserves begun
    admitted: bool = False
    left_behind: bool = False  # a reserve that did not say yes may have left its hold
    charge: int | None = None  # from the start of a settle; 0 for a release
    closed: bool = False  # a settle or release has returned
    least: int = 0

    def shares(self) -> tuple[int, ...]:
        """Every share of the exposure that the op may have while none of its calls is running."""
        if not self.admitted:
            return (0, self.amount) if self.left_behind else (0,)
        if self.charge is None:
            return (self.amount,)
        if self.closed:
            return (self.charge,)
        return (self.charge, self.amount, self.amount + self.charge)


class Exposures:
    """The exposures that can be explained: `least`, plus one extra for each op that is in doubt."""

    def __init__(self, work: WorkLimit) -> None:
        self.work = work
        self.least = 0
        self.most = 0  # with the largest extras
        self.extras: dict[str, tuple[int, ...]] = {}  # oldest doubt first
        self.picked: dict[str, int] = {}  # the extras that explained the last reading
        self.picked_total = 0

    def update(self, op: str, hold: Hold) -> None:
        shares = hold.shares()
        least = min(shares)
        self.least += least - hold.least
        self.most += least - hold.least
        hold.least = least
        if op in self.extras:
            self.most -= max(self.extras.pop(op))
            self.picked_total -= self.picked.pop(op, 0)
        if len(shares) > 1:
            self.extras[op] = tuple([share - least for share in shares])
            self.most += max(shares) - least

    def explains(self, reading: float) -> bool:
        if not self.least <= reading <= self.most or reading != int(reading):
            return False
        wanted = int(reading) - self.least
        if wanted == self.picked_total:
            return True
        # Old doubts seldom change, so keep the last explanation and free ever more of the newest.
        ops = list(self.extras)
        for doubling in range(1, len(ops).bit_length() + 1):
            freed = ops[-(2**doubling) :]
            kept = self.picked_total - sum(self.picked.get(op, 0) for op in freed)
            picked = Sums([self.extras[op] for op in freed], self.work).pick(wanted - kept)
            if picked is not None:
                self.picked.update(zip(freed, picked, strict=True))
                self.picked_total = wanted
                return True
        return False


def judge_guard(history: History, work: WorkLimit) -> Violation | None:
    sweep = _Sweep(history, work)
    for _, edge, index in _events(history.calls):
        call = history.calls[index]
        if edge == START:
            sweep.begin(call)
        else:
            sweep.finish(call, index)
    violation = worst(sweep.found)
    if violation is None and sweep.undecided:
        raise sweep.undecided
    return violation


def _events(calls: list[Call]) -> list[tuple[int, int, int]]:
    events = []
    for index, call in enumerate(calls):
        if call.name != "open" and not call.bad_amount:
            if call.name != "exposure":
                events.append((call.start, START, index))
            events.append((call.end, END, index))
    events.sort()
    return events


class _Sweep:
    def __init__(self, history: History, work: WorkLimit) -> None:
        self.cap = history.cap
        self.idempotent = history.idempotent
        self.alone = ran_alone(history.calls)
        self.exposures = Exposures(work)
        self.holds: dict[str, Hold] = defaultdict(Hold)
        self.found: list[Violation] = []
        self.undecided: Inconclusive | None = None

    def begin(self, call: Call) -> None:
        hold = self.holds[call.op]
        if call.name == "reserve":
            hold.amount = call.amount
            hold.tries += 1
        elif hold.charge is None:
            hold.charge = call.amount if call.name == "settle" else 0
            self.exposures.update(call.op, hold)

    def finish(self, call: Call, index: int) -> None:
        if call.name == "reserve":
            self._finish_reserve(call, index)
        elif call.status != "returned":
            return
        elif call.name == "exposure":
            self._finish_reading(call, index)
        else:
            hold = self.holds[call.op]
            hold.closed = True
            self.exposures.update(call.op, hold)

    def _finish_reserve(self, call: Call, index: int) -> None:
        hold, exposures = self.holds[call.op], self.exposures
        is_repeat = self.idempotent and hold.tries > 1
        if call.status == "returned" and call.answer is True:
            if not hold.admitted:
                hold.admitted = True
                exposures.update(call.op, hold)
                if exposures.least > self.cap:
                    self.found.append(overspend(exposures.least, self.cap, index))
        elif call.status == "returned" and call.answer is False and not call.faulted:
            room = self.cap - exposures.most
            if call.amount <= room and self.alone[index] and not (call.recovering or is_repeat):
                message = f"{describe(call)} was refused with {room} of {self.cap} free"
                self.found.append(Violation("wrong_answer", message, index))
        else:
            if call.status == "returned" and call.answer is not False and not is_repeat:
                self.found.append(malformed_answer(call, index, is_ledger=False))
            if not hold.left_behind:
                hold.left_behind = True
                exposures.update(call.op, hold)

    def _finish_reading(self, call: Call, index: int) -> None:
        reading, exposures = call.answer, self.exposures
        if not answered(call, is_ledger=False) or not isinstance(reading, int | float):
            self.found.append(malformed_answer(call, index, is_ledger=False))
        elif self.alone[index] and not self._may_explain(reading):
            self.found.append(wrong_reading(reading, exposures.least, exposures.most, index))

    def _may_explain(self, reading: float) -> bool:
        exposures = self.exposures
        if self.found or self.undecided:  # only a worse violation matters now, and that needs no search
            return exposures.least <= reading <= exposures.most
        try:
            return exposures.explains(reading)
        except Inconclusive as reason:
            self.undecided = reason
            return True
