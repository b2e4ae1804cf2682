"""`sched` and `lock` on whole machines: against the kernel's own figures, and against perf."""
import re

import pytest

from support.scheduler import assert_agrees_with_the_kernel, assert_same_lines, latency_rows, lock_rows, table_lines


@pytest.mark.parametrize("recorder", ["sonde", "perf"])
def test_a_recording_of_the_scheduler_reads_as_in_perf(guest_6_12, sonde, perf_new, recorder):
    program = guest_6_12.build("taking_turns.c", "-pthread")
    told = getattr(guest_6_12, recorder)("sched", "record", "-o", "perf.data", "--", program, "30").stdout
    data = guest_6_12.get("perf.data")
    ours, theirs = (tool("sched", "latency", "-p", "-i", data).stdout for tool in (sonde, perf_new))
    assert_agrees_with_the_kernel(ours, told)
    assert_same_lines(ours, theirs)
    assert_same_lines(*(tool("sched", "map", "-i", data).stdout for tool in (sonde, perf_new)))
    # perf forgets a thread at its exit, which comes before its last turn ends.
    first_exit = re.search(r"([\d.]+): PERF_RECORD_EXIT", sonde("script", "--show-task-events", "-i", data).stdout)[1]
    ours, theirs = ("\n".join(line for line in table_lines(tool("sched", "timehist", "-w", "-i", data).stdout)[3:]
                              if float(line.split()[0]) < float(first_exit)) for tool in (sonde, perf_new))
    assert_same_lines(ours, theirs)


@pytest.mark.parametrize("kernel", ["guest_5_10", "guest"])
def test_a_target_is_recorded_by_itself(request, kernel):
    guest = request.getfixturevalue(kernel)
    program = guest.build("taking_turns.c", "-pthread")
    told = guest.sonde("sched", "record", "--target-only", "--", program, "30").stdout
    latency = guest.sonde("sched", "latency").stdout
    assert_agrees_with_the_kernel(latency, told)
    assert len(latency_rows(latency)) == 4
    guest.sonde("sched", "record", "--target-only", "--", "sleep", "0.1")
    wakeups = re.findall(r"sched_waking: comm=sleep pid=\d+ prio=120 target_cpu=00[01]", guest.sonde("script").stdout)
    assert wakeups and "awakened: sleep[" in guest.sonde("sched", "timehist", "-w").stdout


def test_idle_time_is_put_down_to_the_stacks_that_slept(guest):
    guest.sonde("sched", "record", "--call-graph", "fp", "--", "sh", "-c", "for i in 1 2 3; do sleep 0.05; done")
    summary = guest.sonde("sched", "timehist", "--idle-hist", "--summary").stdout
    assert re.search(r"^ +[\d.]+ +\d+  \w+ <- \w+", summary.split("Idle stats by callchain")[1], re.M)
    assert "do_nanosleep <- hrtimer_nanosleep" in guest.sonde("sched", "timehist", "--comms", "sleep").stdout


@pytest.mark.parametrize("recorder", ["sonde", "perf"])
def test_a_recording_of_locks_reads_as_in_perf(guest, sonde, perf_new, recorder):
    getattr(guest, recorder)("lock", "record", "-o", "perf.data", "--", guest.build("kernel_locks.c", "-pthread"), "4")
    data = guest.get("perf.data")
    # Without the names: a thread may have waited only before it was given its own.
    ours, theirs = ([row[:5] for row in lock_rows(text)] for text in (
        sonde("lock", "contention", "-tx,", "-Y", "rwsem", "-i", data).stdout,
        perf_new("lock", "contention", "-tx,", "-Y", "rwsem", "-i", data).stderr))
    assert ours and ours == theirs
    callers = lock_rows(guest.sonde("lock", "contention", "-x,", "-i", "perf.data").stdout)
    assert any(kind == "rwsem:W" and re.match("vm_mmap_pgoff|__vm_munmap", caller) for *_, kind, caller in callers)


@pytest.mark.parametrize("target", [[], ["-C", "0,1"]])
def test_the_owner_of_a_lock_is_found_live(each_x86_guest, target):
    guest = each_x86_guest
    program = guest.build("kernel_locks.c", "-pthread")
    rows = lock_rows(guest.sonde("lock", "contention", "-ov", "-x,", "-Y", "rwsem", *target, "--", program, "4").stdout)
    assert any(owner == "mapper" and re.search("populate|munmap", stack) for *_, owner, stack in rows)


def test_the_oldest_kernel_says_what_it_lacks(guest_5_10):
    result = guest_5_10.sonde("lock", "contention", "-l", "--", guest_5_10.build("held_mutex.c", "-pthread"), "2")
    assert "cache.lock (futex)" in result.stdout and "came with Linux 5.19" in result.stderr
    assert "came with Linux 5.19" in guest_5_10.sonde.fails("lock", "contention", "-a", "true")
    assert "came with Linux 5.19" in guest_5_10.sonde.fails("lock", "record", "-a", "true")
