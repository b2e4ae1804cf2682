"""The recorder when it is killed, starved of disk, locked memory or time, or kept running."""
import os
import random
import re
import resource
import signal
import sys
import time
from pathlib import Path

import pytest

from support import wait_for
from support.recorder import EVERY_FAULT, Controlled, folded, leaves, order, samples, weight
from support.tool import end

pytestmark = pytest.mark.unsanitized


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def test_a_recorder_killed_at_any_moment_leaves_a_file_that_opens(sonde, puppet):
    moments = random.Random(1)
    for round_ in range(100):
        options = moments.choice([["-g"], ["-z"], ["-z", *EVERY_FAULT], EVERY_FAULT, []])
        work = ["first", 10**9] if round_ % 4 else ["first", 1000]  # some are killed while they finish
        process = sonde.start("record", *options, "-o", "killed", puppet, *work)
        wait_for(lambda: os.path.exists("killed"))
        time.sleep(moments.random() ** 6 / 8)
        process.kill()
        end(process)
        sonde("report", "--stats", "-i", "killed")
        os.remove("killed")


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_the_file_keeps_up_and_has_names_without_being_finished(sonde, puppet, options):
    recorder = Controlled(sonde, "-e", "page-faults/name=mine/u", "-c", 1, *options, puppet)
    order(recorder.process, "first 100")
    wait_for(lambda: leaves(sonde)["first"] == 100, timeout=20)
    recorder.process.kill()
    assert leaves(sonde, event="mine")["first"] == 100
    assert str(puppet) in sonde("buildid-list").stdout


def test_a_full_disk_is_an_error_and_what_was_written_opens(sonde, puppet):
    errors = sonde.fails("record", *EVERY_FAULT, puppet, "first", 10**9,
                         preexec_fn=limit(resource.RLIMIT_FSIZE, 200_000))
    assert "perf.data" in errors
    assert leaves(sonde)["first"] > 4000
    assert "No space left" in sonde.fails("record", "-o", "/dev/full", "true")


def test_a_closed_pipe_ends_the_recording_and_the_command(sonde, puppet):
    process = sonde.start("record", *EVERY_FAULT, "-o", "-", puppet, "first", 10**9, text=False)
    process.stdout.read(1000)
    process.stdout.close()
    assert process.wait(60) != 0


def freeze(recorder):
    recorder.process.send_signal(signal.SIGSTOP)
    tasks = Path(f"/proc/{recorder.process.pid}/task")
    wait_for(lambda: all(") T " in task.read_text() for task in tasks.glob("*/stat")))


@pytest.mark.parametrize("event", ["page-faults:uS", "{page-faults:u,minor-faults:u}:S"])
def test_the_last_losses_of_samples_with_counts_are_told(sonde, perf, run, puppet, event):
    target = run.start(puppet)
    order(target, "first 1")
    recorder = Controlled(sonde, "-e", event, "-c", 1, "-m", 1, "-p", target.pid)
    freeze(recorder)
    order(target, "first 5000")
    recorder.process.send_signal(signal.SIGCONT)
    lost = int(re.search(r"(\d+) samples \(.*\) were lost", recorder.finish()).group(1))
    kept = [sample for sample in samples(perf) if sample.event.startswith("page-faults")]
    assert kept and 5000 <= lost + len(kept) < 5100
    assert f"{lost} samples" in sonde("report", "--stdio").stderr


RENAME_OFTEN = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
name = os.open("/proc/self/comm", os.O_WRONLY)
while True:
    print("done 0", flush=True)
    for _ in range(int(input())):
        os.write(name, b"renamed")
