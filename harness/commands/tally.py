"""Adds the outcomes of a check's workloads up to its result."""

from collections import Counter

from harness.checks.workload import Outcome, Plan
from harness.results import CheckResult, Finding

_NO_STEPS = (
    "the gate saw the target change nothing in its store, so there was nothing to order, cut or fail."
    " Keep the state in files under `store`, or on the server that `store` names."
)


class Tally:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._outcomes: dict[str, Outcome] = {}
        self._findings: list[Finding] = []

    def add(self, workload: str, outcome: Outcome) -> None:
        self._outcomes[workload] = outcome
        self._findings += [example.finding for example in outcome.counterexamples]

    def add_finding(self, finding: Finding) -> None:
        self._findings.append(finding)

    def result(self) -> CheckResult:
        plan, outcomes = self._plan, self._outcomes.values()
        if plan.not_applicable:
            return CheckResult("not_applicable", reason=plan.not_applicable)
        doubts = [outcome.reason for outcome in outcomes if outcome.verdict == "inconclusive"]
        doubts += [plan.shortfall] if plan.shortfall else []
        doubts += (
            [_NO_STEPS] if plan.uses_gate and not any(outcome.saw_changes for outcome in outcomes) else []
        )
        ran = [outcome for outcome in outcomes if outcome.runs]
        unfollowed = sum(outcome.unfollowed for outcome in ran)
        return CheckResult(
            verdict="fail" if self._findings else "inconclusive" if doubts else "pass",
            runs=sum(outcome.runs for outcome in ran),
            seconds=max(each.ended for each in ran) - min(each.started for each in ran) if ran else 0.0,
            covered=plan.covered + (f"; {unfollowed} planned runs went another way" if unfollowed else ""),
            reason=doubts[0] if doubts else "",
            workloads={name: outcome.verdict for name, outcome in self._outcomes.items()},
            exceptions=dict(sum((Counter(outcome.exceptions) for outcome in ran), Counter[str]())),
            violations=self._findings,
        )
