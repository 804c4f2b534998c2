"""The folders that a run's workers may write to, and copies of what is in them."""

import os
import shutil
import stat
from collections.abc import Iterator
from typing import NamedTuple

from harness.errors import Inconclusive

MAX_STORE_BYTES = 64 * 2**20


class Node(NamedTuple):
    mode: int
    content: bytes = b""  # a file's bytes or a link's target
    inode: int = 0  # equal for hard links


Image = dict[str, Node]  # by path below the root, parents first


class Folders:
    """The store, the current folder and TMPDIR lie in one root. All of it counts as storage."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.store, self.current, self.temporary = (f"{root}/{name}" for name in ("store", "cwd", "tmp"))
        self._runs = 0
        self.restore({})

    def renew(self, *, same_path: bool) -> None:
        """A copy is sure to work only at the path where it was made. A new path keeps apart the runs of a
        target that names something elsewhere after its store."""
        self._runs += 1
        self.store = f"{self.root}/store{'' if same_path else f'-{self._runs}'}"
        self.restore({})

    def walk(self) -> Iterator[tuple[str, str, os.stat_result]]:
        """The image path, the real path and the status of everything, parents first."""
        queue = [self.root] if os.path.isdir(self.root) else []
        size_bytes = 0
        for folder in queue:
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
                status = entry.stat(follow_symlinks=False)
                if (size_bytes := size_bytes + status.st_size) > MAX_STORE_BYTES:
                    raise Inconclusive(f"the store is over {MAX_STORE_BYTES // 2**20} MiB. Make it smaller.")
                yield entry.path[len(self.root) + 1 :], entry.path, status
                if stat.S_ISDIR(status.st_mode):
                    queue.append(entry.path)

    def capture(self) -> Image:
        return {
            name: Node(status.st_mode, read_content(path, status.st_mode), status.st_ino)
            for name, path, status in self.walk()
        }

    def restore(self, image: Image) -> None:
        """A file that is still in its place keeps its inode, as it would through a power cut."""
        os.makedirs(self.root, exist_ok=True)
        self._clear(self.root, image)
        first_names: dict[int, str] = {}
        for path in (self.store, self.current, self.temporary):
            if not os.path.isdir(path):
                os.mkdir(path)
        for name, node in image.items():
            path = f"{self.root}/{name}"
            if stat.S_ISDIR(node.mode):
                os.makedirs(path, stat.S_IMODE(node.mode), exist_ok=True)
            elif stat.S_ISLNK(node.mode):
                os.symlink(node.content, path)
            elif first_names.setdefault(node.inode, path) != path:
                os.link(first_names[node.inode], path)
            elif stat.S_ISREG(node.mode):
                flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
                with open(os.open(path, flags, stat.S_IMODE(node.mode)), "wb") as file:
                    file.write(node.content)

    def _clear(self, folder: str, image: Image) -> None:
        for entry in list(os.scandir(folder)):
            node, status = image.get(entry.path[len(self.root) + 1 :]), entry.stat(follow_symlinks=False)
            is_same = node is not None and (node.inode, node.mode) == (status.st_ino, status.st_mode)
            if stat.S_ISDIR(status.st_mode):
                is_kept = is_same or entry.path in (self.store, self.current, self.temporary)
                self._clear(entry.path, image) if is_kept else shutil.rmtree(entry.path)
            elif not (is_same and entry.is_file(follow_symlinks=False) and _is_only_name(status, image)):
                os.unlink(entry.path)


def _is_only_name(status: os.stat_result, image: Image) -> bool:
    is_writable = bool(status.st_mode & stat.S_IWUSR)
    return is_writable and sum(node.inode == status.st_ino for node in image.values()) == 1


def read_content(path: str, mode: int) -> bytes:
    if stat.S_ISLNK(mode):
        return os.readlink(os.fsencode(path))
    if not stat.S_ISREG(mode):
        return b""
    with open(path, "rb") as file:
        return file.read()
