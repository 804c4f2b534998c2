"""`verify`: run every check that applies, and report."""

import importlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness.checks.not_tried import not_tried
from harness.checks.workload import Outcome, Plan
from harness.commands.evidence import Evidence
from harness.commands.tally import Tally
from harness.commands.target import target_of
from harness.documents import require_writable, suggestion
from harness.errors import UsageError
from harness.reports import files
from harness.reports.baseline import Baseline
from harness.reports.terminal import Terminal
from harness.reports.verdict import exit_status, overall
from harness.results import CheckResult, Finding, Report
from harness.running.jobs import Jobs
from harness.running.runner import Runner
from harness.search.exploration import Limits
from harness.settings import Settings
from harness.targets.spec import Traits


def verify(settings: Settings) -> int:
    spec = target_of(settings)
    baseline = Baseline.load(Path(settings.baseline)) if settings.baseline else None
    writers = {
        settings.json: files.write_json,
        settings.junit: files.write_junit,
        settings.html: files.write_html,
    }
    reports = {Path(path): write for path, write in writers.items() if path}
    for path in (*reports, Path(settings.out, "counterexample")):
        require_writable(path)
    deadline = settings.time_limit and time.monotonic() + settings.time_limit
    limits = Limits(deadline, settings.fail_fast, settings.preemptions)
    with Terminal() as terminal:
        with Jobs(spec, settings.jobs, settings.call_timeout) as jobs:
            traits = jobs.traits()
            plans = {check: _plan(check, traits, settings) for check in settings.checks}
            names = [workload.name for plan in plans.values() for workload in plan.workloads]
            if settings.workload and settings.workload not in names:
                raise UsageError(
                    f"--workload: there is no {settings.workload!r}. {suggestion(settings.workload, names)}"
                )
            plans = {check: _narrowed(plan, settings.workload) for check, plan in plans.items()}
            all_checks = _Checks(plans, limits, baseline, Evidence(spec, settings), terminal)
            checks = all_checks.run(jobs)
        mended = baseline.mended(checks) if baseline else []
        left_out = not_tried(traits, plans, checks)
        report = Report(overall(checks), spec.label, settings.seed, checks, mended, not_tried=left_out)
        terminal.summary(report)
    for path, write in reports.items():
        write(report, path)
    return exit_status(report.verdict)


def _plan(check: str, traits: Traits, settings: Settings) -> Plan:
    plan: Plan = importlib.import_module(f"harness.checks.{check}").plan(traits, settings)
    return plan


def _narrowed(plan: Plan, name: str | None) -> Plan:
    if name is None:
        return plan
    if chosen := [workload for workload in plan.workloads if workload.name == name]:
        return plan._replace(workloads=chosen, covered=f"only `{name}`, out of: {plan.covered}")
    return Plan([], not_applicable=f"it has no workload `{name}`")


class _Checks:
    """Takes outcomes in the workloads' order, so that no report depends on which job was faster."""

    def __init__(
        self,
        plans: dict[str, Plan],
        limits: Limits,
        baseline: Baseline | None,
        evidence: Evidence,
        terminal: Terminal,
    ) -> None:
        self._plans, self._limits, self._baseline = plans, limits, baseline
        self._evidence, self._terminal = evidence, terminal
        self._cancelled: dict[str, str] = {}  # by check, the reason

    def run(self, jobs: Jobs) -> dict[str, CheckResult]:
        outcomes = jobs.map(self._tasks())
        results = {}
        for check, plan in self._plans.items():
            tally = Tally(plan)
            for name, why in plan.unpaired.items():
                tally.add_finding(self._announce(check, Finding("wrong_answer", f"{name}: {why}", name, 0)))
            for done, workload in enumerate(plan.workloads):
                self._terminal.progress(check, done, len(plan.workloads))
                outcome = None if len(self._cancelled) == len(self._plans) else next(outcomes)
                if outcome is None or check in self._cancelled:
                    outcome = Outcome("inconclusive", reason=self._cancelled[check])
                tally.add(workload.name, outcome)
                self._react(check, outcome, tally)
            results[check] = tally.result()
            self._terminal.check(check, results[check])
        return results

    def _tasks(self) -> Iterator[Callable[[Runner], Outcome | None]]:
        for check, plan in self._plans.items():
            for workload in plan.workloads:
                yield _skip if check in self._cancelled else partial(workload.run, self._limits)

    def _react(self, check: str, outcome: Outcome, tally: Tally) -> None:
        for example in outcome.counterexamples:
            if tally.has(example.finding):
                continue
            tally.add_finding(example.finding)
            self._evidence.save(check, example)
            if not self._announce(check, example.finding).known and self._limits.fail_fast:
                self._cancelled = dict.fromkeys(self._plans, "not run to its end, because of --fail-fast.")
        if outcome.is_unmodelled:
            self._cancelled.setdefault(check, outcome.reason)
        if outcome.hung:
            why = f"not run to its end, since a call hung in `{check}`. Mend that first."
            self._cancelled = (
                dict.fromkeys(self._plans if outcome.hung_unprovoked else [check], why) | self._cancelled
            )

    def _announce(self, check: str, finding: Finding) -> Finding:
        finding.known = self._baseline is not None and self._baseline.knows(check, finding)
        self._terminal.finding(check, finding)
        return finding


def _skip(runner: Runner) -> None:
    return None
