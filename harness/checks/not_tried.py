"""What a verdict says nothing about."""

from harness.checks.workload import Plan
from harness.results import CHECKS, CheckResult
from harness.steps.filter import why_unavailable
from harness.stores import STORES
from harness.targets.spec import Traits


def not_tried(traits: Traits, plans: dict[str, Plan], results: dict[str, CheckResult]) -> list[str]:
    phrases = ["threads on one handle", "passing time", "nested limits"]
    if not STORES[traits.store].is_server:
        phrases.append("lost data")
    elif "create" not in traits.calls:
        phrases.append("lost data (no `create`)")
    watches = any(plan.needs_steps and results[check].runs for check, plan in plans.items())
    if watches and why_unavailable():
        phrases.append("files (unwatched: no system-call filter here)")
    if skipped := [check for check in CHECKS if not plans.get(check)]:
        phrases.append(f"the check{'s' * (len(skipped) > 1)} {', '.join(skipped)}")
    return phrases
