"""What the kernel can tell about a worker from outside."""

import os
import signal
import subprocess
import time

from harness.steps import probes


def test_a_worker_is_not_at_rest_while_a_child_that_was_never_seen_runs():
    spin = ["sh", "-c", "while :; do :; done & wait"]
    with subprocess.Popen(spin, start_new_session=True) as parent:
        time.sleep(0.2)
        at_rest = probes.at_rest([parent.pid], [])
        os.killpg(parent.pid, signal.SIGKILL)
    assert not at_rest
