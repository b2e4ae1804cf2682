"""A recorder that runs for long holds no more than the present needs. bench/rows/endurance.py does this at scale."""
import os
import re
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support import wait_for
from support.recorder import Controlled, leaves
from support.turnover import folder_size, footprint, order

pytestmark = pytest.mark.needs("events")
CLOCK = ("-e", "cpu-clock:u", "-F", 2000)
MB = 1 << 20


@pytest.fixture
def turnover(run, build):
    started = []

    def start(size=0, *flags):
        started.append(run.start(build("turnover.c", *flags), size))
        order(started[-1], "processes", 0)
        return started[-1]

    yield start
    for process in started:
        Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def series():
    return sorted(Path().glob("perf.data.2*"))


def rotate(recorder):
    count = len(series())
    recorder.tell("snapshot")
    wait_for(lambda: len(series()) > count, "the file")
    return series()[-1]


def after_the_records(path):
    """The size of a file's features, of which only the names section varies."""
    offset, size = struct.unpack_from("=QQ", path.read_bytes(), 40)
    return path.stat().st_size - offset - size


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", [("record", "--call-graph", "dwarf", "-N"), ("top", "--stdio", "-d", "10ms")],
                         ids=lambda command: command[0])
def test_new_binaries_are_not_held_in_memory(sonde, turnover, home, command):
    host = turnover(8 * MB)
    tool = sonde.start(*command, *CLOCK, "-p", host.pid, stdout=subprocess.DEVNULL)

    def is_open():
        order(host, "idle", 1)
        return "/build" in Path(f"/proc/{tool.pid}/maps").read_text().replace(sonde.path.as_posix(), "")

    wait_for(is_open, "the tool to open a binary")
    before = footprint(tool.pid, home).memory
    order(host, "idle", 20)
    order(host, "binaries", 6)
    order(host, "grow", 1)
    assert footprint(tool.pid, home).memory - before < 16 * MB


def test_a_large_binary_keeps_its_names_when_it_is_overwritten(sonde, run, build):
    Path("server").write_bytes(build("turnover.c").read_bytes() + bytes(MB))
    os.chmod("server", 0o755)
    script = "./server work; until [ -e seen ]; do ./server work; done; : >server; cat"
    with open("tables", "w") as tables:
        top = sonde.start("top", "--stdio", "-d", "20ms", *CLOCK, "--", "sh", "-c", script, stdout=tables)
    wait_for(lambda: "guest_work" in Path("tables").read_text(), "a first table")
    Path("seen").touch()
    wait_for(lambda: not Path("server").stat().st_size, "the program to be emptied")
    seen = Path("tables").stat().st_size
    wait_for(lambda: "guest_work" in Path("tables").read_text()[seen:], "the name after that")
    assert top.poll() is None


@pytest.mark.threads
def test_the_cache_is_trimmed_while_recording(sonde, turnover, home):
    host = turnover(MB)
    recorder = Controlled(sonde, *CLOCK, "--switch-output", "-p", host.pid, env={"SONDE_CACHE_SIZE": "16M"})
    rotate(recorder)
    order(host, "binaries", 40)
    assert leaves(sonde, rotate(recorder))["guest_work"] > 40
    wait_for(lambda: 8 * MB < folder_size(home) <= 17 * MB, "the cache to fit")
    cached = sonde("buildid-cache", "--list").stdout
    assert "/build40" in cached and "/build1\n" not in cached and "libc.so" in cached
    recorder.finish()


@pytest.mark.threads
def test_a_file_tells_of_nothing_that_had_gone_before_it(sonde, turnover):
    host = turnover()
    recorder = Controlled(sonde, *CLOCK, "--switch-output", "-p", host.pid)
    first = after_the_records(rotate(recorder))
    order(host, "jits", 60)
    busy = rotate(recorder)
    assert leaves(sonde, busy)["code_0"] > 60 and after_the_records(busy) > first + 60 * 30
    wait_for(lambda: order(host, "processes", 1) and after_the_records(rotate(recorder)) < first + 1000, "a small file")
    recorder.finish()


def last_code(sonde, path):
    return max(int(name[5:]) for name in leaves(sonde, path) if name.startswith("code_"))


@pytest.mark.threads
@pytest.mark.parametrize("names, clock", [(100, "monotonic"), (100, "boottime"), (100000, "monotonic")])
def test_a_growing_map_is_stored_once_and_each_file_has_its_own_names(sonde, turnover, home, names, clock):
    host = turnover()
    order(host, "grow", 1)
    order(host, "spread", names)
    recorder = Controlled(sonde, *CLOCK, "-k", clock, "--switch-output", "-p", host.pid)
    files = []
    for _ in range(4):
        order(host, "spread", names)
        order(host, "grow", 1)
        files.append(rotate(recorder))
    recorder.finish()
    [copy] = home.rglob("perf-map")
    assert copy.read_bytes() == Path(f"/tmp/perf-{host.pid}.map").read_bytes()
    assert [last_code(sonde, path) for path in files] == [1, 2, 3, 4]
    copy.write_bytes(copy.read_bytes()[:20])  # as an earlier file's bundle leaves it
    assert "code_4" in leaves(sonde, files[-1])


@pytest.mark.threads
@pytest.mark.parametrize("at_first", [3000, 200000])
def test_a_map_loses_the_lines_of_code_that_was_replaced_long_ago(sonde, turnover, home, at_first):
    host, names = turnover(), 3000
    order(host, "grow", at_first)
    recorder = Controlled(sonde, *CLOCK, "--switch-output", "-p", host.pid)
    files = []
    for _ in range(8):
        order(host, "grow", names)
        files.append(rotate(recorder))
    recorder.finish()
    newest = max(home.rglob("perf-map"), key=lambda copy: int(copy.read_text().rpartition("_")[2]))
    assert len(newest.read_text().splitlines()) < 4 * names
    Path(f"/tmp/perf-{host.pid}.map").unlink()
    assert [last_code(sonde, path) for path in files] == [at_first + (number + 1) * names - 1 for number in range(8)]


@pytest.mark.threads
def test_no_sample_is_lost_or_doubled_at_a_rotation(sonde, turnover):
    host = turnover()
    recorder = Controlled(sonde, "-e", "page-faults:u", "-c", 1, "--switch-output=4K", "-p", host.pid)
    witness = Controlled(sonde, "-e", "page-faults:u", "-c", 1, "-o", "whole.data", "-p", host.pid)
    for _ in range(15):
        order(host, "processes", 4)
        recorder.process.send_signal(signal.SIGUSR2)
    order(host, "processes", 0)  # after a fork, it still has pages to copy on its way back to waiting
    witness.finish()
    recorder.finish()

    def count(path):
        found = re.search(r"SAMPLE events: +(\d+)", sonde("report", "--stats", "-i", path).stdout)
        return int(found[1]) if found else 0

    assert len(series()) > 2 and sum(map(count, series())) == count("whole.data") > 1000
    assert not list(Path().glob("*.old")) and not Path("perf.data").exists()
