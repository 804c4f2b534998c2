"""Finds the retry loop in a call's steps, if there is one."""

from harness.steps.step import Step

_MAX_SLEEPS = 5  # even if every try looks new, as with random names
_MAX_STEPS = 2000
_MAX_PERIOD = 24
_TRIES = frozenset({"lock", "create", "open", "mkdir", "link", "stat", "send", "connect", "list"})
_WRITES = frozenset({"write", "truncate", "rename"})


class RetryLoop:
    """A loop is a stretch of steps that came twice with a sleep, or three times without, and that wrote
    nothing and got the same replies. Until then a step is no retry, however much it looks like one."""

    def __init__(self) -> None:
        self.body: list[Step] = []  # empty while the call is in no loop
        self._position = 0
        self._is_loose = False  # then only the kinds of its steps repeat
        self._steps: list[Step] = []
        self._last_seen: dict[object, int] = {}
        self._sleeps = 0
        self._retried: set[object] = set()

    def is_retry(self, step: Step) -> bool:
        return bool(self.body) and self._key(step) == self._key(self.body[self._position])

    def is_progress(self, step: Step) -> bool:
        """Whether no loop of the call has made that step. So two loops cannot wake each other for ever."""
        return self._key(step) not in self._retried

    def record(self, step: Step) -> None:
        if self.is_retry(step):
            self._position = (self._position + 1) % len(self.body)
        else:
            self.body = []
            if step.kind in _WRITES and not self._is_loose:
                self._retried.clear()
        self._sleeps += step.kind == "sleep"
        self._last_seen[step.signature] = len(self._steps)
        self._steps.append(step)

    def starts_over(self, step: Step) -> bool:
        """Whether that step, which the call has come to, begins another round."""
        if self.is_retry(step):
            return self._position == 0
        if step.signature not in self._last_seen:
            return False
        period = len(self._steps) - self._last_seen[step.signature]
        if step.kind == "sleep":
            is_exact, is_loose = self._repeats(period, 2 * period - 1), self._sleeps >= _MAX_SLEEPS
        else:
            may_spin = step.kind in _TRIES and period <= _MAX_PERIOD
            is_exact = may_spin and self._repeats(period, 3 * period)
            is_loose = may_spin and len(self._steps) >= _MAX_STEPS
        if is_exact or is_loose:
            self.body, self._position, self._is_loose = self._steps[-period:], 0, not is_exact
            for each in self.body:
                each.repeats = is_exact
                self._retried.add(self._key(each))
        return is_exact or is_loose

    def shift(self) -> None:
        """Let a loop without a sleep stop one step later, since it may hold a lock where it stops now."""
        if self.body and self.body[0].kind != "sleep":
            self.body.append(self.body.pop(0))
            self._position = (self._position - 1) % len(self.body)

    def _repeats(self, period: int, length: int) -> bool:
        steps = self._steps[-length:]
        return len(steps) == length and all(
            (one.signature, one.reply) == (other.signature, other.reply) and one.kind not in _WRITES
            for one, other in zip(steps, steps[period:], strict=False)
        )

    def _key(self, step: Step) -> object:
        return step.kind if self._is_loose else step.signature
