import pytest

from harness.steps.files import stamp


@pytest.mark.parametrize(("was_changed", "moved_s"), [(True, 30), (False, 0)])
def test_only_a_file_that_the_step_changed_gets_the_virtual_time(was_changed, moved_s, tmp_path):
    (lock := tmp_path / "lock").touch()
    real = lock.stat().st_mtime
    stamp(str(lock), 0.0 if was_changed else real, skipped_s=30)
    assert lock.stat().st_mtime - real == pytest.approx(moved_s, abs=0.001)
