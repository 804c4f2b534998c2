import os

import pytest

from harness.steps.step import Step
from harness.stores.disk import Disk
from harness.stores.folders import Folders


class Folder:
    """Makes changes as a worker would, and tells the disk model of each."""

    def __init__(self, root):
        self.folders = Folders(str(root))
        self.path = root / "store"
        (self.path / "state").write_bytes(b"a" * 1024)
        self.disk = Disk(self.folders)

    def did(self, kind, name="."):
        self.disk.record(Step(None, None, kind, name, inode=(self.path / name).stat().st_ino))

    def write(self, name, content):
        if not (self.path / name).exists():
            (self.path / name).touch()
            self.did("create", name)
        (self.path / name).write_bytes(content)
        self.did("write", name)

    def rename(self, old, new):
        os.rename(self.path / old, self.path / new)
        self.did("rename", new)

    def possible(self, name="state"):
        nodes = [self.disk.image(keep).get(f"store/{name}") for keep, _ in self.disk.power_cuts()]
        return {node and node.content for node in nodes}


@pytest.fixture
def folder(tmp_path):
    made = Folder(tmp_path)
    yield made
    made.disk.close()


def test_an_overwrite_is_lost_kept_or_torn_at_either_end_until_it_is_synced(folder):
    folder.write("state", b"b" * 1024)
    assert folder.possible() == {b"a" * 1024, b"b" * 1024, b"b" * 512 + b"a" * 512, b"a" * 512 + b"b" * 512}
    folder.did("sync", "state")
    assert folder.possible() == {b"b" * 1024}


def test_appends_survive_only_from_their_start(folder):
    whole = b"a" * 1024 + b"b" * 600 + b"c" * 600
    folder.write("state", whole[:1624])
    folder.write("state", whole)
    assert folder.possible() == {whole[:size] for size in (1024, 1536, 1624, 2048, 2224)}


def test_a_later_overwrite_can_outlive_an_earlier_one(folder):
    folder.write("state", b"b" * 512 + b"a" * 512)
    folder.write("state", b"b" * 512 + b"c" * 512)
    assert b"a" * 512 + b"c" * 512 in folder.possible()


def test_a_synced_file_keeps_its_bytes_through_a_rename_but_its_name_needs_the_folder(folder):
    folder.write("draft", b"new")
    folder.did("sync", "draft")
    folder.rename("draft", "state")
    assert folder.possible() == {b"a" * 1024, b"new"}
    folder.did("sync")
    assert (folder.possible(), folder.possible("draft")) == ({b"new"}, {None})


def test_a_renamed_file_that_was_never_synced_can_be_empty(folder):
    folder.write("draft", b"new")
    folder.rename("draft", "state")
    folder.did("sync")
    assert folder.possible() == {b"", b"new"}
