"""`lock contention` on made-up recordings, whose waits are known. The kernel's own are in tests/guest."""
import random
import re
from pathlib import Path

import pytest

from support import wait_for
from support.perfdata import Recording
from support.scheduler import (HEAP_LOCK, MUTEX, READ, SPIN, TABLE_LOCK, WRITE, Locks, assert_same_lines, lock_rows,
                               nested_waits)


@pytest.fixture
def locks():
    return nested_waits()


MUTEX_WAIT, SPIN_WAIT = [1, 9000, 9000, 9000], [1, 50, 50, 50]


@pytest.mark.quick
def test_waits_are_totalled_by_caller_thread_lock_and_owner(sonde, locks):
    assert locks.rows(sonde) == [[*MUTEX_WAIT, "mutex", "open_file+0x10"], [*SPIN_WAIT, "spinlock", "timer_tick+0x10"]]
    assert locks.rows(sonde, "-t") == [[2, 9050, 9000, 4525, 101, "thread101"]]
    assert locks.rows(sonde, "-l") == [[*MUTEX_WAIT, f"{HEAP_LOCK:x}", "", "mutex"],
                                       [*SPIN_WAIT, f"{TABLE_LOCK:x}", "table_lock", "spinlock"]]
    assert locks.rows(sonde, "-o") == [[*MUTEX_WAIT, 102, "thread102"], [*SPIN_WAIT, "-1", "Unknown"]]
    assert locks.rows(sonde, "-ov")[0][-1].endswith("  close_file+0x10")
    assert locks.rows(sonde, "--stack-skip", "1")[0][-1] == "do_syscall_64+0x10"
    assert locks.rows(sonde, "-t", "-F", "wait_min,Contended") == [[50, 2, 101, "thread101"]]


@pytest.mark.parametrize("options, total", [
    ("-Y Spinlock,rwsem", 50), ("-Y mutex", 9000), ("-L table_lock", 50), (f"-L 0x{HEAP_LOCK:x},other", 9000),
    ("-S tick", 50), ("-S nothing -S open_", 9000), ("-E 1", 9000)])
def test_filters(sonde, locks, options, total):
    assert [row[1] for row in locks.rows(sonde, *options.split())] == [total]


def test_some_locks_in_the_heap_are_known_by_their_callers(sonde):
    locks = Locks()
    taken = [(0, READ, "open_file"), (0, WRITE, "vm_mmap_pgoff"), (8, SPIN, "raw_spin_rq_lock_nested"),
             (16, SPIN, "vm_mmap_pgoff")]
    for turn, (lock, flags, caller) in enumerate(taken, 1):
        locks.begin(101, 100 * turn, HEAP_LOCK + lock, flags, caller)
        locks.end(101, 100 * turn + 50 - turn, HEAP_LOCK + lock)
    assert [(row[0], row[-2]) for row in locks.rows(sonde, "-l")] == [(2, "mmap_lock"), (1, "rq_lock"), (1, "")]
    assert [row[1] for row in locks.rows(sonde, "-L", "rq_lock")] == [47]


def test_a_thread_keeps_its_row_when_it_is_renamed(sonde, locks):
    locks.recording.comm(100, "renamed", 101, time=15000)
    locks.begin(101, 20000, TABLE_LOCK, SPIN)
    locks.end(101, 20010, TABLE_LOCK)
    assert locks.rows(sonde, "-t") == [[3, 9060, 9000, 3020, 101, "renamed"]]


def test_idle_tasks_wait_apart(sonde):
    locks = Locks()
    locks.begin(0, 100, TABLE_LOCK, SPIN, cpu=0)
    locks.begin(0, 110, TABLE_LOCK, SPIN, cpu=1)
    locks.end(0, 120, TABLE_LOCK, cpu=0)
    locks.end(0, 150, TABLE_LOCK, cpu=1)
    assert locks.rows(sonde)[0][:3] == [2, 60, 40]


def test_nothing_is_timed_across_a_loss(sonde, locks):
    locks.begin(104, 20000, HEAP_LOCK, MUTEX)
    locks.recording.lost(2, time=900000)
    locks.end(104, 900001, HEAP_LOCK)
    assert [row[1] for row in locks.rows(sonde)] == [9000, 50]
    assert "2 events were lost, and 1 waits" in sonde("lock", "con").stderr


