"""The harness against the zoo's faults. `make verify` runs its correct members, and `make zoo` all of it."""

import pytest

from zoo.members import load_members
from zoo.visit import visit_faults

MEMBERS = {member.name: member for member in load_members()}
# The hostile ones take whole timeouts, and have tests of their own.
FAULTY = [name for name, member in MEMBERS.items() if member.fails and not name.startswith("hostile")]


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_caught_by_the_checks_that_must(name, tmp_path):
    assert visit_faults(MEMBERS[name], tmp_path).surprises == []
