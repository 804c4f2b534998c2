"""The harness against some of the zoo's faults. `make verify` runs all, and the correct members too."""

import pytest

from zoo.members import load_members
from zoo.visit import visit_faults

MEMBERS = {member.name: member for member in load_members()}
FAULTY = [name for name, member in MEMBERS.items() if member.fails and not name.startswith("hostile")]
# One for each file of targets and each set of checks. The hostile ones have tests of their own.
SAMPLE = list({(name.partition(":")[0], *MEMBERS[name].fails): name for name in reversed(FAULTY)}.values())


@pytest.mark.parametrize("name", SAMPLE)
def test_a_fault_is_caught_by_the_checks_that_must(name, tmp_path):
    assert visit_faults(MEMBERS[name], tmp_path).surprises == []