@pytest.mark.parametrize("options", ["-t", "-t -x,", "-t -k wait_max -F contended,wait_min", "-t -Y rwsem:W -q"])
def test_the_table_is_perfs(sonde, perf_new, options):
    locks, chance, time = Locks(), random.Random(1), 1000
    for _ in range(300):
        tid, flags = 100 + int(chance.random() ** 2 * 8), chance.choice([SPIN, READ, WRITE, MUTEX, SPIN | READ])
        locks.begin(tid, time, HEAP_LOCK + flags, flags)
        time += int(10 ** chance.uniform(1, tid - 97))
        locks.end(tid, time, HEAP_LOCK + flags)
    assert locks.rows(sonde)
    arguments = "lock", "contention", "-i", "perf.data", "--kallsyms", "kallsyms", *options.split()
    assert_same_lines(sonde(*arguments).stdout, perf_new(*arguments).stderr.split("=== output for debug")[0])


@pytest.mark.quick
def test_what_cannot_be_done_is_refused(sonde):
    Recording().write("perf.data")
    assert "sonde lock record" in sonde.fails("lock", "contention")
    assert "'lock report' is a command of perf" in sonde.fails("lock", "report")
    assert "-J is an option of perf" in sonde.fails("lock", "contention", "-J", "1ms@a")
    assert "not one of the types" in sonde.fails("lock", "contention", "-Y", "door")
    assert "cannot be combined" in sonde.fails("lock", "contention", "-l", "-t")
    assert "either a recording or" in sonde.fails("lock", "contention", "-i", "perf.data", "true")


@pytest.mark.needs("root", "tracefs")
def test_a_programs_own_locks_are_shown_with_their_names_and_holders(sonde, build):
    program = build("held_mutex.c", "-pthread")
    waited = int(sonde("lock", "record", "--", program, "5").stdout.split()[1])

    def rows(*options):
        return lock_rows(sonde("lock", "contention", "-x,", "-Y", "futex", "-L", "cache", *options).stdout)

    [[count, total, longest, _, kind, caller]] = rows()
    assert (count, kind) == (5, "futex") and re.fullmatch(r"look_up \(held_mutex.c:\d+\)", caller)
    assert 20e6 * 0.5 <= longest <= total <= waited
    assert [row[-1] for row in rows("-t")] == ["waiter"]
    assert [row[-2:] for row in rows("-l")] == [["cache.lock", "futex"]]
    assert [row[-1].split(" (")[0] for row in rows("-o")] == ["holder in flush_cache"]
    assert re.search(r"^look_up .*:main \(", rows("-v")[0][-1])
    assert rows("-S", "look_up") and not rows("-S", "flush_cache")
    everything = sonde("lock", "contention", "-Y", "futex").stdout
    assert "flush_cache" not in everything and "main" not in everything


@pytest.mark.needs("root", "tracefs")
def test_a_command_is_watched_and_leaves_no_file(sonde, build, tmp_path):
    (tmp_path / "scratch").mkdir()
    result = sonde("lock", "contention", "-l", "--", "sh", "-c", f"{build('held_mutex.c', '-pthread')} 2; exit 3",
                   status=3, env={"TMPDIR": str(tmp_path / "scratch")})
    assert re.search(r"^ +2 .* cache.lock \(futex\)$", result.stdout, re.M)
    assert not result.stderr
    assert not list((tmp_path / "scratch").iterdir()) and not Path("perf.data").exists()


@pytest.mark.needs("root", "tracefs")
def test_a_wait_that_never_ends_is_shown(sonde, run, build):
    stuck = run.start(build("held_mutex.c", "-pthread"), "0", "stuck")
    assert stuck.stdout.readline() == "stuck\n"
    wait_for(lambda: Path(f"/proc/{stuck.pid}/stat").read_text().split()[2] == "S")
    [row] = lock_rows(sonde("lock", "contention", "-lx,", "-Y", "futex", "-p", stuck.pid, "--", "sleep", "0.3").stdout)
    assert row[0] == 1 and row[1] >= 0.25e9 and row[-2] == "cache.lock"


@pytest.mark.needs("root", "tracefs")
def test_the_waits_of_children_that_already_run_are_shown_on_request(sonde, run, build):
    shell = run.start("sh", "-c", f"{build('held_mutex.c', '-pthread')} 0 stuck & wait")
    assert shell.stdout.readline() == "stuck\n"
    child = int(Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text())
    wait_for(lambda: Path(f"/proc/{child}/stat").read_text().split()[2] == "S")
    watch = "lock", "contention", "-lx,", "-Y", "futex", "-p", shell.pid
    assert "give --descendants" in sonde(*watch, "true").stderr
    assert [row[-2] for row in lock_rows(sonde(*watch, "--descendants", "sleep", "0.3").stdout)] == ["cache.lock"]


@pytest.mark.needs("root", "tracefs")
def test_the_thread_that_ends_the_process_is_no_owner(sonde, build):
    program = build("wait_causes.c", "-pthread")
    output = sonde("lock", "contention", "-ox,", "-Y", "futex", "--", program, "abandon").stdout
    assert [row[-1] for row in lock_rows(output)] == ["Unknown"]
