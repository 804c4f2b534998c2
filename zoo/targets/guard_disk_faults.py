"""File guards that lock well, and make one mistake in how they write or read."""

import json
import os
from contextlib import suppress

from disk import Log, sync_folder, write_synced
from guards import AppendOnly, FlockRename, Holds

# A kill shows these.


class RewritesInPlace(FlockRename):
    def save(self, holds: Holds) -> None:
        write_synced(self.file, json.dumps(holds))
        sync_folder(self.folder)


class DamageReadsAsEmpty(RewritesInPlace):
    def load(self) -> Holds:
        with suppress(json.JSONDecodeError):
            return super().load()
        return {}


class RemovesThenRenames(FlockRename):
    def publish_draft(self) -> None:
        self.file.unlink(missing_ok=True)
        super().publish_draft()


class RenamesBeforeItFlushes(FlockRename):
    def save(self, holds: Holds) -> None:
        with open(self.draft, "w") as file:
            json.dump(holds, file)
            self.publish_draft()
            file.flush()
            os.fsync(file.fileno())


class ReleaseThenCharge(FlockRename):
    def settle(self, op: str, charged: int) -> None:
        self.check(charged, least=0)
        with self.locked():
            self.save(self.load() | {op: 0})
            self.save(self.load() | {op: charged})


# A power cut shows these.


class NoFileSync(FlockRename):
    def write_draft(self, text: str) -> None:
        self.draft.write_text(text)


class NoFolderSync(FlockRename):
    def publish_draft(self) -> None:
        os.replace(self.draft, self.file)


class SyncsBeforeItFlushes(FlockRename):
    def write_draft(self, text: str) -> None:
        with open(self.draft, "w") as file:
            file.write(text)
            os.fsync(file.fileno())


class UnsyncedLog(Log):
    def sync(self) -> None:
        pass


class LogIsNeverSynced(AppendOnly):
    def open_log(self, store: str) -> Log:
        return UnsyncedLog(store)


class StrictLog(Log):
    RECORD_BYTES = 700  # more than a sector, as a record with its request's details is

    def append(self, record: object) -> None:
        assert isinstance(record, dict)
        super().append(record | {" " * self.RECORD_BYTES: 0})

    def drop_torn_tail(self, size_bytes: int) -> None:
        raise ValueError(f"the log is damaged at byte {size_bytes}")


class ChokesOnATornRecord(AppendOnly):
    def open_log(self, store: str) -> Log:
        return StrictLog(store)


# A full disk or an I/O error shows these.


class IgnoresAFailedSave(FlockRename):
    def save(self, holds: Holds) -> None:
        with suppress(OSError):
            super().save(holds)


class ReadErrorReadsAsEmpty(FlockRename):
    def load(self) -> Holds:
        with suppress(OSError):
            return super().load()
        return {}


class FailsOpen(FlockRename):
    def reserve(self, op: str, amount: int) -> bool:
        with suppress(OSError):
            return super().reserve(op, amount)
        return True


class IgnoresAFailedSync(FlockRename):
    def write_draft(self, text: str) -> None:
        with open(self.draft, "w") as file:
            file.write(text)
            file.flush()
            with suppress(OSError):
                os.fsync(file.fileno())


class PrunesWhenItIsRead(FlockRename):
    def exposure(self) -> float:
        with self.locked():
            holds = self.load()
            self.draft.write_text(json.dumps({op: amount for op, amount in holds.items() if amount}))
            self.publish_draft()
            return sum(holds.values())


class CompactsInPlace(FlockRename):
    def save(self, holds: Holds) -> None:
        super().save(holds)
        if len(holds) % 20 == 0:
            write_synced(self.file, json.dumps({op: amount for op, amount in holds.items() if amount}))
