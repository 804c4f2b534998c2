"""What a disk may hold after a power cut.

A file's bytes are durable once it is synced, and a name once its folder is. Contents are keyed by inode,
so that a file which was synced and then renamed stays synced.
"""

import os
import stat
from collections.abc import Iterator
from typing import Literal, NamedTuple

from harness.scenario.format import Survivors
from harness.steps.step import CHANGES_DATA, CHANGES_NAMES, Step
from harness.stores.folders import Folders, Image, Node, read_content

SECTOR_BYTES = 512
_LATEST_WRITES = 8  # older ones had their turn at earlier steps
_LATEST_NAMES = 4
Entry = tuple[int, str]  # a folder's inode, and a name in it


class Write(NamedTuple):
    inode: int
    name: str
    before: bytes
    after: bytes


class Naming(NamedTuple):
    entries: dict[Entry, int | None]
    what: str  # "rename state.tmp to state.json"


class Disk:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._root = os.stat(folders.root).st_ino
        self._pinned: list[int] = []  # open descriptors keep inode numbers from being used again
        self._paths: dict[int, str] = {}
        self._durable: dict[int, Node] = {}
        self._latest: dict[int, bytes] = {}
        self._entries = self._scan()
        self._durable_entries: dict[Entry, int | None] = dict(self._entries)
        self._writes: list[Write] = []
        self._namings: list[Naming] = []
        self._failed_inodes: set[int] = set()

    def close(self) -> None:
        while self._pinned:
            os.close(self._pinned.pop())

    def record(self, step: Step, *, failed: bool = False) -> None:
        if failed:
            self._failed_inodes |= {step.inode} if step.kind == "sync" else set()
            return
        if step.kind in CHANGES_NAMES:
            old, self._entries = self._entries, self._scan()
            changed = {
                entry: self._entries.get(entry)
                for entry in sorted(old.keys() | self._entries.keys())
                if old.get(entry) != self._entries.get(entry)
            }
            if changed:
                self._namings.append(Naming(changed, f"{step.kind} {step.name}"))
        elif step.kind in CHANGES_DATA and step.changes_store and step.inode in self._latest:
            old_content = self._latest[step.inode]
            new_content = read_content(self._paths[step.inode], stat.S_IFREG)
            if new_content != old_content:
                self._latest[step.inode] = new_content
                self._writes.append(Write(step.inode, step.name, old_content, new_content))
        if step.kind == "sync" or (step.flags & os.O_DSYNC and step.kind == "write"):
            self._sync(step.inode)

    def unwritten(self) -> list[str]:
        """The kernel gives up on data that it failed to write, so it is gone once the cache lets go of it."""
        return list(dict.fromkeys(write.name for write in self._writes if write.inode in self._failed_inodes))

    def evict(self) -> None:
        self._writes = [write for write in self._writes if write.inode not in self._failed_inodes]
        self._folders.restore(self.image(Survivors(len(self._namings), len(self._writes))))

    def power_cuts(self) -> Iterator[tuple[Survivors, int]]:
        """The simplest to explain come first."""
        names, writes = len(self._namings), len(self._writes)
        recent = range(max(writes - _LATEST_WRITES, 0), writes)
        choices = [Survivors(names, 0), Survivors(0, writes), Survivors(0, 0), Survivors(names, writes)]
        for kept_names in (names, 0, *range(max(names - _LATEST_NAMES, 1), names)):
            choices += [Survivors(kept_names, kept) for kept in (0, *recent, writes)]
            choices += [Survivors(kept_names, kept, end) for kept in recent for end in ("head", "tail")]
            choices += [Survivors(kept_names, writes, without=lost) for lost in recent]
        for survivors in dict.fromkeys(choices):
            yield survivors, hash(tuple((path, node.content) for path, node in self.image(survivors).items()))

    def image(self, keep: Survivors) -> Image:
        entries = dict(self._durable_entries)
        for naming in self._namings[: keep.names]:
            entries |= naming.entries
        contents = self._contents(keep)
        image: Image = {}
        folders = [("", self._root)]
        for path, folder in folders:
            for (parent, name), inode in sorted(entries.items()):
                if parent == folder and inode is not None:
                    node = self._durable[inode]
                    image[path + name] = node._replace(content=contents.get(inode, node.content))
                    if stat.S_ISDIR(node.mode) and all(inode != known for _, known in folders):
                        folders.append((f"{path}{name}/", inode))
        return image

    def cut_power(self, keep: Survivors) -> list[str]:
        self._folders.restore(self.image(keep))
        lost = [write for n, write in enumerate(self._writes) if n >= keep.writes or n == keep.without]
        how = "was torn" if keep.torn else "was lost"
        notes = [
            f"missing sync: a write to {name} {how}; fsync that file before relying on it"
            for name in dict.fromkeys(write.name for write in lost)
        ]
        notes += [
            f"missing sync: `{what}` was undone; fsync the folder after it"
            for what in dict.fromkeys(naming.what for naming in self._namings[keep.names :])
        ]
        return notes or ["nothing unsynced was lost, so this is a fault of the kill alone"]

    def _contents(self, keep: Survivors) -> dict[int, bytes]:
        contents: dict[int, bytes] = {}
        cut_short: set[int] = set()
        for number, write in enumerate(self._writes[: keep.writes + bool(keep.torn)]):
            current = contents.get(write.inode, self._durable[write.inode].content)
            if number == keep.without and len(write.before) != len(write.after):
                cut_short.add(write.inode)  # a file's size never runs ahead of its data
            if number != keep.without and write.inode not in cut_short:
                contents[write.inode] = _apply(current, write, keep.torn if number == keep.writes else None)
        return contents

    def _sync(self, inode: int) -> None:
        """Make one file or folder durable, or everything for inode 0."""
        for write in self._writes:
            if inode in (0, write.inode):
                self._durable[write.inode] = self._durable[write.inode]._replace(content=write.after)
        self._writes = [write for write in self._writes if inode not in (0, write.inode)]
        pending: list[Naming] = []
        for naming in self._namings:
            if not inode or any(folder == inode for folder, _ in naming.entries):
                self._durable_entries |= naming.entries
            else:
                pending.append(naming)
        self._namings = pending

    def _scan(self) -> dict[Entry, int]:
        inodes = {"": self._root}
        entries = {}
        for name, path, status in self._folders.walk():
            folder, _, leaf = name.rpartition("/")
            inode = inodes[name] = entries[inodes[folder], leaf] = status.st_ino
            if inode not in self._durable:
                self._pinned.append(os.open(path, os.O_PATH | os.O_NOFOLLOW))
                self._durable[inode] = Node(status.st_mode, read_content(path, status.st_mode), inode)
                if stat.S_ISREG(status.st_mode):
                    self._paths[inode] = f"/proc/self/fd/{self._pinned[-1]}"
                    self._latest[inode] = self._durable[inode].content
        return entries


def _apply(content: bytes, write: Write, torn: Literal["head", "tail"] | None) -> bytes:
    if content == write.before and not torn:
        return write.after
    sectors = [
        slice(start, start + SECTOR_BYTES)
        for start in range(0, len(write.after), SECTOR_BYTES)
        if write.before[start : start + SECTOR_BYTES] != write.after[start : start + SECTOR_BYTES]
    ]
    if torn == "head":
        sectors = sectors[: len(sectors) // 2]
    elif torn == "tail":  # an appended tail cannot outlive its head
        sectors = (
            sectors[(len(sectors) + 1) // 2 :] if len(write.after) == len(write.before) else sectors[:-1]
        )
    result = bytearray(content if torn else content[: len(write.after)])
    for sector in sectors:
        result[sector] = write.after[sector]
    return bytes(result)
