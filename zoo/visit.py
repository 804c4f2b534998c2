"""Run the harness on one member, as a user would, and note whatever is not as zoo.toml says."""

import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from harness.results import Report
from zoo.members import Member

COMMAND_TIMEOUT_S = 1800
EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3, "not_applicable": 3}


@dataclass
class Visit:
    verdicts: dict[str, str] = field(default_factory=dict)
    surprises: list[str] = field(default_factory=list)


def harness(member: Member, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "harness", *arguments]
    return subprocess.run(
        command,
        cwd=member.folder,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=COMMAND_TIMEOUT_S,
    )


def visit_faults(member: Member, out: Path, seed: int | None = None, replays: int = 0) -> Visit:
    """Only the checks that must fail the member, each up to its first violation."""
    seen = Visit()
    for check in member.fails:
        part = visit(member, [check], out / check, seed, replays)
        seen.verdicts |= part.verdicts
        seen.surprises += part.surprises
    return seen


def visit(
    member: Member,
    checks: list[str],
    out: Path,
    seed: int | None = None,
    replays: int = 0,
    *,
    shallow: bool = False,
) -> Visit:
    """Verify the member, then replay the first counterexample of each check that must fail it.

    `shallow` races with one preemption. That is inconclusive as a whole, so each workload has to pass.
    """
    if member.options:  # they may name a workload that the other checks lack
        checks = [check for check in checks if check in member.listed_checks]
    out.mkdir(parents=True, exist_ok=True)
    report_file = out / "report.json"
    report_file.unlink(missing_ok=True)
    options = ["--only", ",".join(checks), "--json", str(report_file), "--out", str(out), "--jobs", "1"]
    options += ["--preemptions", "1"] if shallow else []
    options += [] if seed is None else ["--seed", str(seed)]
    options += ["--fail-fast"] if len(checks) == 1 and checks[0] in member.fails else []
    run = harness(member, "verify", *member.arguments, *member.options, *options)
    (out / "output.txt").write_text(run.stdout + run.stderr)
    if not report_file.exists():
        return Visit(surprises=[f"no report, exit status {run.returncode}: {run.stderr.strip()[-500:]}"])

    report = msgspec.json.decode(report_file.read_bytes(), type=Report)
    seen = Visit()
    if run.returncode != EXIT_STATUS[report.verdict]:
        seen.surprises.append(f"exit status {run.returncode} with the verdict {report.verdict}")
    for check in checks:
        result = report.checks[check]
        if shallow and "--preemptions 1" in result.reason and set(result.workloads.values()) == {"pass"}:
            result.verdict = "pass"
        seen.verdicts[check] = result.verdict
        if surprise := member.surprise(check, result):
            seen.surprises.append(surprise)
        # A free-running history cannot be replayed exactly.
        elif check in member.fails and check != "stress":
            file = result.violations[0].replay
            if misses := sum(harness(member, "replay", file).returncode != 1 for _ in range(replays)):
                seen.surprises.append(f"{check}: {misses} of {replays} replays did not exit 1")
    return seen
