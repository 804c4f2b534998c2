"""The search for an order of the points that the model agrees with.

The ledger's state depends only on which points have been taken, not on their order, so a node is little
more than a position and a bit for each open point. A point that changes nothing is taken as soon as it fits.
The node that has come furthest is tried first, but one that leans on a guess (see `Positions`) counts as
being further back: a guess is seldom right, and may be found out only much later.
"""

from collections import defaultdict
from heapq import heappop, heappush

from harness.history import Answer, Call, Snapshot
from harness.judge.ledger.points import NEVER, Point
from harness.judge.ledger.positions import OPEN_POINTS_PER_UNIT, Positions
from harness.judge.ledger.relaxation import Relaxation
from harness.judge.ledger.snapshots import ROWS_PER_UNIT, same_row
from harness.judge.model import ABSENT, Entry, LedgerModel, entry_after, outcome
from harness.judge.states import DEPTH, STATE_AFTER
from harness.judge.work import WorkLimit

GUESS_COST_POSITIONS = 64

# Position, bits of the open points already taken, exposure, frozen, number of ops known.
Node = tuple[int, int, int, bool, int]
# Rank, tie-break (newest first), node, guesses made so far, the next of the node's moves to try.
Choice = tuple[int, int, Node, int, int]


class Search:
    def __init__(
        self,
        points: list[Point],
        start: LedgerModel,
        work: WorkLimit,
        began: int = -NEVER,
        relaxation: Relaxation | None = None,
    ) -> None:
        """`start` is the ledger at the moment `began`. Changes that opened earlier may be in it already."""
        self.start, self.work, self.began, self.relaxation = start, work, began, relaxation
        self.cap = start.cap
        self.positions = Positions(points, work)
        self.changes: dict[str, list[Point]] = defaultdict(list)  # by op, earliest state first
        self.bills: dict[str, list[Point]] = defaultdict(list)  # by evidence
        for point in sorted((p for p in points if p.changes), key=lambda point: DEPTH[point.call.name]):
            self.changes[point.call.op].append(point)
            if point.call.name == "reconcile":
                self.bills[point.call.evidence].append(point)
        self.furthest = 0
        self.deepest: Node = (0, 0, start.exposure, start.frozen, len(start.entries))
        self.alternatives: dict[int, set[Answer]] = defaultdict(set)  # by call, what the model gave instead
        self.seen: set[tuple[int, int]] = set()
        self.choices: list[Choice] = []
        self.explained = not self.positions.due
        if not self.explained:
            self._visit(self.deepest, 0)

    def run(self, no_progress_units: int) -> bool | None:
        """Whether an order exists, or None after that much work without getting further. Resumable."""
        work, choices = self.work, self.choices
        furthest, give_up_at = self.furthest, work.spent_units + no_progress_units
        while choices and not self.explained:
            if self.furthest > furthest:
                furthest, give_up_at = self.furthest, work.spent_units + no_progress_units
            elif work.spent_units > give_up_at:
                return None
            self._try_next_move(heappop(choices))
        return self.explained

    def _try_next_move(self, choice: Choice) -> None:
        rank, age, node, guesses, first = choice
        position, taken = node[0], node[1]
        moves = self.positions.moves[position]
        # The guesses are numbered after the other moves, and are queued only once those have run out.
        first_guess = len(moves) + 1
        guessing = first >= first_guess
        offset = first_guess if guessing else 0
        if guessing:
            moves = self.positions.guesses[position]
        tried = 1
        for number in range(first - offset, len(moves)):
            point = moves[number]
            if taken & point.bit:
                continue
            tried += 1
            child = self._after_change(point, node)
            if child is not None:
                heappush(self.choices, (rank, age, node, guesses, offset + number + 1))
                self._visit(child, guesses + guessing)
                break
        else:
            if self.positions.guesses[position] and not guessing:
                heappush(self.choices, (rank + GUESS_COST_POSITIONS, age, node, guesses, first_guess))
        self.work.spend(tried + (len(moves) + len(self.positions.forced[position])) // OPEN_POINTS_PER_UNIT)

    def _visit(self, node: Node, guesses: int) -> None:
        """Take every point that needs no choice, and queue the node at which that ends."""
        position, taken, exposure, frozen, known = node
        if (position, taken) in self.seen:
            return
        positions = self.positions
        forced = positions.forced[position]
        while True:  # each round takes a claim or moves on by one position
            claimed = False
            for point in forced:
                if not taken & point.bit and self._fits(point, position, taken, exposure, frozen, known):
                    taken |= point.bit
                    claimed = claimed or point.changes
            if claimed:
                forced = positions.forced[position]
                continue
            due_bit = positions.due[position].bit
            if not taken & due_bit:
                break
            taken ^= due_bit
            position += 1
            if position == len(positions.due):
                self.explained = True
                return
            forced = positions.newly_forced[position]
        if (position, taken) not in self.seen:
            self.seen.add((position, taken))
            node = (position, taken, exposure, frozen, known)
            if position > self.furthest:
                self.furthest, self.deepest = position, node
            heappush(
                self.choices, (guesses * GUESS_COST_POSITIONS - position, -len(self.seen), node, guesses, 0)
            )

    def entry(self, op: str, position: int, taken: int) -> Entry:
        entry = self.start.entries.get(op, ABSENT)
        for point in self.changes.get(op, ()):
            if point.due < position or (taken & point.bit and point.opened <= position):
                entry = entry_after(point.call, entry)
        return entry

    def _outcome(
        self, point: Point, entry: Entry, position: int, taken: int, exposure: int, frozen: bool
    ) -> str:
        call = point.call
        remaining = self.cap - exposure
        if point.changes and point.opens < self.began:
            remaining, frozen = NEVER, False  # it may have happened before the start, in an unknown state
        elif self.relaxation:
            remaining -= self.relaxation.least if point.changes else self.relaxation.most
        evidence_used = call.name == "reconcile" and self._evidence_used(call, position, taken)
        return outcome(call, entry, remaining, frozen, evidence_used)

    def _evidence_used(self, call: Call, position: int, taken: int) -> bool:
        for point in self.bills.get(call.evidence, ()):
            if point.due < position or (taken & point.bit and point.opened <= position):
                return True
        return call.evidence in self.start.used_evidence

    def _after_change(self, point: Point, node: Node) -> Node | None:
        position, taken, exposure, frozen, known = node
        call = point.call
        before = self.entry(call.op, position, taken)
        answer = self._outcome(point, before, position, taken, exposure, frozen)
        if point.interrupted:
            if answer not in STATE_AFTER or before.state == "cancelled":
                return None
        elif answer != call.answer:
            self.alternatives[point.index].add(answer)
            return None
        exposure += entry_after(call, before).exposure - before.exposure
        frozen = frozen or answer == "bound_breached"
        return (position, taken | point.bit, exposure, frozen, known + (before is ABSENT))

    def _fits(self, point: Point, position: int, taken: int, exposure: int, frozen: bool, known: int) -> bool:
        call = point.call
        answer: Answer
        if call.name == "exposure":
            answer = exposure
            fits = self.reads_as(call.answer, exposure)
        elif isinstance(call.answer, Snapshot):
            answer = exposure
            fits = self._shows(call.answer, (position, taken, exposure, frozen, known))
        else:
            entry = self.entry(call.op, position, taken)
            answer = self._outcome(point, entry, position, taken, exposure, frozen)
            if answer == "cancelled":
                fits = call.answer == entry.state == "cancelled"  # the change itself is a point of its own
            else:
                fits = answer == ("claimed" if point.interrupted else call.answer)
        if not fits:
            self.alternatives[point.index].add(answer)
        return fits

    def reads_as(self, reading: Answer, exposure: int) -> bool:
        if self.relaxation is None:
            return reading == exposure
        return isinstance(reading, int) and self.relaxation.can_add(reading - exposure)

    def _shows(self, snapshot: Snapshot, node: Node) -> bool:
        position, taken, exposure, frozen, known = node
        if snapshot.frozen != frozen or not self.reads_as(snapshot.exposure, exposure):
            return False
        rows = snapshot.calls
        if self.relaxation:
            self.work.spend(len(rows) // ROWS_PER_UNIT)
            rows = [row for row in rows if row.op not in self.relaxation.ops]
        if len(rows) != known:
            return False
        self.work.spend(len(rows) // ROWS_PER_UNIT)
        return all(same_row(row, self.entry(row.op, position, taken)) for row in rows)
