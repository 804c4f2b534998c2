"""The examples of the README and of the harness's pages."""

import re
import shlex
import subprocess
import sys

import pytest

from harness.checks.race import races
from harness.targets.spec import Traits
from tests.cli import ROOT, harness, verify
from tests.docs import examples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_commands_work_in_an_empty_folder(tmp_path):
    lines = [shlex.split(line, comments=True) for line in examples("README.md", "sh")[0].splitlines()]
    commands = [arguments for program, *arguments in lines if program == "budget-harness"]
    assert [command[0] for command in commands] == ["check", "init", "verify"]
    for command in commands:
        ended = harness(*command, cwd=tmp_path)
        assert ended.returncode == 0, ended.stdout


def test_the_readmes_ledger_runs(tmp_path):
    subprocess.run([sys.executable, "-c", examples("README.md", "python")[0]], cwd=tmp_path, check=True)
    assert (tmp_path / "budget.db").exists()


def test_the_example_guard_passes_every_check(tmp_path):
    (tmp_path / "guard.py").write_text(examples("docs/adapters.md", "python")[0])
    status, _, shown = verify("guard.py", "input,model,race,crash,power,faults,stress", cwd=tmp_path)
    assert status == 0, shown


def test_the_example_scenario_runs(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/cancel_makes_room.toml").write_text(examples("docs/scenarios.md", "toml")[0])
    for line in examples("docs/scenarios.md", "sh")[0].splitlines():
        assert harness(*shlex.split(line, comments=True)[1:], cwd=tmp_path).returncode == 0


def test_the_manual_lists_exactly_the_workloads_of_race():
    ledger = Traits(
        "ledger",
        ("reserve", "claim", "reconcile", "cancel", "exposure", "snapshot"),
        "directory",
        False,
        True,
        0,
        False,
    )
    guard = Traits("guard", ("reserve", "settle", "release", "exposure"), "directory", True, True, 0, False)
    table = (ROOT / "docs/checks.md").read_text().partition("| for | workloads |")[2].partition("\n\n")[0]
    assert set(re.findall("`(.*?)`", table)) == {*races(ledger), *races(guard)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)(.*?)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings
            ], link
