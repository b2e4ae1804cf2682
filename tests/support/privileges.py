"""What the user who runs the tests may do."""
import os
import subprocess
from pathlib import Path

import pytest

TRACEFS = Path("/sys/kernel/tracing")


def mount_tracefs():
    """A new machine or a container may have none. If this fails, the tests that need it say so."""
    if os.geteuid() == 0 and not os.path.ismount(TRACEFS):
        subprocess.run(["mount", "-t", "tracefs", "nodev", TRACEFS])


def paranoid_level():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


PRIVILEGES = {
    "root": (lambda: os.geteuid() == 0, "needs root"),
    "events": (lambda: os.geteuid() == 0 or paranoid_level() <= 2, "needs root or perf_event_paranoid <= 2"),
    "user events": (lambda: paranoid_level() <= 2, "needs perf_event_paranoid <= 2"),
    "kernel": (lambda: os.geteuid() == 0 or paranoid_level() <= 1, "needs root or perf_event_paranoid <= 1"),
    "tracefs": (lambda: os.access(TRACEFS / "events/sched/sched_switch/id", os.R_OK), "needs a readable tracefs"),
    "uprobes": (lambda: os.access(TRACEFS / "uprobe_events", os.W_OK), "needs a writable uprobe_events"),
}


def require(*privileges):
    """Skips the test unless all are held. CI must hold them all, so there the test fails instead."""
    for name in privileges:
        held, reason = PRIVILEGES[name]
        if not held():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