"""


def test_the_last_losses_of_task_records_are_stored_and_are_not_samples(sonde, perf, run):
    target = run.start(sys.executable, "-c", RENAME_OFTEN)
    target.stdout.readline()
    recorder = Controlled(sonde, *EVERY_FAULT, "-p", target.pid)
    freeze(recorder)
    order(target, "30000")
    recorder.process.send_signal(signal.SIGCONT)
    told = re.search(r"\d+ records of tasks and mappings were lost", recorder.finish()).group()
    errors = sonde("report", "--stdio").stderr
    assert told in errors and "%) were lost" not in errors
    assert f"lost {told.split()[0]}" in perf("script", "--show-lost-events").stdout


def test_lost_samples_are_counted_and_cost_no_mapping(sonde, perf, puppet):
    recorder = Controlled(sonde, *EVERY_FAULT, "-m", 1, puppet)
    freeze(recorder)
    order(recorder.process, "first 5000")
    order(recorder.process, "processes 20")
    recorder.process.send_signal(signal.SIGCONT)
    lost = int(re.search(r"(\d+) samples \(.*\) were lost", recorder.finish()).group(1))
    assert lost > 4000 and lost + len(samples(perf)) > 5060
    mappings = perf("script", "--show-mmap-events", "-F", "comm").stdout
    assert len(re.findall(rf"r-xp {re.escape(str(puppet))}$", mappings, re.M)) == 21
    assert f"{lost} samples" in sonde("report", "--stdio").stderr


def test_little_locked_memory_gives_smaller_rings(unprivileged, puppet):
    result = unprivileged("record", "-g", "-v", "-e", "cpu-clock", "-F", 200, puppet, "spin", 100,
                          preexec_fn=limit(resource.RLIMIT_MEMLOCK, 0))
    assert int(re.search(r"ring holds (\d+) KB", result.stderr).group(1)) < 4096
    assert weight(folded(unprivileged), "main", "spin") > 0


@pytest.mark.parametrize("ring", ["256K", "1M"])
def test_small_rings_of_dumps_keep_or_count_every_sample(unprivileged, puppet, ring):
    """Without real-time priority they go through relays, and two processes overrun them."""
    result = unprivileged("record", "-g", *EVERY_FAULT, "-m", ring, "sh", "-c",
                          '"$0" first 20000 & "$0" second 20000; wait', puppet)
    lost = re.search(r"(\d+) samples \(.*\) were lost", result.stderr)
    stacks = folded(unprivileged)
    kept = [weight(stacks, "main", "obey", name) for name in ("first", "second")]
    assert kept == [weight(stacks, "first"), weight(stacks, "second")] and min(kept) > 0
    assert 40_000 <= sum(kept) + (int(lost.group(1)) if lost else 0) < 41_000


def test_thousands_of_short_processes_keep_their_names_and_stacks(sonde, build):
    program = build("puppet.c", "-static")
    result = sonde("record", *EVERY_FAULT, "--call-graph", "dwarf,1024", "sh", "-c",
                   '"$0" processes 2500 & "$0" processes 2500; wait', program)
    assert "tasks and mappings" not in result.stderr
    stacks = folded(sonde)
    lost = re.search(r"(\d+) samples \(.*\) were lost", result.stderr)
    assert 0 <= 15_000 - weight(stacks, "main", "obey", "first") <= (int(lost.group(1)) if lost else 0)
    assert weight(stacks, "first") == weight(stacks, "main", "obey", "first")


def test_memory_stays_flat(sonde, build):
    """A leak of 30 bytes for each sample is over the limit. Spare blocks, which come and go, take up to 5 MB."""
    recorder = Controlled(sonde, "-e", "page-faults:u", "-c", 1, "--call-graph", "dwarf,512", "--overwrite",
                          build("puppet.c", "-static"), env={"MALLOC_MMAP_THRESHOLD_": 65536})

    def work():
        for text in "first 20000", "threads 100", "each 1":
            order(recorder.process, text)

    def kilobytes():
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{recorder.process.pid}/status").read_text())[1])

    work()
    least = kilobytes()
    for _ in range(20):
        work()
        least = min(least, kilobytes())
        # On a loaded machine, samples wait in memory for a while.
        wait_for(lambda: kilobytes() < least + 8000, "the recorder's memory to come down", timeout=60)
    recorder.finish()
