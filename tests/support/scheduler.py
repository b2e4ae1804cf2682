"""A simulated scheduler that writes what `perf sched record` would, and keeps its own account of each thread.

    machine = busy_machine(events=5000, seed=1)
    machine.write("perf.data")
    machine.threads[0].delays
"""
import random
import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

from support.perfdata import (CALLCHAIN, CPU, IDENTIFIER, IP, KERNEL, MISC_KERNEL, PERIOD, RAW, TID, TIME, TRACEPOINT,
                              Event, Recording)

FIELDS = IP | TID | TIME | CPU | PERIOD | RAW | IDENTIFIER
STATES = {"R": 0, "R+": 0x100, **{letter: 1 << bit for bit, letter in enumerate("SDTtXZPI")}}
STATE_FLAGS = ", ".join(f'{{ {bit:#010x}, "{letter}" }}' for letter, bit in STATES.items() if bit & 0xff)
SWITCH, RUNTIME, WAKING, WAKEUP_NEW, MIGRATE, FORK = range(6)


def tracepoint(name, number, *declarations, print_format='""', sample_type=FIELDS):
    """An event with these fields, laid out as C would, and the layout of a whole sample of it."""
    fields, offset, layout = [], 8, ""
    for text in declarations:
        code = "16s" if "[16]" in text else "q" if text.startswith(("long", "u64", "void")) else "i"
        size = struct.calcsize(code)
        padding = -offset % min(size, 8) if code != "16s" else 0
        fields.append((text, offset + padding, size, int(not text.startswith(("char", "u", "void")))))
        offset += padding + size
        layout += f"{padding}x{code}".replace("q", "Q" if text.startswith("void") else "q")
    event = Event(name, TRACEPOINT, number, sample_type, fields=fields, print_format=print_format)
    return event, f"HBBi{layout}{(4 - offset) % 8}x"


def scheduler_events():
    task = "char comm[16]", "pid_t pid"
    return [
        tracepoint("sched:sched_switch", 300, "char prev_comm[16]", "pid_t prev_pid", "int prev_prio",
                   "long prev_state", "char next_comm[16]", "pid_t next_pid", "int next_prio",
                   print_format=f'"prev_state=%s", (REC->prev_state & 0xff) ? '
                                f'__print_flags(REC->prev_state & 0xff, "|", {STATE_FLAGS}) : "R"'),
        tracepoint("sched:sched_stat_runtime", 301, *task, "u64 runtime"),
        tracepoint("sched:sched_waking", 302, *task, "int prio", "int target_cpu"),
        tracepoint("sched:sched_wakeup_new", 303, *task, "int prio", "int target_cpu"),
        tracepoint("sched:sched_migrate_task", 304, *task, "int prio", "int orig_cpu", "int dest_cpu"),
        tracepoint("sched:sched_process_fork", 305, "char parent_comm[16]", "pid_t parent_pid",
                   "char child_comm[16]", "pid_t child_pid"),
    ]


@dataclass(eq=False)
class Thread:
    pid: int
    tid: int
    name: str
    priority: int = 120
    cpu: int = 0
    since: int = 0  # when it became ready, or began to run
    runs: list = field(default_factory=list)
    delays: list = field(default_factory=list)
    migrations: int = 0

    def __post_init__(self):
        self.comm = self.name.encode()


class Machine:
    """Each method writes the events of one step, at `now`. `hidden` is added to the kernel's own thread ids, as
    they differ from those of the records inside a pid namespace."""

    def __init__(self, cpus, hidden=0):
        events, layouts = zip(*scheduler_events())
        self.recording = Recording(*events)
        self.recording.features[7] = self.recording.pack("II", cpus, cpus)
        self.layouts = [struct.Struct("<IHHQQiiQIIQI" + layout) for layout in layouts]
        self.idle = [Thread(0, 0, f"swapper/{cpu}", cpu=cpu) for cpu in range(cpus)]
        self.current = list(self.idle)
        self.rings = [[] for _ in range(cpus)]
        self.threads = []
        self.now, self.events, self.hidden = 1_000_000_000_000, 0, hidden

    def id(self, thread):
        return thread.tid and thread.tid + self.hidden

    def emit(self, event, cpu, *values):
        layout, thread = self.layouts[event], self.current[cpu]
        self.now += 7
        self.events += 1
        self.rings[cpu].append(layout.pack(
            9, MISC_KERNEL, layout.size, Recording.id_of(event), 0xffffffff81000000, thread.pid, thread.tid, self.now,
            cpu, 0, 1, layout.size - 60, 300 + event, 0, 0, self.id(thread), *values))

    def add(self, pid, tid, name, priority=120):
        """A thread that slept when the recording began."""
        self.recording.fork(pid, 1 if pid == tid else pid, tid)
        self.recording.comm(pid, name, tid)
        self.threads.append(Thread(pid, tid, name, priority))
        return self.threads[-1]

    def fork(self, cpu, tid):
        parent = self.current[cpu]
        self.now += 7
        body = self.recording.pack("iiiiQ", tid, parent.pid, tid, parent.tid, self.now)
        self.recording.sideband(7, body, parent.pid, parent.tid, self.now, cpu)
        child = Thread(tid, tid, parent.name, cpu=cpu)
        self.threads.append(child)
        self.emit(FORK, cpu, parent.comm, self.id(parent), child.comm, self.id(child))
        self.wake(cpu, child, WAKEUP_NEW)
        return child

    def wake(self, cpu, thread, event=WAKING):
        self.emit(event, cpu, thread.comm, self.id(thread), thread.priority, thread.cpu)
        thread.since = self.now

    def migrate(self, cpu, thread, to):
        self.emit(MIGRATE, cpu, thread.comm, self.id(thread), thread.priority, thread.cpu, to)
        thread.cpu = to
        thread.migrations += 1

    def switch(self, cpu, state, following=None):
        leaving, following = self.current[cpu], following or self.idle[cpu]
        if leaving.tid:
            self.emit(RUNTIME, cpu, leaving.comm, self.id(leaving), self.now + 14 - leaving.since)
        if state in "XZ":
            self.recording.exit(leaving.pid, tid=leaving.tid, time=self.now + 1)
        self.emit(SWITCH, cpu, leaving.comm, self.id(leaving), leaving.priority, STATES[state], following.comm,
                  self.id(following), following.priority)
        leaving.runs.append(self.now - leaving.since)
        following.delays.append(self.now - following.since)
        leaving.since = following.since = self.now
        self.current[cpu] = following

    def end_round(self):
        """perf writes what each CPU's ring holds, one after the other."""
        for ring in self.rings:
            self.recording.records.append(b"".join(ring))
            ring.clear()
        self.recording.round()

    def write(self, path, **options):
        self.end_round()
        return self.recording.write(path, **options)


