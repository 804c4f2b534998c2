"""The phrases that every report shares. All of them are printable."""

import shlex

from harness.reports.text import clipped, printable
from harness.reports.verdict import effective_verdict, nothing_applied
from harness.results import CheckResult, Failure, Finding, Report, Verdict

NOT_REPRODUCED = "It was seen once and did not reproduce."
_NAMES_SHOWN = 3


def status(result: CheckResult) -> str:
    """The check's effective verdict, or "known" if it passes only thanks to the baseline."""
    verdict = effective_verdict(result)
    return "known" if verdict == "pass" and result.violations else verdict


def label(status: str) -> str:
    return "n/a" if status == "not_applicable" else status


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.0f} s"


def figure(amount: float) -> str:
    """An amount, never rounded: the difference in its last digit may be the fault."""
    return clipped(repr(amount).removesuffix(".0"), 40)


def headline(finding: Finding) -> str:
    return f"{finding.kind}. {clipped(finding.message)} ({origin(finding)})"


def origin(finding: Finding) -> str:
    return f"{clipped(finding.workload)}, run {finding.run:,}, {duration(finding.seconds)}"


def next_command(finding: Finding) -> tuple[str, str] | None:
    """The subcommand that shows this finding again, and its whole command line for a shell."""
    can_replay = finding.replay and (finding.reproduced or not finding.history)
    verb, path = ("replay", finding.replay) if can_replay else ("judge", finding.history)
    if not path:
        return None
    if path.startswith("-"):
        path = f"./{path}"
    return verb, printable(shlex.join(["budget-harness", verb, path]))


def first_command(report: Report) -> str | None:
    """The one command to start from. It is best if it shows an overspend, briefly and every time."""
    ranked = [
        ((not finding.reproduced, check == "stress", finding.kind != "overspend"), command[1])
        for check, result in report.checks.items()
        for finding in result.violations
        if not finding.known and (command := next_command(finding))
    ]
    return min(ranked, key=lambda entry: entry[0])[1] if ranked else None


def outcome(result: CheckResult) -> str:
    """What a check found, why it could not decide, and what it covered."""
    parts = []
    if result.violations:
        kinds = ", ".join(dict.fromkeys(finding.kind for finding in result.violations))
        failed = counted(len({finding.workload for finding in result.violations}), "workload")
        known = sum(finding.known for finding in result.violations)
        parts.append(f"{kinds} in {failed}" + (f", {known} known" if known else ""))
    if result.reason:
        parts.append(clipped(result.reason))
    elif undecided := [name for name, verdict in result.workloads.items() if verdict == "inconclusive"]:
        parts.append(f"undecided: {_some(undecided)}")
    if result.covered and not parts:
        parts.append(clipped(result.covered))
    return "; ".join(parts)


def repeats(findings: list[Finding]) -> str:
    """Where the findings that got no line of their own were made. A workload's name may hold a comma."""
    return "repeats in " + _some([f"`{name}`" for name in dict.fromkeys(each.workload for each in findings)])


def exceptions(result: CheckResult) -> str:
    most_first = sorted(result.exceptions.items(), key=lambda item: -item[1])
    return _some([f"{name} x{count:,}" for name, count in most_first])


def conclusion(report: Report) -> str:
    """Why the run has its verdict."""

    def named(verdict: Verdict) -> list[str]:
        return [name for name, result in report.checks.items() if effective_verdict(result) == verdict]

    if nothing_applied(report.checks):
        return "nothing applied to this target"
    parts = []
    if failed := named("fail"):
        parts.append(f"{', '.join(failed)} failed")
    if undecided := named("inconclusive"):
        parts.append(f"{', '.join(undecided)} could not decide")
    if passed := [result for result in report.checks.values() if status(result) == "pass"]:
        parts.append(f"{counted(len(passed), 'check')} passed")
    if known := sum(finding.known for result in report.checks.values() for finding in result.violations):
        parts.append(f"{counted(known, 'failure')} known from the baseline")
    return printable("; ".join(parts))


def not_tried(report: Report) -> str:
    """The line under the verdict, or nothing."""
    return clipped(f"not tried: {', '.join(report.not_tried)}") if report.not_tried else ""


def mended(entry: Failure) -> str:
    return clipped(f"{entry.check}: {entry.kind} in {entry.workload}")


def _some(names: list[str]) -> str:
    shown = ", ".join(clipped(name, 100) for name in names[:_NAMES_SHOWN])
    return shown if len(names) <= _NAMES_SHOWN else f"{shown} and {len(names) - _NAMES_SHOWN} more"
