"""Release 238a45b wrote the counterexamples, the baseline and the golden files. Never regenerate them."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.cli import harness, verify, zoo

HERE = Path(__file__).parent
COUNTEREXAMPLES = sorted(path.stem for path in HERE.glob("counterexamples/*.toml"))
TARGETS = {
    "FlockRename": zoo("guards.py:FlockRename"),
    "RetryLoop": zoo("guards.py:RetryLoop"),
    "SleepsFirst": f"{HERE}/adapters.py:SleepsFirst",
    "Idempotent": zoo("guards_sqlite.py:Idempotent"),
    "Pipeline": f"{HERE}/adapters.py:Pipeline",
    "RowLock": zoo("guards_postgresql.py:RowLock"),
}


@pytest.mark.parametrize("name", COUNTEREXAMPLES)
def test_a_counterexample_shows_the_same_violation(name, tmp_path):
    path = HERE / "counterexamples" / f"{name}.toml"
    found = tomllib.loads(path.read_text())["found"]
    ended = harness("replay", path, cwd=tmp_path)
    assert ended.returncode == 1, ended.stdout + ended.stderr
    assert ended.stdout.startswith(f"FAIL {found['check']}: {found['violation']}.")


def test_a_baseline_still_knows_its_failure(tmp_path):
    target = zoo("article.py:JsonFile")
    status, checks, printed = verify(target, "input", "--baseline", HERE / "baseline.json", cwd=tmp_path)
    assert status == 0, printed
    assert checks["input"]["violations"]


@pytest.mark.parametrize("name", TARGETS)
def test_faults_and_schedules_match_their_golden_file(name, tmp_path):
    folder = HERE / "scenarios" / name
    count = len(json.loads((folder / "results.json").read_text()))
    ended = harness("check", TARGETS[name], "--scenarios", folder, "--jobs", 1, cwd=tmp_path)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert f"{count} of {count} scenarios match" in ended.stdout
