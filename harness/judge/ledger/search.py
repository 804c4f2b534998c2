"""The search for an order of the steps that the model agrees with.

The ledger's state depends only on which steps have been taken, not on their order, so a node is little
more than a position and a bit for each open step. A step that changes nothing is taken as soon as it fits.
The node that has come furthest is tried first, but one that leans on a guess (see the timeline) counts as
being further back: a guess is seldom right, and may be found out only much later.
"""

from collections import defaultdict
from heapq import heappop, heappush

from harness.history import Answer, Call, Snapshot
from harness.judge.effort import Effort
from harness.judge.ledger.blur import Blur
from harness.judge.ledger.snapshots import ROWS_PER_EFFORT, same_row
from harness.judge.ledger.steps import NEVER, Step
from harness.judge.ledger.timeline import OPEN_STEPS_PER_EFFORT, Timeline
from harness.judge.model import ABSENT, Entry, LedgerModel, entry_after, outcome
from harness.judge.states import DEPTH, STATE_AFTER

GUESS_COST_POSITIONS = 64

# Position, bits of the open steps already taken, exposure, frozen, number of ops known.
Node = tuple[int, int, int, bool, int]
# Rank, tie-break (newest first), node, guesses made so far, the next of the node's moves to try.
Choice = tuple[int, int, Node, int, int]


