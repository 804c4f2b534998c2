import json
from xml.etree import ElementTree

import msgspec
import pytest
from msgspec.structs import replace

from harness.errors import UsageError
from harness.reports.files import write_report
from harness.reports.text import printable
from harness.results import CheckResult, Report
from tests.reports.samples import (
    HOSTILE,
    LOST_UPDATE,
    NOT_TRIED,
    NOT_TRIED_LINE,
    failed,
    hostile_report,
    mixed_report,
    partial_pass,
    report_of,
)


def junit_of(report, folder):
    write_report("junit", report, folder / "junit.xml")
    return ElementTree.parse(folder / "junit.xml").find("testsuite")


def marks(suite):
    cases = suite.iter("testcase")
    return {case.get("name"): [part.tag for part in case if part.tag != "system-out"] for case in cases}


def test_json_holds_the_whole_report(tmp_path):
    file = tmp_path / "new" / "folders" / "report.json"
    write_report("json", mixed_report(), file)
    assert msgspec.json.decode(file.read_bytes(), type=Report) == mixed_report()
    document = json.loads(file.read_text())
    race = document["checks"]["race"]
    assert (document["verdict"], document["format"]) == ("fail", 1)
    assert (race["verdict"], race["runs"], race["seconds"]) == ("fail", 4, 0.03)
    assert race["violations"][0].items() >= {"kind": "overspend", "replay": "out/race-overspend.toml"}.items()


def test_json_suits_a_strict_reader_whatever_the_target_said(tmp_path):
    write_report("json", hostile_report(), tmp_path / "report.json")
    report = msgspec.json.decode((tmp_path / "report.json").read_bytes(), type=Report)
    assert report.checks["race"].violations[0].message == HOSTILE.replace("\udc80", r"\udc80")


def test_junit_has_a_case_for_each_check(tmp_path):
    suite = junit_of(mixed_report(), tmp_path)
    assert marks(suite) == {
        "scenarios": ["skipped"],
        "model": [],
        "race": ["failure"],
        "crash": ["skipped"],
        "power": ["failure"],
        "faults": ["error"],
    }
    assert [suite.get(total) for total in ("tests", "failures", "errors", "skipped")] == ["6", "2", "1", "2"]
    assert "budget-harness replay out/race-overspend.toml" in suite.find(".//failure").text
    assert suite.find(".//error").get("message") == "no fault fired"


@pytest.mark.parametrize(
    "checks",
    [
        {},
        {"scenarios": CheckResult("not_applicable")},
        {"race": failed(replace(LOST_UPDATE, known=True), workloads={"three": "inconclusive"})},
    ],
)
def test_an_inconclusive_run_is_a_junit_error(tmp_path, checks):
    assert junit_of(report_of(**checks), tmp_path).get("errors") == "1"


def test_junit_is_valid_whatever_the_target_said(tmp_path):
    suite = junit_of(hostile_report(), tmp_path)
    assert marks(suite) == {"race": ["failure"], "crash": ["error"], "model": []}
    assert suite.get("name") == suite.find(".//error").get("message") == printable(HOSTILE)


@pytest.mark.parametrize("kind", ["json", "junit", "html"])
@pytest.mark.parametrize("name", [".", "a-file/report"])
def test_a_path_that_cannot_be_written(tmp_path, kind, name):
    (tmp_path / "a-file").touch()
    with pytest.raises(UsageError, match="cannot write it"):
        write_report(kind, mixed_report(), tmp_path / name)


def test_what_was_not_tried_follows_the_verdict(tmp_path):
    write_report("json", partial_pass(), tmp_path / "report.json")
    document = json.loads((tmp_path / "report.json").read_text())
    assert list(document.items())[:2] == [("verdict", "pass"), ("not_tried", NOT_TRIED)]
    assert (
        junit_of(partial_pass(), tmp_path).findtext("system-out") == f"pass: 1 check passed\n{NOT_TRIED_LINE}"
    )


def test_a_fault_keeps_its_key_in_json(tmp_path):
    write_report("json", mixed_report(), tmp_path / "report.json")
    assert '"mishap": "power cut"' in (tmp_path / "report.json").read_text()
