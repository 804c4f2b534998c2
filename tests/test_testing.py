"""harness.testing, as a user's own pytest run meets it, and the examples of docs/ci.md."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import distribution
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest

from harness.errors import UsageError
from harness.results import CHECKS, Report
from harness.scenario.bundled import GOLDEN, SCENARIOS
from harness.starter import write_starter
from harness.testing import regressions, suite
from scripts.report_picture import RACY_GUARD

ROOT = Path(__file__).parents[1]
OPTIONS = ["-q", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"]


class Project:
    """A user's project. pytest runs at its top; the test file and the adapters are in a folder below."""

    def __init__(self, top):
        self.top = top
        self.tests = top / "my tests"
        write_starter(self.tests / "guard.py", "guard")
        write_starter(self.tests / "ledger.py", "ledger")
        (self.tests / "racy.py").write_text(RACY_GUARD)

    def write_stories(self):
        """Two copies of one scenario, and a golden file that is right about one. Returns the right entry."""
        entry = json.loads(GOLDEN.read_text())["verified_zero_bill"]
        stories = self.tests / "stories"
        stories.mkdir()
        for name in ("right", "wrong"):
            shutil.copy(SCENARIOS / "verified_zero_bill.toml", stories / f"{name}.toml")
        (stories / "results.json").write_text(json.dumps({"right": entry, "wrong": entry | {"exposure": 1}}))
        return entry

    def shell(self, command):
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        return subprocess.call(
            command, shell=True, cwd=self.tests, env=os.environ | {"PATH": path}, timeout=120
        )

    def pytest(self, source, *arguments):
        (self.tests / "test_it.py").write_text(f"from harness.testing import regressions, suite\n{source}")
        command = [sys.executable, "-m", "pytest", *OPTIONS, f"--basetemp={self.top / 'tmp'}", *arguments]
        return subprocess.run(command, cwd=self.top, capture_output=True, text=True, timeout=200)

    def results(self, source, *arguments):
        """Each test's outcome and text, by its name less `test_`."""
        self.pytest(source, "--junitxml=junit.xml", *arguments)
        results = {}
        for case in ElementTree.parse(self.top / "junit.xml").iter("testcase"):
            mark = next(iter(case), ElementTree.Element("passed"))
            outcome = "xfail" if mark.get("type") == "pytest.xfail" else mark.tag
            results[case.get("name").removeprefix("test_")] = (outcome, mark.text or "")
        return results


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def examples(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / "docs" / "ci.md").read_text())


def outcomes(results):
    return {name: outcome for name, (outcome, _) in results.items()}


def test_collection_lists_every_scenario_and_check_and_leaves_the_target_alone(project):
    (project.tests / "trap.py").write_text(f"open({str(project.top / 'imported')!r}, 'w')")
    (project.top / "pyproject.toml").write_text('[tool.budget-harness]\nskip = ["stress"]')
    listed = project.pytest("test_it = suite('trap.py')", "--collect-only").stdout
    scenarios = [f"scenario-{name}" for name in sorted(json.loads(GOLDEN.read_text()))]
    assert len(scenarios) == 12
    assert re.findall(r"test_it\[(.*)\]", listed) == scenarios + [f"check-{name}" for name in CHECKS[:-1]]
    assert not (project.top / "imported").exists()


def test_verdicts_become_outcomes_under_xdist(project):
    (project.top / "src").mkdir()
    shutil.copy(project.tests / "guard.py", project.top / "src" / "app_guard.py")
    (project.tests / "broken.py").write_text("import not_installed")
    source = """
test_ledger = suite("ledger.py", only=["scenarios"])
test_guard = suite("app_guard:Target", only=["scenarios", "input"])
test_nothing = suite("guard.py", only=["scenarios"])
test_racy = suite("racy.py", only=["race"], fail_fast=True, seed=7)
test_hurried = suite("guard.py", only=["race"], time_limit=0.001)
test_broken = suite("broken.py", only=["input"])
"""
    chosen = "check- or (claim_after_commit and not nothing)"
    results = project.results(source, "-k", chosen, "-n", "2", "-o", "pythonpath=src")
    assert outcomes(results) == {
        "ledger[scenario-claim_after_commit]": "passed",
        "ledger[check-scenarios]": "passed",
        "guard[scenario-claim_after_commit]": "skipped",
        "guard[check-scenarios]": "skipped",
        "guard[check-input]": "passed",
        "nothing[check-scenarios]": "failure",
        "racy[check-race]": "failure",
        "hurried[check-race]": "failure",
        "broken[check-input]": "failure",
    }
    assert "Nothing applied" in results["nothing[check-scenarios]"][1]
    assert re.search(r"(?s)FAIL race: .*racy\.py:\d+.*replay: .*seed 7", results["racy[check-race]"][1])
    assert re.search(r"INCONCLUSIVE race .*time", results["hurried[check-race]"][1])
    assert "not_installed" in results["broken[check-input]"][1]


