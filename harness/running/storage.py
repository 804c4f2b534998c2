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


# By path, parents first. A path starts with "store", "cwd" or "tmp".
Image = dict[str, Node]


class Storage:
    """Each run's store has a new path. The current folder keeps its path, which an import may remember."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.folders = {name: os.path.join(root, name) for name in ("store", "cwd", "tmp")}
        self._runs = 0
        for folder in self.folders.values():
            os.makedirs(folder)

    def renew(self) -> None:
        self._runs += 1
        self._empty()
        old, self.folders["store"] = self.folders["store"], os.path.join(self.root, f"store-{self._runs}")
        os.rmdir(old)
        os.mkdir(self.folders["store"])

    def walk(self) -> Iterator[tuple[str, str, os.stat_result]]:
        """The image path, the real path and the status of everything, parents first."""
        queue = list(self.folders.items())
        size_bytes = 0
        for name, folder in queue:
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
                status = entry.stat(follow_symlinks=False)
                if (size_bytes := size_bytes + status.st_size) > MAX_STORE_BYTES:
                    raise Inconclusive(f"the store is over {MAX_STORE_BYTES // 2**20} MiB. Make it smaller.")
                yield f"{name}/{entry.name}", entry.path, status
                if stat.S_ISDIR(status.st_mode):
                    queue.append((f"{name}/{entry.name}", entry.path))

    def capture(self) -> Image:
        return {
            name: Node(status.st_mode, read_content(path, status.st_mode), status.st_ino)
            for name, path, status in self.walk()
        }

    def restore(self, image: Image) -> None:
        self._empty()
        first_names: dict[int, str] = {}
        for name, node in image.items():
            top, _, rest = name.partition("/")
            path = os.path.join(self.folders[top], rest)
            if stat.S_ISDIR(node.mode):
                os.mkdir(path, stat.S_IMODE(node.mode))
            elif stat.S_ISLNK(node.mode):
                os.symlink(node.content, path)
            elif first_names.setdefault(node.inode, path) != path:
                os.link(first_names[node.inode], path)
            elif stat.S_ISREG(node.mode):
                with open(os.open(path, os.O_WRONLY | os.O_CREAT, stat.S_IMODE(node.mode)), "wb") as file:
                    file.write(node.content)

    def _empty(self) -> None:
        for folder in self.folders.values():
            if not os.path.isdir(folder):  # the target removed it
                os.mkdir(folder)
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    shutil.rmtree(entry.path)
                else:
                    os.unlink(entry.path)


def read_content(path: str, mode: int) -> bytes:
    if stat.S_ISLNK(mode):
        return os.readlink(os.fsencode(path))
    if not stat.S_ISREG(mode):
        return b""
    with open(path, "rb") as file:
        return file.read()
