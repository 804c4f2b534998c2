"""Which preemptions lead nowhere new.

To preempt a task before a step or after it is all one, if that step commutes with everything that the
others then do before the task goes on.
"""

from itertools import pairwise

from harness.running.record import Decision, Run
from harness.steps.sqlite import SqliteFiles


def is_switch_point(decision: Decision, sqlite: SqliteFiles) -> bool:
    step = decision.next_step
    return not decision.current or not step or sqlite.is_switch_point(step)


def commuting_steps(run: Run, preemption: Decision, sqlite: SqliteFiles) -> int:
    """How many of the preempted task's next steps could as well have come before the preemption."""
    if run.diverged or run.effects.has_unseen_steps:
        return 0
    events = run.events[preemption.event :]
    resumed = next((n for n, event in enumerate(events) if event.worker == preemption.current), len(events))
    others = [*preemption.awaited, *(event.step for event in events[:resumed] if event.step)]
    for count, (event, following) in enumerate(pairwise(events[resumed:])):
        # A step that ends the call, or that another task follows, changes who overlaps whom.
        if not (event.what == following.what == "step" and event.worker == following.worker):
            return count
        assert event.step
        if any(sqlite.conflict(event.step, other) for other in others):
            return count
    return 0


def unaffected_steps(run: Run, index: int, sqlite: SqliteFiles) -> int:
    """After the preemption at that decision: how many events pass before the newcomer meets what the
    preempted task did since its last switch point. Switching back that soon is like preempting there."""
    preemption = run.decisions[index]
    earlier = next((each for each in reversed(run.decisions[:index]) if is_switch_point(each, sqlite)), None)
    if (
        not earlier
        or preemption.chosen not in earlier.options
        or run.diverged
        or run.effects.has_unseen_steps
    ):
        return 0
    since = run.events[earlier.event : preemption.event]
    if any(event.worker != preemption.current or event.what not in ("begin", "step") for event in since):
        return 0
    if not earlier.current and since[0].what != "begin":
        return 0
    made = [event.step for event in since if event.step]
    for count, event in enumerate(run.events[preemption.event :]):
        if event.worker != preemption.chosen or event.what not in ("begin", "step"):
            return count
        if event.step and any(sqlite.conflict(step, event.step) for step in made):
            return count
    return 0
