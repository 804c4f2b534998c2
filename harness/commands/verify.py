"""`verify`: run every check that applies, and report."""

import time
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

from msgspec import Struct

from harness.checks.not_tried import not_tried
from harness.checks.workload import Outcome, Plan
from harness.commands.evidence import save_evidence
from harness.commands.tally import tally
from harness.documents import require_writable, suggestion
from harness.errors import UsageError
from harness.reports.baseline import Baseline
from harness.reports.files import write_report
from harness.reports.terminal import Terminal
from harness.reports.verdict import EXIT_STATUS, overall
from harness.results import CheckResult, Finding, Report
from harness.running.jobs import Jobs
from harness.running.runner import Runner
from harness.search.exploration import Limits
from harness.settings import Settings
from harness.targets.spec import Traits


def verify(settings: Settings) -> int:
    spec = settings.spec
    baseline = Baseline.load(settings.baseline) if settings.baseline else Baseline()
    for path in (*settings.reports.values(), Path(settings.out, "counterexample")):
        require_writable(path)
    deadline = settings.time_limit and time.monotonic() + settings.time_limit
    limits = Limits(deadline, settings.fail_fast, settings.preemptions)
    with Terminal() as terminal:
        with Jobs(spec, settings.jobs, settings.call_timeout) as jobs:
            traits = jobs.traits()
            plans = _plans(traits, settings)
            checks = _Checks(plans, settings, baseline, terminal).run(jobs, limits)
        mended, left_out = baseline.mended(checks), not_tried(traits, plans, checks)
        report = Report(overall(checks), spec.label, settings.seed, checks, mended, not_tried=left_out)
        terminal.summary(report)
    for kind, path in settings.reports.items():
        write_report(kind, report, path)
    return EXIT_STATUS[report.verdict]


def _plans(traits: Traits, settings: Settings) -> dict[str, Plan]:
    plans = {name: import_module(f"harness.checks.{name}").plan(traits, settings) for name in settings.checks}
    if (only := settings.workload) is None:
        return plans
    names = [workload.name for plan in plans.values() for workload in plan.workloads]
    if only not in names:
        raise UsageError(f"--workload: there is no {only!r}. {suggestion(only, names)}")
    return {check: _narrowed(plan, only) for check, plan in plans.items()}


def _narrowed(plan: Plan, name: str) -> Plan:
    if chosen := [workload for workload in plan.workloads if workload.name == name]:
        return plan._replace(workloads=chosen, covered=f"only `{name}`, out of: {plan.covered}")
    return Plan([], not_applicable=f"it has no workload `{name}`")


class _Checks(Struct):
    """Takes outcomes in the workloads' order, so that no report depends on which job was faster."""

    plans: dict[str, Plan]
    settings: Settings
    baseline: Baseline
    terminal: Terminal
    cancelled: dict[str, str] = {}  # by check, the reason

    def run(self, jobs: Jobs, limits: Limits) -> dict[str, CheckResult]:
        arriving = jobs.map(
            _skip if check in self.cancelled else partial(workload.run, limits)
            for check, plan in self.plans.items()
            for workload in plan.workloads
        )
        return {check: self._collect(check, plan, arriving) for check, plan in self.plans.items()}

    def _collect(self, check: str, plan: Plan, arriving: Iterator[Outcome | None]) -> CheckResult:
        outcomes, findings = [], []
        for name, why in plan.unpaired.items():
            findings.append(self._announce(check, Finding("wrong_answer", f"{name}: {why}", name, 0)))
        for done in range(len(plan.workloads)):
            self.terminal.progress(check, done, len(plan.workloads))
            outcome = None if len(self.cancelled) == len(self.plans) else next(arriving)
            if outcome is None or check in self.cancelled:
                outcome = Outcome("inconclusive", reason=self.cancelled[check])
            outcomes.append(outcome)
            self._react(check, outcome, findings)
        result = tally(plan, outcomes, findings)
        self.terminal.check(check, result)
        return result

    def _react(self, check: str, outcome: Outcome, findings: list[Finding]) -> None:
        for example in outcome.counterexamples:
            finding = example.finding
            if any((each.workload, each.kind) == (finding.workload, finding.kind) for each in findings):
                continue
            save_evidence(check, example, findings, self.settings)
            findings.append(self._announce(check, finding))
            if self.settings.fail_fast and not finding.known:
                self.cancelled = dict.fromkeys(self.plans, "not run to its end, because of --fail-fast.")
        if outcome.is_unmodelled:
            self.cancelled.setdefault(check, outcome.reason)
        if outcome.hung:
            why = f"not run to its end, since a call hung in `{check}`. Mend that first."
            for each in self.plans if outcome.hung_unprovoked else [check]:
                self.cancelled.setdefault(each, why)

    def _announce(self, check: str, finding: Finding) -> Finding:
        finding.known = self.baseline.knows(check, finding)
        self.terminal.finding(check, finding)
        return finding


def _skip(runner: Runner) -> None:
    return None
