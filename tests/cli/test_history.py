"""Each sample resolves against what was mapped at its time, in whatever order the rings delivered the records."""
import random
from collections import Counter

import pytest

from support.perfdata import IDENTIFIER, IP, PERIOD, TID, USER, USER_DEFERRED, Event, Recording
from support.report import totals

PAGE = 0x1000
PAGES = 12


def simulate(recording, seed, steps, shuffle):
    """Processes that map, fork, exec and reuse pids. Returns the samples by (comm, dso)."""
    rng = random.Random(seed)
    processes = {10: ("first", {})}
    recording.comm(10, "first")
    expected, late = Counter(), []
    for time in range(1, steps):
        pid = rng.choice(list(processes))
        comm, pages = processes[pid]
        action = rng.random()
        if action < 0.02:
            first, name = rng.randrange(PAGES), f"lib{rng.randrange(40)}"
            count = rng.randint(1, PAGES - first)
            pages.update(dict.fromkeys(range(first, first + count), name))
            recording.mmap(pid, (first + 1) * PAGE, count * PAGE, f"/missing/{name}", time=time)
        elif action < 0.025:
            child = rng.choice([other for other in range(10, 16) if other != pid])
            processes[child] = (comm, dict(pages))
            recording.fork(child, pid, time=time)
        elif action < 0.027:
            processes[pid] = (f"program{time}", {})
            recording.comm(pid, f"program{time}", time=time, exec=True)
        else:
            page = rng.randrange(PAGES)
            expected[comm, pages.get(page, "[unknown]")] += 1
            address = (page + 1) * PAGE + rng.randrange(PAGE)
            recording.sample(pid, address, time=time, callchain=[USER, address])
        if shuffle and rng.random() < 0.3:  # its ring is read in the next round
            late.append(recording.records.pop())
        if time % 700 == 0:
            recording.round()
            recording.records += late
            late = []
    recording.records += late
    return expected


@pytest.mark.threads
@pytest.mark.parametrize("seed, steps, shape", [(1, 3000, {}), (2, 90000, {}), (3, 90000, {"pipe": True})])
def test_mappings_by_time(sonde, tmp_path, seed, steps, shape):
    recording = Recording()
    expected = simulate(recording, seed, steps, shuffle=True)
    recording.write(tmp_path / "a.data", **shape)
    assert totals(sonde, "a.data", "comm,dso") == expected
    with_stacks = sonde.json("report", "-i", "a.data", "--json", "-s", "comm,dso")["events"][0]["rows"]
    assert {(row["comm"], row["dso"]): row["children"] for row in with_stacks} == expected


@pytest.mark.quick
def test_samples_without_times_resolve_in_file_order(sonde, tmp_path):
    recording = Recording(Event(sample_type=IP | TID | PERIOD | IDENTIFIER))
    expected = simulate(recording, 4, 3000, shuffle=False)
    recording.write(tmp_path / "a.data")
    assert totals(sonde, "a.data", "comm,dso") == expected


def test_deferred_user_chains_join_their_samples(sonde, tmp_path):
    recording = Recording()
    recording.comm(10, "app")
    recording.sample(10, 2**64 - 0x100000, time=1, callchain=[2**64 - 128, 2**64 - 0x100000, USER_DEFERRED, 77])
    recording.deferred_callchain(10, 77, [0x1000, 0x2000], time=2)
    recording.write(tmp_path / "a.data")
    assert sonde("export", "--format", "folded", "-i", "a.data").stdout == (
        "app;0x0000000000002000;0x0000000000001000;0xfffffffffff00000 1\n")
