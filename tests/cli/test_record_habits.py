"""Options of `perf record` that people copy: -s, --namespaces, --threads, --tail-synthesize, and `-e cycles`."""
import os
import re
import signal
import sys
from collections import Counter
from pathlib import Path

import pytest

from support import wait_for
from support.recorder import BURST, EVERY_FAULT, Controlled, attrs, leaves, one_cpu, order, samples

NAMESPACES = ["net", "uts", "ipc", "pid", "user", "mnt", "cgroup"]


def thread_counts(tool):
    """{tid: its count of the only event}, by `report -T`."""
    rows = re.findall(r"^ *\d+ +(\d+) +(\d+)$", tool("report", "-T", "--stdio").stdout, re.M)
    return {int(tid): int(count) for tid, count in rows if int(count)}


def namespaces(perf, path="perf.data"):
    """(tid, {kind: inode}) for each record."""
    text = perf("script", "--show-namespace-events", "-i", path).stdout
    return [(int(tid), {kind: int(inode, 16) for kind, inode in re.findall(r"\d/(\w+): \d+/(\w+)", links)})
            for tid, links in re.findall(r"PERF_RECORD_NAMESPACES \d+/(\d+) - \w+: 7\s+\[(.*?)\]", text, re.S)]


def namespaces_of(pid):
    return {kind: os.stat(f"/proc/{pid}/ns/{kind}").st_ino for kind in NAMESPACES}


def skip_without_exit_counts(errors):
    if "-s has no count" in errors and tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (7, 0):
        pytest.skip("this kernel does not report the counts of threads that exit")


@pytest.fixture
def without_cycles(sonde):
    if "<not supported>" not in sonde("stat", "-e", "cycles", "true").stderr:
        pytest.skip("this machine has a cycle counter")


@pytest.mark.parametrize("start", [None, one_cpu])
def test_each_threads_count_is_its_number_of_samples(sonde, perf, puppet, start):
    """On one CPU, the kernel is apt to swap the counters of a parent and its child."""
    orders = ["thread", 200, "child", 300, "threads", 20, "each", 30, "first", 1000]
    skip_without_exit_counts(sonde("record", "-s", *EVERY_FAULT, puppet, *orders, preexec_fn=start).stderr)
    sampled = Counter(sample.tid for sample in samples(perf))
    assert len(sampled) == 23
    assert thread_counts(perf) == thread_counts(sonde) == sampled


def test_running_threads_have_their_counts(sonde, run, perf, puppet):
    process = run.start(puppet)
    order(process, "first 1")
    recorder = Controlled(sonde, "-s", *EVERY_FAULT, "-p", process.pid)
    order(process, "first 500")
    order(process, "thread 70")
    wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 1)
    skip_without_exit_counts(recorder.finish())
    sampled = Counter(sample.tid for sample in samples(perf))
    assert sampled[process.pid] >= 500 and len(sampled) == 2
    assert thread_counts(perf) == thread_counts(sonde) == sampled


def test_no_thread_gets_the_counts_of_others(sonde, run, perf, puppet):
    parent, single = run.start(puppet), run.start(puppet)
    order(parent, "first 1")
    order(single, "first 1")
    recorder = Controlled(sonde, "-s", *EVERY_FAULT, "-p", f"{parent.pid},{single.pid}")
    order(parent, "threads 3")
    order(single, "first 50")
    assert "no count for 3 new threads" in recorder.finish()
    assert thread_counts(perf) == {single.pid: Counter(sample.tid for sample in samples(perf))[single.pid]}


def test_counts_are_not_asked_for_twice(sonde):
    assert "leave out -s" in sonde.fails("record", "-s", "-e", "{cpu-clock,page-faults}:S", "true")


@pytest.mark.needs("root")
def test_namespaces_are_recorded_at_the_start_and_when_they_change(sonde, unprivileged, perf):
    inside = sonde("record", "--namespaces", *EVERY_FAULT, "unshare", "--uts", "stat", "-Lc%i", "/proc/self/ns/uts")
    (first_tid, first), (second_tid, second) = namespaces(perf)
    assert first_tid == second_tid
    assert first == namespaces_of("self")
    assert second == {**first, "uts": int(inside.stdout)} != first
    assert "CAP_PERFMON" in unprivileged.fails("record", "--namespaces", "-o", "other.data", "true")


@pytest.mark.needs("root")
def test_samples_are_counted_by_their_cgroup_namespace(sonde, perf, puppet):
    def by_namespace(text):
        return {name: int(count) for count, name in re.findall(r"^ *[\d.]+% +(\d+) +(\d+/0x\w+)", text, re.M)}

    run = ["--namespaces", *EVERY_FAULT, "unshare", "--cgroup", puppet, "thread", 3000]
    table = ["--stdio", "-n", "-s", "cgroup_id"]
    sonde("record", *run)
    ours = by_namespace(sonde("report", *table).stdout)
    assert ours == by_namespace(perf("report", *table).stdout)
    for found in ours, by_namespace(sonde("top", "-d", 1000, *table, *run).stdout):
        outer = found.pop(f"{os.stat('/proc/self/ns/cgroup').st_dev}/{namespaces_of('self')['cgroup']:#x}")
        [inner] = found.values()
        assert outer < 3000 < inner
    sonde("record", "true")
    assert "record with --namespaces" in sonde.fails("report", *table)


