"""Limits the search by counting its work, so that a verdict does not depend on the machine's speed."""

from harness.errors import Inconclusive

BASE_UNITS = 1_000_000
UNITS_PER_CALL = 20


class WorkLimit:
    def __init__(self, limit_units: int) -> None:
        self.limit_units = limit_units
        self.spent_units = 0

    def spend(self, units: int) -> None:
        self.spent_units += units
        if self.spent_units > self.limit_units:
            raise Inconclusive(
                f"the judge could not decide this history in {self.limit_units:,} units of work: "
                "record one with fewer interrupted or overlapping calls"
            )