class Search:
    def __init__(
        self,
        steps: list[Step],
        start: LedgerModel,
        effort: Effort,
        began: int = -NEVER,
        blur: Blur | None = None,
    ) -> None:
        """`start` is the ledger at the moment `began`. Changes that opened earlier may be in it already."""
        self.start, self.effort, self.began, self.blur = start, effort, began, blur
        self.cap = start.cap
        self.timeline = Timeline(steps, effort)
        self.changes: dict[str, list[Step]] = defaultdict(list)  # by op, in the order of its life
        self.bills: dict[str, list[Step]] = defaultdict(list)  # by evidence
        for step in sorted((s for s in steps if s.changes), key=lambda step: DEPTH[step.call.name]):
            self.changes[step.call.op].append(step)
            if step.call.name == "reconcile":
                self.bills[step.call.evidence].append(step)
        self.furthest = 0
        self.deepest: Node = (0, 0, start.exposure, start.frozen, len(start.entries))
        self.alternatives: dict[int, set[Answer]] = defaultdict(set)  # by call, what the model gave instead
        self.seen: set[tuple[int, int]] = set()
        self.choices: list[Choice] = []
        self.explained = False
        self.started = False

    def run(self, patience_steps: int) -> bool | None:
        """Whether an order exists, or None after that many steps without getting further. Resumable."""
        if not self.started:
            self.started = True
            self.explained = not self.timeline.due
            if not self.explained:
                self._visit(self.deepest, 0)
        effort, choices = self.effort, self.choices
        furthest, give_up_at = self.furthest, effort.spent_steps + patience_steps
        while choices and not self.explained:
            if self.furthest > furthest:
                furthest, give_up_at = self.furthest, effort.spent_steps + patience_steps
            elif effort.spent_steps > give_up_at:
                return None
            self._try_next_move(heappop(choices))
        return self.explained

    def _try_next_move(self, choice: Choice) -> None:
        rank, age, node, guesses, first = choice
        position, taken = node[0], node[1]
        moves = self.timeline.moves[position]
        # The guesses are numbered after the other moves, and are queued only once those have run out.
        first_guess = len(moves) + 1
        guessing = first >= first_guess
        offset = first_guess if guessing else 0
        if guessing:
            moves = self.timeline.guesses[position]
        tried = 1
        for number in range(first - offset, len(moves)):
            step = moves[number]
            if taken & step.bit:
                continue
            tried += 1
            child = self._after_change(step, node)
            if child is not None:
                heappush(self.choices, (rank, age, node, guesses, offset + number + 1))
                self._visit(child, guesses + guessing)
                break
        else:
            if self.timeline.guesses[position] and not guessing:
                heappush(self.choices, (rank + GUESS_COST_POSITIONS, age, node, guesses, first_guess))
        self.effort.spend(
            tried + (len(moves) + len(self.timeline.watchers[position])) // OPEN_STEPS_PER_EFFORT
        )

    def _visit(self, node: Node, guesses: int) -> None:
        """Take every step that needs no choice, and queue the node at which that ends."""
        position, taken, exposure, frozen, known = node
        if (position, taken) in self.seen:
            return
        timeline = self.timeline
        watchers = timeline.watchers[position]
        while True:  # each round takes a claim or moves on by one position
            claimed = False
            for step in watchers:
                if not taken & step.bit and self._fits(step, position, taken, exposure, frozen, known):
                    taken |= step.bit
                    claimed = claimed or step.changes
            if claimed:
                watchers = timeline.watchers[position]
                continue
            due_bit = timeline.due[position].bit
            if not taken & due_bit:
                break
            taken ^= due_bit
            position += 1
            if position == len(timeline.due):
                self.explained = True
                return
            watchers = timeline.new_watchers[position]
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
        for step in self.changes.get(op, ()):
            if step.due < position or (taken & step.bit and step.born <= position):
                entry = entry_after(step.call, entry)
        return entry

    def _outcome(
        self, step: Step, entry: Entry, position: int, taken: int, exposure: int, frozen: bool
    ) -> str:
        call = step.call
        remaining = self.cap - exposure
        if step.changes and step.opens < self.began:
            remaining, frozen = NEVER, False  # it may have happened before the start, in an unknown state
        elif self.blur:
            remaining -= self.blur.least if step.changes else self.blur.most
        evidence_used = call.name == "reconcile" and self._evidence_used(call, position, taken)
        return outcome(call, entry, remaining, frozen, evidence_used)

    def _evidence_used(self, call: Call, position: int, taken: int) -> bool:
        for step in self.bills.get(call.evidence, ()):
            if step.due < position or (taken & step.bit and step.born <= position):
                return True
        return call.evidence in self.start.used_evidence

    def _after_change(self, step: Step, node: Node) -> Node | None:
        position, taken, exposure, frozen, known = node
        call = step.call
        before = self.entry(call.op, position, taken)
        answer = self._outcome(step, before, position, taken, exposure, frozen)
        if step.interrupted:
            if answer not in STATE_AFTER or before.state == "cancelled":
                return None
        elif answer != call.answer:
            self.alternatives[step.index].add(answer)
            return None
        exposure += entry_after(call, before).exposure - before.exposure
        frozen = frozen or answer == "bound_breached"
        return (position, taken | step.bit, exposure, frozen, known + (before is ABSENT))

    def _fits(self, step: Step, position: int, taken: int, exposure: int, frozen: bool, known: int) -> bool:
        call = step.call
        answer: Answer
        if call.name == "exposure":
            answer = exposure
            fits = self.reads_as(call.answer, exposure)
        elif isinstance(call.answer, Snapshot):
            answer = exposure
            fits = self._shows(call.answer, (position, taken, exposure, frozen, known))
        else:
            entry = self.entry(call.op, position, taken)
            answer = self._outcome(step, entry, position, taken, exposure, frozen)
            if answer == "cancelled":
                fits = call.answer == entry.state == "cancelled"  # the change itself is a step of its own
            else:
                fits = answer == ("claimed" if step.interrupted else call.answer)
        if not fits:
            self.alternatives[step.index].add(answer)
        return fits

    def reads_as(self, reading: Answer, exposure: int) -> bool:
        if self.blur is None:
            return reading == exposure
        return isinstance(reading, int) and self.blur.can_add(reading - exposure)

    def _shows(self, snapshot: Snapshot, node: Node) -> bool:
        position, taken, exposure, frozen, known = node
        if snapshot.frozen != frozen or not self.reads_as(snapshot.exposure, exposure):
            return False
        rows = snapshot.calls
        if self.blur:
            self.effort.spend(len(rows) // ROWS_PER_EFFORT)
            rows = [row for row in rows if row.op not in self.blur.ops]
        if len(rows) != known:
            return False
        self.effort.spend(len(rows) // ROWS_PER_EFFORT)
        return all(same_row(row, self.entry(row.op, position, taken)) for row in rows)
