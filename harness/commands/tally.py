"""Adds the outcomes of a check's workloads up to its result."""

from collections import Counter

from harness.checks.workload import Outcome, Plan
from harness.results import CheckResult, Finding, Verdict

_GRAVITY = ("pass", "inconclusive", "fail")
_NO_STEPS = (
    "no call was seen to change the store, so there was nothing to order, cut or fail."
    " Keep the state in files under `store`, or on the server that `store` names."
)


class Tally:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._outcomes: list[Outcome] = []
        self._verdicts: dict[str, Verdict] = {}
        self._findings: list[Finding] = []

    def add(self, workload: str, outcome: Outcome) -> None:
        self._outcomes.append(outcome)
        self._verdicts[workload] = max(
            self._verdicts.get(workload, "pass"), outcome.verdict, key=_GRAVITY.index
        )

    def has(self, finding: Finding) -> bool:
        return any((each.workload, each.kind) == (finding.workload, finding.kind) for each in self._findings)

    def add_finding(self, finding: Finding) -> None:
        self._findings.append(finding)

    def result(self) -> CheckResult:
        plan, outcomes = self._plan, self._outcomes
        if plan.not_applicable:
            return CheckResult("not_applicable", reason=plan.not_applicable)
        doubts = [outcome.reason for outcome in outcomes if outcome.verdict == "inconclusive"]
        doubts += [plan.shortfall] if plan.shortfall else []
        doubts += (
            [_NO_STEPS] if plan.needs_steps and not any(outcome.saw_changes for outcome in outcomes) else []
        )
        ran = [outcome for outcome in outcomes if outcome.runs]
        return CheckResult(
            verdict="fail" if self._findings else "inconclusive" if doubts else "pass",
            runs=sum(outcome.runs for outcome in ran),
            seconds=max(each.ended for each in ran) - min(each.started for each in ran) if ran else 0.0,
            covered=plan.covered,
            reason=doubts[0] if doubts else "",
            workloads=self._verdicts,
            exceptions=dict(sum((Counter(outcome.exceptions) for outcome in ran), Counter[str]())),
            violations=self._findings,
        )
