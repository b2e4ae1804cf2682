"""Recordings with many of a thing, against plain models. bench/rows/scaling.py times them."""
import collections
import random
import re

import pytest

from support.perfdata import Event, Recording

PAGE = 4096


@pytest.mark.parametrize("seed", range(3))
def test_each_sample_has_the_name_and_mapping_of_its_time(sonde, seed):
    """Several megabytes, so that workers guess where records begin."""
    choose, recording = random.Random(seed), Recording()
    processes, expected = {1: ["first", {}]}, []
    recording.comm(1, "first", time=1)
    for time in range(2, 40_000):
        pid = choose.choice(list(processes))
        name, pages = processes[pid]
        page, action = 16 + choose.randrange(200), choose.randrange(200)
        if action < 20:
            processes[pid][0] = f"name{time}"
            recording.comm(pid, f"name{time}", time=time, exec=action == 0)
            if action == 0:
                pages.clear()
        elif action < 30 and (child := choose.randrange(2, 12)) != pid:
            processes[child] = [name, dict(pages)]
            recording.fork(child, pid, time=time)
        elif action < 100:
            count, path = choose.choice([1, 1, 3, 50]), f"/absent/lib{choose.randrange(5)}.so"
            pages.update(dict.fromkeys(range(page, page + count), path))
            recording.mmap(pid, page * PAGE, count * PAGE, path, time=time)
        else:
            recording.sample(pid, page * PAGE, time=time)
            expected.append([name, str(pid), f"{page * PAGE:x}", f"({pages.get(page, '[unknown]')})"])
        if time % 1000 == 0:
            recording.round()
    recording.write("perf.data")
    lines = sonde("script", "-i", "perf.data", "-G", "-F", "comm,tid,ip,dso").stdout.splitlines()
    assert [line.split() for line in lines] == expected
    report = sonde("report", "-i", "perf.data", "--stdio", "--no-children", "-g", "none", "-n", "-s", "dso").stdout
    counts = {name: int(count) for count, name in re.findall(r"^ +[\d.]+% +(\d+) +(\S+)", report, re.M)}
    assert counts == collections.Counter(dso.strip("()").rpartition("/")[2] for *_, dso in expected)


def test_each_of_many_events_has_its_own_rows(sonde):
    choose, recording = random.Random(1), Recording(*(Event(f"event{n}", 4, n) for n in range(40)))
    expected = collections.Counter()
    for time in range(1, 1000):
        event, pid = choose.randrange(40), choose.randrange(1, 6)
        recording.sample(pid, 0x1000, time=time, event=event)
        expected[event, pid] += 1
    recording.write("perf.data")
    report = sonde("report", "-i", "perf.data", "--stdio", "--no-children", "-g", "none", "-n", "-s", "pid").stdout
    tables = re.split(r"of event 'event(\d+)'", report)[1:]
    assert {(int(event), int(pid)): int(count) for event, table in zip(tables[::2], tables[1::2])
            for count, pid in re.findall(r"^ +[\d.]+% +(\d+) +(\d+):", table, re.M)} == expected
