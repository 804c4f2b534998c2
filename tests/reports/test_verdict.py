import pytest
from msgspec.structs import replace

from harness.reports.verdict import EXIT_STATUS, overall
from harness.results import CheckResult
from tests.reports.samples import LOST_UPDATE, failed

KNOWN = replace(LOST_UPDATE, known=True)
PASSED = CheckResult("pass")
UNDECIDED = CheckResult("inconclusive")
NOT_APPLICABLE = CheckResult("not_applicable")


@pytest.mark.parametrize(
    ("results", "verdict", "status"),
    [
        ([PASSED, NOT_APPLICABLE], "pass", 0),
        ([failed(KNOWN)], "pass", 0),
        ([PASSED, UNDECIDED, failed(LOST_UPDATE)], "fail", 1),
        ([failed(KNOWN, LOST_UPDATE)], "fail", 1),
        ([failed(replace(LOST_UPDATE, reproduced=False))], "fail", 1),
        ([CheckResult("fail")], "fail", 1),
        ([CheckResult("pass", violations=[LOST_UPDATE])], "fail", 1),
        ([PASSED, UNDECIDED], "inconclusive", 3),
        ([failed(KNOWN, workloads={"other": "inconclusive"})], "inconclusive", 3),
        ([CheckResult("pass", workloads={"one": "inconclusive"})], "inconclusive", 3),
        ([failed(KNOWN, reason="below the default bound")], "inconclusive", 3),
        ([NOT_APPLICABLE], "inconclusive", 3),
        ([], "inconclusive", 3),
    ],
)
def test_overall(results, verdict, status):
    assert overall({str(index): result for index, result in enumerate(results)}) == verdict
    assert EXIT_STATUS[verdict] == status


def test_not_applicable_is_no_success():
    assert EXIT_STATUS["not_applicable"] == 3
