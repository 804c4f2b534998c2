"""A store that is a folder."""

from harness.steps.poller import Poller
from harness.stores.base import Store
from harness.stores.disk import Disk
from harness.stores.folders import Folders


class DirectoryStore(Store):
    faults = ("disk_full", "io_error")
    power_cut_means = "unsynced data and names lost, kept or torn"
    is_server = False

    def __init__(self, folders: Folders, poller: Poller, timeout_s: float) -> None:
        self._folders = folders

    def renew(self, *, watched: bool) -> str:
        return self._folders.store  # every run has new folders

    def wipe(self) -> None:
        self._folders.restore({})

    def sync(self) -> Disk:
        return Disk(self._folders)