def busy_machine(events, seed, cpus=4, threads=24, exits=False, hidden=0):
    """Threads that wake, preempt and move one another at random. With `exits` they also fork and end."""
    chance = random.Random(seed).random
    machine = Machine(cpus, hidden)
    names = "server", "worker", "db writer", "a-rather-long-n"
    asleep = [machine.add(100 + i - i % 3, 100 + i, f"{names[i % 4]}{i % 7}"[:15], 120 if i % 5 else 100 + i % 40)
              for i in range(threads)]
    queues = [[] for _ in range(cpus)]
    free_tids, round_size = list(range(5000, 5008)), min(events // 10, 4000 * cpus)
    next_round = round_size
    while machine.events < events:
        machine.now += int(chance() ** 3 * 400_000)
        cpu, step = int(chance() * cpus), chance()
        running, queue = machine.current[cpu], queues[cpu]
        if step < 0.36 and asleep:
            thread = asleep.pop(int(chance() * len(asleep)))
            machine.wake(cpu, thread)
            if step < 0.08 and thread.cpu != cpu:
                machine.now += 2000
                machine.migrate(cpu, thread, cpu)
            queues[thread.cpu].append(thread)
        elif step < 0.38 and exits and running.tid and free_tids:
            queue.append(machine.fork(cpu, free_tids.pop(0)))
        elif queue and (step > 0.8 or not running.tid):
            machine.switch(cpu, "R+" if running.tid and step > 0.9 else "R", queue.pop(0))
            queue += [running] * bool(running.tid)
        elif running.tid:
            ends = running.tid >= 5000 and step < 0.5
            machine.switch(cpu, "Z" if ends else "SSDI"[int(chance() * 4)], queue.pop(0) if queue else None)
            free_tids.append(running.tid) if ends else asleep.append(running)
        if machine.events >= next_round:
            next_round += round_size
            machine.end_round()
    return machine


def table_lines(text):
    """The lines that hold something, without the padding at their ends."""
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def assert_same_lines(ours, theirs, ordered=True):
    ours, theirs = table_lines(ours), table_lines(theirs)
    if not ordered:
        ours, theirs = sorted(ours), sorted(theirs)
    assert any(re.search(r"\d\d", line) for line in theirs), "perf printed no figures"
    for mine, other in zip(ours, theirs):
        assert mine == other, f"the lines differ:\nsonde: {mine}\nperf:  {other}"
    assert len(ours) == len(theirs)


def latency_rows(text):
    """{task: (run time, count, mean delay, longest delay)}, in milliseconds."""
    rows = re.findall(r"^  (.*?) *\| *([\d.]+) ms \| *(\d+) \| avg: *([\d.]+) ms \| max: *([\d.]+) ms", text, re.M)
    return {task: (float(run), int(count), float(mean), float(longest)) for task, run, count, mean, longest in rows}


def assert_agrees_with_the_kernel(latency, told):
    """`told` is what taking_turns.c printed. A thread reads its figures a little before it ends."""
    rows = latency_rows(latency)
    threads = re.findall(r"^(ping|pong|spinner) (\d+) (\d+) (\d+) (\d+)$", told, re.M)
    assert len(threads) == 3
    for name, tid, run_ns, _, turns in threads:
        run, count, _, _ = rows[f"{name}:{tid}"]
        assert run >= 0.5 * int(run_ns) / 1e6
        # A wake-up that comes while its thread is still leaving the CPU is not counted, as in perf.
        assert 0.6 * int(turns) <= count <= int(turns) + 10


def lock_rows(text):
    """The rows that `lock contention -x ,` printed, as lists of fields."""
    return [[int(field) if field.isdigit() else field for field in line.split(", ")]
            for line in text.splitlines() if re.match(r"\d+, ", line)]


TEXT = 0xffffffff81000000
FUNCTIONS = ["__mutex_lock.constprop.0", "mutex_lock", "queued_spin_lock_slowpath", "_raw_spin_lock", "try_to_wake_up",
             "mutex_unlock", "open_file", "close_file", "timer_tick", "do_syscall_64", "vm_mmap_pgoff",
             "raw_spin_rq_lock_nested"]
TABLE_LOCK, HEAP_LOCK = TEXT + 0x20000, 0xffff888000001000
SPIN, READ, WRITE, MUTEX = 1, 2, 4, 32


class Locks:
    """What `perf lock record` would write of a made-up kernel."""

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
        self.kallsyms = (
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
        Path("kallsyms").write_text(self.kallsyms)
        return lock_rows(sonde("lock", "contention", "--kallsyms", "kallsyms", "-x,", *options).stdout)


def nested_waits():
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
