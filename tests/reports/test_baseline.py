import json

import pytest
from msgspec.structs import replace

from harness.errors import UsageError
from harness.reports.baseline import Baseline
from harness.reports.files import write_report
from harness.results import CheckResult, Failure
from tests.reports.samples import LOST_UPDATE, failed, hostile_report, report_of


def saved(report, folder):
    write_report("json", report, folder / "baseline.json")
    return Baseline.load(folder / "baseline.json")


@pytest.fixture
def baseline(tmp_path):
    return saved(report_of(race=failed(LOST_UPDATE)), tmp_path)


def test_a_failure_is_known_by_check_kind_and_workload(baseline):
    assert baseline.knows("race", replace(LOST_UPDATE, message="other", run=9, timeline=[]))
    assert not baseline.knows("crash", LOST_UPDATE)
    assert not baseline.knows("race", replace(LOST_UPDATE, kind="stuck"))
    assert not baseline.knows("race", replace(LOST_UPDATE, workload="other"))


@pytest.mark.parametrize(
    ("checks", "is_mended"),
    [
        ({"race": CheckResult("pass", workloads={"reserve-reserve": "pass"})}, True),
        ({"race": failed(replace(LOST_UPDATE, kind="stuck"))}, True),
        ({"race": failed(replace(LOST_UPDATE, known=True))}, False),
        ({"race": CheckResult("inconclusive", workloads={"reserve-reserve": "inconclusive"})}, False),
        ({"race": CheckResult("pass", workloads={"reserve-reserve": "not_applicable"})}, False),
        ({"race": CheckResult("pass", workloads={"other": "pass"})}, False),
        ({"crash": CheckResult("pass", workloads={"reserve-reserve": "pass"})}, False),
    ],
)
def test_only_a_decided_workload_mends_a_failure(baseline, checks, is_mended):
    assert baseline.mended(checks) == ([Failure("race", "overspend", "reserve-reserve")] if is_mended else [])


def test_a_name_that_json_cannot_hold_is_still_known(tmp_path):
    report = hostile_report()
    baseline = saved(report, tmp_path)
    assert baseline.knows("race", report.checks["race"].violations[0])
    assert baseline.mended(report.checks) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_trimmed_report_serves(tmp_path, encoding):
    violation = {"kind": "overspend", "workload": "reserve-reserve"}
    file = tmp_path / "baseline.json"
    file.write_text(json.dumps({"checks": {"race": {"violations": [violation]}}}), encoding)
    assert Baseline.load(file).knows("race", LOST_UPDATE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "not a JSON report"),
        (b"\xff\xff\xff", "not UTF-8"),
        (b"[]", "not a JSON report"),
        pytest.param(b"[" * 100_000, "not a JSON report", id="deep"),
        (b'{"concurrent_admission": {"exposure": 90}}', "missing required field `checks`"),
        (b'{"format": 2, "checks": []}', "format 2 is not known to this release. Upgrade"),
        (b'{"checks": {"race": {"violations": [{"kind": "overspend"}]}}}', "names no workload"),
    ],
)
def test_a_bad_baseline_names_the_file_and_the_cause(tmp_path, content, cause):
    file = tmp_path / "baseline.json"
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(UsageError, match=cause) as raised:
        Baseline.load(file)
    assert str(raised.value).startswith(f"{file}: ")


def test_in_stress_a_known_failure_may_come_back_as_another_kind(tmp_path):
    baseline = saved(report_of(stress=failed(LOST_UPDATE)), tmp_path)
    other_kind = replace(LOST_UPDATE, kind="lost_charge")
    assert baseline.knows("stress", other_kind)
    assert baseline.mended({"stress": failed(other_kind)}) == []