@pytest.mark.needs("root")
@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_each_file_of_a_series_has_the_namespaces(sonde, run, perf, puppet, options):
    process = run.start("unshare", "--ipc", puppet)
    order(process, "first 1")
    recorder = Controlled(sonde, "--namespaces", "--switch-output", *options, *EVERY_FAULT, "-p", process.pid)
    recorder.process.send_signal(signal.SIGUSR2)
    wait_for(lambda: list(Path().glob("perf.data.2*")))
    recorder.finish()
    files = list(Path().glob("perf.data.2*"))
    assert len(files) == 2
    for path in files:
        assert namespaces(perf, path) == [(process.pid, namespaces_of(process.pid))]


@pytest.mark.parametrize("options", ["--threads", "--threads=core", "--no-bpf-event", "--overwrite --tail-synthesize"])
def test_the_recording_is_whole_with(sonde, perf, puppet, options):
    sonde("record", *options.split(), *EVERY_FAULT, puppet, "first", 100, "child", 30)
    counts = leaves(perf)
    assert (counts["first"], counts["second"]) == (100, 30)


@pytest.mark.needs("root")
def test_cgroups_are_named_without_the_running_tasks(sonde, perf, puppet):
    sonde("record", "--synth=cgroup", "--all-cgroups", *EVERY_FAULT, puppet, "first", 100)
    ours, theirs = (re.findall(r"100\.00% +(\S+)", tool("report", "--stdio", "-s", "cgroup").stdout)
                    for tool in (sonde, perf))
    assert ours == theirs and len(ours) == 1


@pytest.mark.needs("root")
@pytest.mark.parametrize("stacks", [[], ["-g"]])
def test_script_and_top_name_the_cgroup(sonde, perf_new, puppet, stacks):
    run = [*stacks, *EVERY_FAULT, puppet, "first", BURST]
    sonde("record", "--all-cgroups", *run)
    ours, theirs = (tool("script", "-G", "-F", "cgroup").stdout for tool in (sonde, perf_new))
    [path] = set(theirs.split())
    assert ours == theirs and path.startswith("/")
    for option in [], ["--all-cgroups"]:
        table = sonde("top", "--stdio", "-d", 1000, "--no-children", "-s", "cgroup", *option, *run).stdout
        assert re.findall(r"(?m)^ +100\.00% +(\S+)$", table) == [path]


LATE_CHANGES = """
import ctypes, mmap, sys
print(flush=True)
sys.stdin.readline()
import _decimal
ctypes.CDLL(None).prctl(15, b"renamed")
mmap.mmap(-1, 1 << 24).write(bytes(1 << 24))
print(flush=True)
sys.stdin.readline()
"""


@pytest.mark.parametrize("options", ["", "--overwrite -m 4"])
def test_tail_synthesize_gives_the_tasks_and_mappings_of_the_end(sonde, run, perf, options):
    """The flight recorder is so small that the records of the changes have left it."""
    process = run.start(sys.executable, "-c", LATE_CHANGES)
    process.stdout.readline()

    def code():
        return set(re.findall(r"(?m)^(\w+-\w+) r-xp .* (/.*)$", Path(f"/proc/{process.pid}/maps").read_text()))

    before = code()
    recorder = Controlled(sonde, "--tail-synthesize", *options.split(), *EVERY_FAULT, "-p", process.pid)
    print(file=process.stdin, flush=True)
    process.stdout.readline()
    recorder.finish()
    text = perf("report", "--mmaps").stdout
    mapped = re.findall(r" (\w+)-(\w+) r-x. .* (/.*)", text)
    assert {(f"{start:0>8}-{end:0>8}", path) for start, end, path in mapped} == code() > before
    assert re.search(rf" {process.pid} .*\| *renamed", text)


def test_masks_of_threads_are_refused(sonde):
    assert "taskset" in sonde.fails("record", "--threads=0/0:1/1", "true")


@pytest.mark.parametrize("event, name", [("cycles", "cpu-clock"), ("cpu-cycles:P", "cpu-clock"),
                                         ("cycles:upp", "cpu-clock:u"), ("cycles/name=mine/", "cpu-clock")])
@pytest.mark.needs("kernel")
def test_cycles_alone_become_the_clock(sonde, perf, without_cycles, event, name):
    assert sonde("record", "-e", event, "true").stderr.count("so the event is cpu-clock\n") == 1
    assert list(attrs(perf)) == [name]
    assert attrs(perf)[name].startswith("type: 1, ") and "config:" not in attrs(perf)[name]


def test_the_period_of_cycles_becomes_a_time(sonde, perf, without_cycles):
    assert "nanoseconds" in sonde("record", "-e", "cycles/period=500000/", "true").stderr
    assert "sample_freq }: 500000," in next(iter(attrs(perf).values()))


@pytest.mark.parametrize("command", [["top", "--stdio"], ["profile"]])
def test_top_and_profile_take_the_clock_too(sonde, puppet, without_cycles, command):
    result = sonde(*command, "-e", "cycles", puppet, "spin", 50)
    assert "so the event is cpu-clock" in result.stderr
    assert "cpu-clock" in result.stdout


def test_a_missing_core_pmu_is_not_taken_for_a_typo(sonde):
    if Path("/sys/bus/event_source/devices/cpu").exists():
        pytest.skip("this machine has the PMU")
    message = sonde.fails("record", "-e", "cpu/cycles/", "true")
    assert "no PMU named 'cpu'" in message and "did you mean" not in message


@pytest.mark.parametrize("line", ["record -e cycles,page-faults", "record -b -e cycles", "trace -e cycles"])
def test_cycles_are_not_replaced_where_the_clock_would_mislead(sonde, without_cycles, line):
    assert "cycles" in sonde.fails(*line.split(), "true")
