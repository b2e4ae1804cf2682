"""Tells the failures that chance can explain from those that it cannot. `scripts/test` repeats the first kind.

A test that samples a running program, or drives a guest, a browser or a terminal, depends on the machine's load.
A crash, a hang or a sanitizer's report is never put down to chance, and neither is a wrong answer about a fixed input.
"""
import json
import os
import subprocess
from pathlib import Path

import pytest

from support import tool

LIVE_FIXTURES = {"recording", "browser", "chromium", "firefox", "terminal"}
THREAD_SANITIZER_STATUS = 66


def is_live(item):
    return ("live" in tool.seen or item.path.parent.name == "guest" or item.get_closest_marker("needs") or
            LIVE_FIXTURES & set(item.fixturenames))


def is_fault(item, call):
    statuses = {process.poll() for process in item.funcargs.get("started", [])}
    return ("fault" in tool.seen or statuses & (tool.CRASHES | {THREAD_SANITIZER_STATUS}) or not call.excinfo or
            call.excinfo.errisinstance(subprocess.TimeoutExpired))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logstart():
    tool.seen.clear()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    if not (yield).get_result().failed:
        return
    item.failed = True  # so its files are kept
    if "SONDE_CHANCE_FAILURES" in os.environ and is_live(item) and not is_fault(item, call):
        with open(os.environ["SONDE_CHANCE_FAILURES"], "a") as failures:
            print(json.dumps(item.nodeid), file=failures)


def pytest_collection_modifyitems(items):
    if "SONDE_REPEAT" in os.environ:
        wanted = set(map(json.loads, Path(os.environ["SONDE_REPEAT"]).read_text().splitlines()))
        items[:] = [item for item in items if item.nodeid in wanted]
