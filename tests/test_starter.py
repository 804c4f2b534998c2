import subprocess
import sys

import pytest

from harness.errors import UsageError
from harness.starter import write_starter


@pytest.mark.parametrize("kind", ["guard", "ledger"])
def test_a_starter_needs_only_the_standard_library(tmp_path, kind):
    write_starter(tmp_path / "new" / "adapter.py", kind)
    code = "import runpy; print(hasattr(runpy.run_path('new/adapter.py')['Target'], 'claim'))"
    printed = subprocess.check_output(
        [sys.executable, "-IS", "-c", code], cwd=tmp_path, text=True, timeout=60
    )
    assert printed == f"{kind == 'ledger'}\n"


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "mine.py").write_text("mine")
    (tmp_path / "link.py").symlink_to(tmp_path / "elsewhere.py")
    for name in ("mine.py", "link.py", "mine.py/inside.py"):
        with pytest.raises(UsageError, match="exists"):
            write_starter(tmp_path / name, "guard")
    assert (tmp_path / "mine.py").read_text() == "mine"
    assert not (tmp_path / "elsewhere.py").exists()


@pytest.mark.parametrize(("kind", "flag"), [("guard", ""), ("ledger", " --ledger")])
def test_a_taken_name_is_answered_with_the_command_for_another(tmp_path, kind, flag):
    (tmp_path / "guard.py").touch()
    with pytest.raises(UsageError, match=rf"exists already.*budget-harness init NAME\.py{flag}$"):
        write_starter(tmp_path / "guard.py", kind)


def test_a_name_that_verify_could_not_load_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"ends in \.py"):
        write_starter(tmp_path / "guard", "guard")


@pytest.mark.parametrize(("kind", "checks"), [("guard", "input,power"), ("ledger", "scenarios,power")])
def test_a_starter_passes_the_quick_checks(tmp_path, kind, checks):
    write_starter(tmp_path / "adapter.py", kind)
    command = [sys.executable, "-m", "harness", "verify", "adapter.py", "--only", checks]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert f"{checks.count(',') + 1} checks passed" in ended.stdout
