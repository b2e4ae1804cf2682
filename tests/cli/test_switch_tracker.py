"""The query layer's account of what threads do, from the switch records of a file."""
import random
from collections import Counter

import pytest

from support import perfdata
from support.symbolize import build_driver


@pytest.fixture
def spans(products, run):
    driver = build_driver(products, "thread_spans")
    return lambda path: [(int(tid), activity, int(end), int(duration))
                         for tid, activity, end, duration in map(str.split, run(driver, path).stdout.splitlines())]


@pytest.mark.parametrize("seed", range(3))
def test_spans_are_those_of_a_made_up_schedule(spans, seed):
    rng, file, expected = random.Random(seed), perfdata.Recording(), []
    for tid in range(10, 20):
        time, activity = rng.randrange(1, 1000), "runnable"
        if tid % 2:
            file.fork(tid, 1, time=time)
        else:  # it ran before the recording began
            file.switch(tid, True, time=time, preempted=True)
        for turn in range(101, -1, -1):
            duration = rng.randrange(1, 1000)
            time += duration
            expected.append((tid, activity, time, duration))
            activity = rng.choice(("blocked", "runnable")) if activity == "running" else "running"
            if turn:
                file.switch(tid, activity != "running", time=time, preempted=activity == "runnable")
        file.exit(tid, time=time)
    file.write("perf.data")
    assert sorted(spans("perf.data")) == sorted(expected)


def test_time_after_a_lost_record_is_not_guessed(spans):
    file = perfdata.Recording()
    for time, out in (100, False), (150, True), (900, True), (1000, False):
        file.switch(7, out, time=time)
        if time == 150:
            file.lost(1, time=800)
    file.write("perf.data")
    assert spans("perf.data") == [(7, "running", 150, 50), (7, "blocked", 1000, 100)]


@pytest.mark.parametrize("tool", ["sonde", "perf"])
def test_a_program_that_naps_is_blocked_that_long(spans, recording, build, tool, request):
    found = spans(recording("--switch-events", "--", build("work_and_nap.c"), tool=request.getfixturevalue(tool)))
    totals = Counter()
    for _, activity, _, duration in found:
        totals[activity] += duration
    assert totals["blocked"] > 590e6 and totals["running"] > 95e6
    assert all(later[2] - later[3] == earlier[2] for earlier, later in zip(found, found[1:]))
