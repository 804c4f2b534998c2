"""The one verdict of a whole run, and the exit status that goes with it."""

from collections.abc import Iterable

from harness.results import CheckResult, Verdict

EXIT_STATUS: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3, "not_applicable": 3}


def effective_verdict(result: CheckResult) -> Verdict:
    """What a check counts as once the failures that the baseline knows are set aside."""
    if any(not finding.known for finding in result.violations):
        return "fail"
    if result.verdict == "fail" and not result.violations:
        return "fail"
    # A check that failed only as the baseline says may also have been cut short, and then gives the reason.
    is_incomplete = result.verdict == "fail" and result.reason
    if result.verdict == "inconclusive" or is_incomplete or "inconclusive" in result.workloads.values():
        return "inconclusive"
    return "not_applicable" if result.verdict == "not_applicable" else "pass"


def nothing_applied(checks: dict[str, CheckResult]) -> bool:
    return all(effective_verdict(result) == "not_applicable" for result in checks.values())


def gravest(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=("not_applicable", "pass", "inconclusive", "fail").index, default="pass")


def overall(checks: dict[str, CheckResult]) -> Verdict:
    return "inconclusive" if nothing_applied(checks) else gravest(map(effective_verdict, checks.values()))
