"""The package as a user gets it: in a clean environment, used from an empty folder."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.cli import ROOT, harness

SHIPPED = ("pyproject.toml", "README.md", "budget", "harness", "scenarios", "results")


def run(*command, cwd=None):
    ended = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_check_passes_in_an_empty_folder(way, tmp_path):
    (source := tmp_path / "source").mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    shutil.copy(ROOT / ".gitignore", source)
    if way == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
        [package] = (source / "dist").iterdir()
        top_level = {name.partition("/")[0] for name in zipfile.ZipFile(package).namelist()}
        assert {name for name in top_level if not name.endswith(".dist-info")} == {"budget", "harness"}
    else:
        run("git", "init", cwd=source)
        run("git", "add", ".", cwd=source)
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "commit",
            "-m",
            "All",
            cwd=source,
        )
        package = f"git+{source.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        tmp_path / "env/bin/python",
        "install",
        "--no-compile",
        package,
    )
    shutil.rmtree(source)
    (empty := tmp_path / "empty").mkdir()
    command = [tmp_path / "env/bin/budget-harness"]

    assert harness("check", cwd=empty, command=command).returncode == 0
    assert list(empty.iterdir()) == []
    refused = harness("check", "--update", cwd=empty, command=command)
    assert refused.returncode == 2
    assert "never rewrites the installed golden file" in refused.stderr
    no_driver = harness("check", "redis", cwd=empty, command=command)
    assert no_driver.returncode == 3
    assert "pip install" in no_driver.stderr
