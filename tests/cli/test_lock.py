"""`lock contention` on made-up recordings, whose waits are known. The kernel's own are in tests/guest."""
import random
import struct
from pathlib import Path

import pytest

from support.perfdata import CALLCHAIN, KERNEL, Recording
from support.scheduler import FIELDS, assert_same_lines, lock_rows, tracepoint

TEXT = 0xffffffff81000000
FUNCTIONS = ["__mutex_lock.constprop.0", "mutex_lock", "queued_spin_lock_slowpath", "_raw_spin_lock", "try_to_wake_up",
             "mutex_unlock", "open_file", "close_file", "timer_tick", "do_syscall_64"]
TABLE_LOCK, HEAP_LOCK = TEXT + 0x20000, 0xffff888000001000
SPIN, READ, WRITE, MUTEX = 1, 2, 4, 32


class Locks:
    def __init__(self):
        stacks = {"sample_type": FIELDS | CALLCHAIN}
        events, self.layouts = zip(
            tracepoint("lock:contention_begin", 1, "void * lock_addr", "unsigned int flags", **stacks),
            tracepoint("lock:contention_end", 2, "void * lock_addr", "int ret", **stacks),
            tracepoint("sched:sched_waking", 3, "char comm[16]", "pid_t pid", **stacks))
        self.recording = Recording(*events)
        self.recording.mmap(-1, TEXT, 0x30000, "[kernel.kallsyms]_text", offset=TEXT)
        for tid in range(100, 108):
            self.recording.comm(100, f"thread{tid}", tid)
        Path("kallsyms").write_text(
            f"{TEXT:x} T _text\n" + "".join(f"{self.address(name) - 16:x} T {name}\n" for name in FUNCTIONS)
            + f"{TEXT + 0x10000:x} T _etext\n{TABLE_LOCK:x} D table_lock\n{TABLE_LOCK + 64:x} D _edata\n")

    @staticmethod
    def address(name):
        return TEXT + 0x100 * (1 + FUNCTIONS.index(name)) + 16

    def hit(self, event, tid, time, values, stack=(), cpu=0, flags=0):
        raw = struct.pack("<" + self.layouts[event], event + 1, flags, 0, tid, *values)
        self.recording.sample(100 if tid else 0, TEXT, tid, time, cpu=cpu, event=event, raw=raw,
                              callchain=[KERNEL, *map(self.address, stack)])

    def begin(self, tid, time, lock, flags, caller="open_file", cpu=0):
        taking = FUNCTIONS[:2] if flags & MUTEX else FUNCTIONS[2:4]
        self.hit(0, tid, time, (lock, flags), [*taking, caller, "do_syscall_64"], cpu)

    def end(self, tid, time, lock, cpu=0):
        self.hit(1, tid, time, (lock, 0), cpu=cpu)

    def wake(self, by, time, tid, flags=0):
        self.hit(2, by, time, (b"", tid), ["try_to_wake_up", "mutex_unlock", "close_file"], flags=flags)

    def rows(self, sonde, *options):
        self.recording.write("perf.data")
        return lock_rows(sonde("lock", "contention", "--kallsyms", "kallsyms", "-x,", *options).stdout)


@pytest.fixture
def locks():
    """Thread 101 waits 9000 ns for a mutex that 102 releases, and an interrupt spins for 50 ns meanwhile."""
    made = Locks()
    made.begin(101, 1000, HEAP_LOCK, MUTEX | SPIN)
    made.begin(101, 1100, TABLE_LOCK, SPIN, "timer_tick")
    made.end(101, 1150, TABLE_LOCK)
    made.begin(101, 2000, HEAP_LOCK, MUTEX)
    made.wake(102, 9000, 101)
    made.wake(103, 9500, 101, flags=0x08)
    made.end(101, 10000, HEAP_LOCK)
    return made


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
    locks.recording.write("perf.data")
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
