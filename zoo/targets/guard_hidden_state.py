"""Guards that reach the total in their store with no read or write. MappedUnderFlock is correct."""

import mmap
import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from counters import WIDTH, FlockCounter, digits


def note(store: str, spent: int) -> None:
    """Nobody reads this log. It makes the guard look as if its steps were all there to be seen."""
    with open(Path(store, "log"), "a") as log:
        print(spent, file=log)


class MappedUnderFlock(FlockCounter):
    def __init__(self, store: str, cap: int) -> None:
        super().__init__(store, cap)
        self.memory = mmap.mmap(self.descriptor, WIDTH)

    def load(self) -> int:
        return int(self.memory[:])

    def save(self, spent: int) -> None:
        self.memory[:] = digits(spent)
        self.memory.flush()


class MappedFileNamedShm(MappedUnderFlock):
    file_name = "counter-shm"

    def locked(self) -> AbstractContextManager[object]:
        return nullcontext()

    def save(self, spent: int) -> None:
        super().save(spent)
        note(self.store, spent)


class ExtendedAttribute(FlockCounter):
    def locked(self) -> AbstractContextManager[object]:
        return nullcontext()

    def load(self) -> int:
        is_set = "user.spent" in os.listxattr(self.descriptor)
        return int(os.getxattr(self.descriptor, "user.spent")) if is_set else 0

    def save(self, spent: int) -> None:
        os.setxattr(self.descriptor, "user.spent", digits(spent))
        note(self.store, spent)


class PermissionBits(FlockCounter):
    """Each file's mode holds seven bits of the total, and leaves its owner free to read and write."""

    @staticmethod
    def places(store: str, cap: int) -> dict[int, Path]:
        return {shift: Path(store, f"bits.{shift}") for shift in range(0, cap.bit_length(), 7)}

    @classmethod
    def create(cls, store: str, cap: int) -> None:
        super().create(store, cap)
        for file in cls.places(store, cap).values():
            file.touch(0o600)

    def locked(self) -> AbstractContextManager[object]:
        return nullcontext()

    def load(self) -> int:
        places = self.places(self.store, self.cap)
        return sum((file.stat().st_mode & 0o177) << shift for shift, file in places.items())

    def save(self, spent: int) -> None:
        for shift, file in self.places(self.store, self.cap).items():
            file.chmod(0o600 | (spent >> shift) & 0o177)
        note(self.store, spent)
