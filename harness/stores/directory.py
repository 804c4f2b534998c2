"""A store that is a folder. Every run has one, for its current folder and its temporary files too."""

from collections.abc import Iterator

from harness.scenario.format import Survivors
from harness.steps.step import Step
from harness.stores.base import Store
from harness.stores.disk import Disk


class DirectoryStore(Store):
    faults = ("disk_full", "io_error")
    power_cut_means = "unsynced data and names lost, kept or torn"
    is_server = False
    _disk: Disk | None = None

    def renew(self, *, watched: bool) -> str:
        self.close()
        return self.folders.renew(same_path=watched)

    def wipe(self) -> None:
        self.folders.restore({})

    def sync(self) -> None:
        self.close()
        self._disk = Disk(self.folders)

    def before(self, step: Step) -> None:
        if self._disk:
            self._disk.before(step)

    def after(self, step: Step, *, failed: bool) -> None:
        if self._disk:
            self._disk.fail(step) if failed else self._disk.after(step)

    def power_cuts(self) -> Iterator[tuple[Survivors, int]]:
        assert self._disk
        for survivors, image in self._disk.outcomes():
            yield survivors, hash(tuple((path, node.content) for path, node in image.items()))

    def cut_power(self, keep: Survivors) -> list[str]:
        assert self._disk
        notes = self._disk.missing_syncs(keep)
        self.folders.restore(self._disk.image(keep))
        self.sync()
        return notes

    def unwritten(self) -> list[str]:
        return self._disk.unwritten() if self._disk else []

    def evict(self) -> None:
        assert self._disk
        self.folders.restore(self._disk.evicted())
        self.sync()

    def close(self) -> None:
        if self._disk:
            self._disk.close()
        self._disk = None
