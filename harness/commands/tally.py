"""Adds the outcomes of a check's workloads up to its result."""

from collections import Counter

from harness.checks.workload import Outcome, Plan
from harness.reports.verdict import gravest
from harness.results import CheckResult, Finding, Verdict

_NO_STEPS = (
    "no call was seen to change the store, so there was nothing to order, cut or fail."
    " Keep the state in files under `store`, or on the server that `store` names."
)


def tally(plan: Plan, outcomes: list[Outcome], findings: list[Finding]) -> CheckResult:
    if plan.not_applicable:
        return CheckResult("not_applicable", reason=plan.not_applicable)
    verdicts: dict[str, Verdict] = {}
    for workload, outcome in zip(plan.workloads, outcomes, strict=True):
        verdicts[workload.name] = gravest([verdicts.get(workload.name, "pass"), outcome.verdict])
    doubts = [outcome.reason for outcome in outcomes if outcome.verdict == "inconclusive"]
    if plan.shortfall:
        doubts.append(plan.shortfall)
    if plan.needs_steps and not any(outcome.saw_changes for outcome in outcomes):
        doubts.append(_NO_STEPS)
    ran = [outcome for outcome in outcomes if outcome.runs]
    return CheckResult(
        verdict="fail" if findings else "inconclusive" if doubts else "pass",
        runs=sum(outcome.runs for outcome in ran),
        seconds=max(each.ended for each in ran) - min(each.started for each in ran) if ran else 0.0,
        covered=plan.covered,
        reason=doubts[0] if doubts else "",
        workloads=verdicts,
        exceptions=dict(sum((Counter(outcome.exceptions) for outcome in ran), Counter[str]())),
        violations=findings,
    )