def test_own_scenarios_a_baseline_and_a_golden_file_that_does_not_pair_up(project):
    entry = project.write_stories()
    (project.tests / "more.json").write_text(json.dumps({"right": entry, "wrong": entry, "missing": entry}))
    (project.tests / "fewer.json").write_text(json.dumps({"right": entry}))
    project.shell("budget-harness verify --only scenarios --scenarios stories --json known.json")
    (project.top / "pyproject.toml").write_text('[tool.budget-harness]\njunit = "whole-run.xml"')
    source = """
own = {"only": "scenarios", "scenarios": "stories"}
test_own = suite(**own)
test_known = suite(**own, baseline="known.json")
test_more = suite(**own, golden="more.json")
test_fewer = suite(**own, golden="fewer.json")
"""
    results = project.results(source, "-k", "test_own or test_known or check-")
    assert outcomes(results) == {
        "own[scenario-right]": "passed",
        "own[scenario-wrong]": "failure",
        "own[check-scenarios]": "failure",
        "known[scenario-right]": "passed",
        "known[scenario-wrong]": "xfail",
        "known[check-scenarios]": "xfail",
        "more[check-scenarios]": "failure",
        "fewer[check-scenarios]": "failure",
    }
    assert "exposure: expected 1, seen 0" in results["own[scenario-wrong]"][1]
    assert "missing" in results["more[check-scenarios]"][1]
    assert not (project.top / "whole-run.xml").exists()


def test_the_manuals_test_file_keeps_a_counterexample_as_a_regression_test(project):
    assert project.shell("budget-harness verify racy.py --only race --fail-fast") == 1
    install, *copy = examples("sh")[-1].splitlines()
    assert install == "pip install pytest"
    assert project.shell(" && ".join(copy)) == 0
    source = "".join(examples("python")) + "test_as_found = regressions('counterexamples')"
    results = project.results(source, "-k", "race-overspend or check-faults")
    assert outcomes(results) == {
        "budget[check-faults]": "passed",
        "mended[race-overspend]": "passed",
        "as_found[race-overspend]": "failure",
    }
    assert "120 admitted" in results["as_found[race-overspend]"][1]


def test_the_manuals_commands_and_the_workflow(project):
    project.write_stories()
    shutil.copy(project.tests / "ledger.py", project.tests / "guard.py")
    quick = 'only = ["scenarios"]\nscenarios = "stories"'
    (project.tests / "pyproject.toml").write_text(examples("toml")[0] + quick)
    commands = "".join(examples("sh")[:-1]).splitlines()
    assert [project.shell(command) for command in commands] == [1, 1, 0]

    shutil.rmtree(project.tests / "out")
    workflow = (ROOT / "examples" / "ci" / "budget-gate.yml").read_text()
    target, command = re.search(r"(?s)TARGET: (\S+).*run: (budget-harness [^\n]+)", workflow).groups()
    assert project.shell(f"TARGET={target}; {command}") == 1
    assert {"report.json", "junit.xml", "report.html"} < set(os.listdir(project.tests / "out"))


def test_the_manuals_json_has_every_field_of_a_report():
    document = json.loads(examples("json")[0])
    assert msgspec.to_builtins(msgspec.convert(document, Report)) == document


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: suite(time_limt=5), "Did you mean 'time_limit'"),
        (lambda: suite(only="race", skip="race"), "no check to run"),
        (lambda: suite(html="report.html"), "overwrite"),
        (lambda: suite(scenarios="nowhere"), "no such folder"),
        (lambda: regressions("reports"), "no .toml"),
        (lambda: regressions("reports", seed=1), "no option 'seed'"),
    ],
)
def test_a_mistake_stops_collection(make, message):
    with pytest.raises(UsageError, match=message):
        make()


def test_installing_adds_no_pytest_plugin():
    assert distribution("budget-harness").entry_points.groups == {"console_scripts"}


def test_a_check_that_passes_shows_its_verdict_on_request(project):
    shown = project.pytest("test_it = suite('guard.py', only=['input'])", "-rP").stdout
    assert "PASS guard.py (seed 0): 1 check passed" in shown
