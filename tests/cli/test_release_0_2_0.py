"""Recordings with what release 0.2.0 added to the format. tests/data/0.2.0 has their programs and commands."""
import re

import pytest

from support import TOP
from support.recorder import folded, weight

pytestmark = pytest.mark.quick
DATA = TOP / "tests/data/0.2.0"


def rows(sonde, name, keys, *options):
    """Each row's cells after its share."""
    lines = sonde("report", "--stdio", "--no-children", "-g", "none", "-t", ";", "-s", keys, *options,
                  "-i", DATA / name).stdout.splitlines()
    return [[cell.strip() for cell in line.split(";")[1:]] for line in lines if "%;" in line]


def test_the_functions_and_lines_of_a_runtime(sonde):
    assert rows(sonde, "python.data", "sym,srcline", "-n") == [["30", "[.] thirty", "known.py:12"],
                                                               ["10", "[.] ten", "known.py:17"]]
    assert weight(folded(sonde, DATA / "python.data"), "<module>", "calls") == 40


def test_two_names_of_one_address(sonde):
    assert folded(sonde, DATA / "jit.data") == {("python3", "first"): 3, ("python3", "second"): 5}


@pytest.mark.parametrize("name", ["pipe.data", "killed.data"])
def test_names_among_the_records(sonde, name):
    assert folded(sonde, DATA / name) == {("known", "_start"): 1, ("known", "_start", "run", "thirty"): 30,
                                          ("known", "_start", "run", "ten"): 10, ("known", "_start", "run", "deep"): 5}


def test_the_causes_of_waits(sonde):
    assert rows(sonde, "waker.data", "waited_on,waker,waker_comm")[:2] == [
        ["pipe:[230]", "feed (known.py:27)", "python3"], ["[time]", "[a timer]", "-"]]


def test_the_run_queue_and_arguments(sonde):
    stacks = folded(sonde, DATA / "profile.data")
    assert (weight(stacks, "nap", "[blocked]"), weight(stacks, "nap", "[runnable]")) == (204_013_185, 191_118)
    path = sonde("report", "--critical-path", "-i", DATA / "profile.data")
    assert re.search(r" known wait$", path.stdout, re.M) and "includes the wait for a CPU" not in path.stderr


def test_cpu_time_and_its_gap(sonde):
    health = sonde.json("report", "--json", "--health", "-i", DATA / "unprivileged.data")
    assert health["cpu_time"] == {"kernel": 1_903_207_516, "sampled": 40_000_000, "excluded": 0}
    assert health["events"][0]["gaps"] == {"[not sampled: in the kernel]": 1_862_626_325}


def test_counts(sonde):
    shown = sonde("stat", "report", "-i", DATA / "counts.data").stderr
    assert re.search(r"known plain':\s+47 +page-faults:u\s+0.021983597 seconds time elapsed\s+0.005017000 ", shown)


def test_traces(sonde):
    hits = sonde("trace", "-i", DATA / "trace.data").stdout
    assert re.findall(r"touch: pages=(\d+)", hits) == ["30", "10", "5"]
    assert 'open(filename: "/tmp/perf-210.map", ' in hits and "write(fd: 3</tmp/perf-210.map>, " in hits
    assert re.search(r"^ +1 +232ms ", sonde("trace", "-i", DATA / "latency.data").stdout, re.M)
