"""The harness against the zoo. `make zoo` runs every check on every member; this much fits a test run."""

import pytest

from harness.results import CHECKS
from zoo.members import load_members
from zoo.visit import visit, visit_faults

MEMBERS = {member.name: member for member in load_members()}
# The hostile ones take whole timeouts, and have tests of their own.
FAULTY = [name for name, member in MEMBERS.items() if member.fails and not name.startswith("hostile")]
GATED = ["race", "crash", "power", "faults"]
CORRECT = {
    "guards:AppendOnly": list(CHECKS),
    "guards:RetryLoop": ["race"],
    "guards_redis:LuaScript": GATED,
    "guards_postgresql:RowLock": ["crash", "faults"],
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_caught_by_the_checks_that_must(name, tmp_path):
    assert visit_faults(MEMBERS[name], tmp_path).surprises == []


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_target_raises_no_alarm(name, tmp_path):
    assert MEMBERS[name].is_correct
    assert visit(MEMBERS[name], CORRECT[name], tmp_path).surprises == []
