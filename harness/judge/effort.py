"""The judge's search budget. It counts steps, so a verdict does not depend on the machine's speed."""

from harness.errors import Inconclusive

BASE_STEPS = 1_000_000
STEPS_PER_CALL = 20


class Effort:
    def __init__(self, limit_steps: int) -> None:
        self.limit_steps = limit_steps
        self.spent_steps = 0

    def spend(self, steps: int) -> None:
        self.spent_steps += steps
        if self.spent_steps > self.limit_steps:
            raise Inconclusive(
                f"the judge could not decide this history in {self.limit_steps:,} steps: "
                "record one with fewer interrupted or overlapping calls"
            )
