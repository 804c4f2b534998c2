"""File guards that each go wrong with nothing else running."""

import asyncio
import atexit
from collections.abc import Generator
from contextlib import suppress

from guards import FlockRename, Holds


class StatePerProcess(FlockRename):
    holds: Holds | None = None

    def load(self) -> Holds:
        if self.holds is None:
            self.holds = super().load()
        return self.holds

    def save(self, holds: Holds) -> None:
        super().save(holds)
        self.holds = holds


class BufferedCharges(FlockRename):
    BATCH = 10

    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.unsaved: Holds = {}
        atexit.register(lambda: FlockRename.save(self, self.load()))

    def load(self) -> Holds:
        return super().load() | self.unsaved

    def save(self, holds: Holds) -> None:
        self.unsaved = dict(holds.items() - super().load().items())
        if len(self.unsaved) >= self.BATCH:
            super().save(holds)
            self.unsaved = {}


class RefusesTheExactCap(FlockRename):
    def fits(self, holds: Holds, amount: int) -> bool:
        return sum(holds.values()) + amount < self.cap


class AdmitsWhileUnderTheCap(FlockRename):
    def fits(self, holds: Holds, amount: int) -> bool:
        return sum(holds.values()) < self.cap


class FloatDrift(FlockRename):
    def exposure(self) -> float:
        with self.locked():
            dollars = 0.0
            for cents in self.load().values():
                dollars += cents / 100
            return dollars * 100


class TakesNegativeAmounts(FlockRename):
    def check(self, amount: int, least: int = 1) -> None:
        super().check(abs(amount), least)


class TakesNaN(FlockRename):
    def check(self, amount: int, least: int = 1) -> None:
        if amount < least or amount > 10**12:
            raise ValueError("bad amount")

    def fits(self, holds: Holds, amount: int) -> bool:
        return not sum(holds.values()) + amount > self.cap


class LeaksOnCancellation(FlockRename):
    """Its `release` is what happens to a paid call whose task is cancelled before it is sent."""

    def paid_call(self, op: str) -> Generator[None, None, None]:
        try:
            yield
        except Exception:
            super().release(op)
            raise

    def release(self, op: str) -> None:
        call = self.paid_call(op)
        next(call)
        with suppress(asyncio.CancelledError):
            call.throw(asyncio.CancelledError())
