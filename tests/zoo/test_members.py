"""The zoo's own bookkeeping. Whether the harness catches its members is tested elsewhere."""

import ast

import pytest

from harness.results import CheckResult, Finding
from zoo.members import ZOO, Member, load_members

MEMBERS = load_members()
SOURCES = {path.name: ast.parse(path.read_text()) for path in (ZOO.parent / "targets").glob("*.py")}
BUILDING_BLOCKS = {"Log", "UnsyncedLog", "StrictLog", "Call", "Ledger", "FullLedger", "Wallet", "SumOfHolds"}
BUILDING_BLOCKS |= {"OwnServer"}


def test_every_class_is_listed_once():
    classes = [
        f"targets/{file}:{node.name}"
        for file, source in SOURCES.items()
        for node in source.body
        if isinstance(node, ast.ClassDef) and node.name not in BUILDING_BLOCKS
    ]
    assert sorted(member.target for member in MEMBERS if member.target.startswith("targets/")) == sorted(
        classes
    )
    assert len({member.name for member in MEMBERS}) == len(MEMBERS)


def test_no_member_imports_this_project():
    nodes = [node for source in SOURCES.values() for node in ast.walk(source)]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert {module.partition(".")[0] for module in modules}.isdisjoint({"budget", "harness", "zoo"})


@pytest.mark.parametrize(
    ("listed", "check", "verdict", "is_surprise"),
    [
        ({}, "race", "pass", False),
        ({}, "race", "fail", True),
        ({}, "race", "inconclusive", True),
        ({}, "race", "not_applicable", True),
        ({}, "scenarios", "not_applicable", False),
        ({"fails": {"race": []}}, "race", "fail", False),
        ({"fails": {"race": []}}, "race", "pass", True),
        ({"fails": {"race": []}}, "race", "inconclusive", True),
        ({"fails": {"race": []}}, "crash", "fail", False),
        ({"fails": {"race": ["overspend", "stuck"]}}, "race", "fail", False),
        ({"fails": {"race": ["stuck"]}}, "race", "fail", True),
        ({"passes": ["race"]}, "race", "fail", True),
        ({"never_passes": ["race"]}, "race", "inconclusive", False),
        ({"never_passes": ["race"]}, "race", "pass", True),
        ({"never_fails": ["race"]}, "race", "pass", False),
        ({"never_fails": ["race"]}, "race", "inconclusive", False),
        ({"never_fails": ["race"]}, "race", "fail", True),
    ],
)
def test_what_counts_as_a_surprise(listed, check, verdict, is_surprise):
    findings = [Finding("overspend", "120 admitted", "two reserves", 100)] if verdict == "fail" else []
    member = Member("A story.", target="guard.py:Guard", **listed)
    assert bool(member.surprise(check, CheckResult(verdict, violations=findings))) == is_surprise
