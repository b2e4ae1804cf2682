"""Synthetic recordings, one for each thing that a recording can have many of.

A shape is a function of a Builder and a count. Most add about as many samples as things.
"""
import random
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support import perfdata  # noqa: E402
from support.perfdata import CALLCHAIN, CPU, IDENTIFIER, IP, PERIOD, RAW, TID, TIME, USER, Event, padded  # noqa: E402
from support.source_frames import BLOCKED, RUNTIME, entry, uleb  # noqa: E402

PID = 5_000_000  # no process can have it
JIT_MAP = Path(f"/tmp/perf-{PID}.map")
CODE, KERNEL_CODE = 0x10000000, 0xffffffffc0000000
FIELDS = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN
SHAPES = {}


class Builder(perfdata.Recording):
    """Gives each record the next time, and ends a round after every 2,000."""

    def __init__(self):
        super().__init__(Event(sample_type=FIELDS))
        self.random = random.Random(1)
        self.ticks = self.samples = 0
        self.form, self.has_rounds = {}, True
        self.comm(PID, "app", exec=True)

    def now(self):
        self.ticks += 1
        if self.has_rounds and self.ticks % 2000 == 0:
            self.round()
        return 1000 * self.ticks

    def sideband(self, kind, body, pid, tid=None, time=0, *rest, **options):
        super().sideband(kind, body, pid, tid, self.now(), *rest, **options)

    def hit(self, *stack, pid=PID, tid=None, cpu=0, event=0, tail=b"", ident=None):
        """A sample with these addresses, innermost first, and then the bytes of any later fields."""
        kernel = stack[0] >> 63
        body = self.pack(f"QQiiQIIQQ{len(stack) + 1}Q", ident or self.id_of(event), stack[0], pid, tid or pid,
                         self.now(), cpu, 0, 1000, len(stack) + 1, perfdata.KERNEL if kernel else USER, *stack)
        self.record(9, body + tail, perfdata.MISC_KERNEL if kernel else perfdata.MISC_USER)
        self.samples += 1

    def raw(self, data):
        data += bytes((4 - len(data)) % 8)
        return self.pack("I", len(data)) + data

    def program(self, pid=PID):
        self.mmap(pid, CODE, 1 << 20, "/absent/app")

    def jit(self, functions):
        """`functions` are (offset, size)."""
        self.mmap(PID, CODE, 1 << 30, "//anon")
        JIT_MAP.write_text("".join(f"{CODE + at:x} {size:x} f{n}\n" for n, (at, size) in enumerate(functions)))


def shape(what, count=20_000):
    def register(function):
        SHAPES[function.__name__.replace("_", "-")] = (what, count, function)
        return function
    return register


def write(name, count, path):
    """Returns the number of samples. It may write JIT_MAP, and other files into the current folder."""
    builder = Builder()
    SHAPES[name][2](builder, count)
    builder.write(path, **builder.form)
    return builder.samples


@shape("samples", 100_000)
def samples(b, count):
    b.jit((64 * n, 64) for n in range(20))
    for n in range(count):
        b.hit(*(CODE + 64 * ((n + depth) % 20) + 8 for depth in range(8)))


@shape("distinct stacks", 5_000)
def stacks(b, count):
    b.jit((64 * n, 64) for n in range(2000))
    for _ in range(count):
        b.hit(*(CODE + 64 * b.random.randrange(2000) + 8 for _ in range(12)))


@shape("frames in each of 200 stacks", 400)
def depth(b, count):
    b.jit((64 * n, 64) for n in range(50))
    for _ in range(200):
        b.hit(*(CODE + 64 * (n % 50) + 8 for n in range(b.random.randrange(50), count)))


@shape("addresses without a name")
def addresses(b, count):
    b.program()
    for n in range(count):
        b.hit(CODE + 4 * n)


@shape("symbols in a library", 10_000)
def symbols(b, count):
    source = "".join(f".globl f{n}\n.type f{n},%function\nf{n}: .zero 16\n.size f{n},16\n" for n in range(count))
    library = Path(f"symbols-{count}.so").resolve()
    subprocess.run(["gcc", "-shared", "-nostdlib", "-xassembler", "-", "-o", library],
                   input=source.encode(), check=True)
    listing = subprocess.check_output(["nm", library], text=True)
    first = next(line for line in listing.splitlines() if line.endswith(" f0"))
    b.mmap(PID, CODE, 1 << 28, library)
    for n in range(count):
        b.hit(CODE + int(first.split()[0], 16) + 16 * n)


@shape("threads")
def threads(b, count):
    b.program()
    for n in range(count):
        b.fork(PID, PID, tid=10 + n)
        b.hit(CODE, tid=10 + n)


@shape("processes", 10_000)
def processes(b, count, pid_of=lambda n: 10 + n):
    for n in range(count):
        pid = pid_of(n)
        b.fork(pid, PID)
        b.comm(pid, f"child{n % 1000}", exec=True)
        b.program(pid)
        b.hit(CODE, pid=pid)
        b.exit(pid, PID)


@shape("processes with one pid", 10_000)
def pid_reuses(b, count):
    processes(b, count, lambda n: 10)


@shape("generations of processes", 10_000)
def generations(b, count):
    for n in range(count):
        b.fork(10 + n, 9 + n if n else PID)
        b.mmap(10 + n, CODE + 8192 * (n % 100), 4096, f"/absent/lib{n % 7}.so")
        b.hit(CODE, pid=10 + n)


@shape("renames of a thread")
def renames(b, count):
    b.program()
    for n in range(count):
        b.comm(PID, f"name{n % 100}")
        b.hit(CODE)


@shape("distinct names of a thread", 10_000)
def names(b, count):
    b.program()
    for n in range(count):
        b.comm(PID, f"name{n}")
        b.hit(CODE)


@shape("mappings, from the top down")
def mappings(b, count):
    for n in range(count):
        b.mmap(PID, (127 << 40) - 8192 * n, 4096, f"/absent/lib{n % 100}.so")
        b.hit((127 << 40) - 8192 * n)


@shape("mappings of one address")
def remappings(b, count):
    for n in range(count):
        b.mmap(PID, CODE, 4096, f"/absent/lib{n % 2}.so")
        b.hit(CODE)


@shape("mappings, each over all before it")
def coverings(b, count):
    for n in range(count):
        b.mmap(PID, CODE, 4096 * (n + 1), f"/absent/lib{n % 2}.so")
        b.hit(CODE + 4096 * b.random.randrange(n + 1))


@shape("forks of a process with a tenth as many mappings", 2_000)
def forks(b, count):
    for n in range(count // 10):
        b.mmap(PID, CODE + 8192 * n, 4096, f"/absent/lib{n}.so")
    for n in range(count):
        b.fork(10 + n, PID)
        b.mmap(10 + n, CODE - 8192, 4096, "/absent/new.so")
        b.hit(CODE, pid=10 + n)


@shape("binaries", 3_000)
def binaries(b, count):
    for n in range(count):
        b.mmap(PID, CODE + 8192 * n, 4096, f"/absent/lib{n}.so")
        b.hit(CODE + 8192 * n)


@shape("build-ids", 3_000)
def build_ids(b, count):
    binaries(b, count)
    b.build_ids = [(f"/absent/lib{n}.so", b.random.randbytes(20)) for n in range(count)]


@shape("BPF programs", 5_000)
def bpf_programs(b, count):
    for n in range(count):
        address = KERNEL_CODE + 256 * (n % 1000)
        b.sideband(17, b.pack("QIHH", address, 256, 1, 0) + padded(f"bpf_prog_{n:016x}"), PID)
        b.hit(address)
        b.sideband(17, b.pack("QIHH", address, 256, 1, 1) + padded(f"bpf_prog_{n:016x}"), PID)


@shape("lines in a JIT map")
def jit_lines(b, count):
    b.jit((64 * n, 64) for n in range(count))
    for n in range(count):
        b.hit(CODE + 64 * n)


@shape("JIT lines for the same 64 KB")
def jit_overlaps(b, count):
    b.jit((64 * b.random.randrange(1024), b.random.randrange(64, 2048)) for _ in range(count))
    for _ in range(count):
        b.hit(CODE + b.random.randrange(65536))


@shape("JIT lines, each inside the one before")
def jit_nesting(b, count):
    b.jit((8 * n, 16 * (count - n)) for n in range(count))
    for n in range(count):
        b.hit(CODE + 16 * n)


@shape("functions of a runtime", 10_000)
def runtime_functions(b, count):
    b.program()
    for n in range(count):
        address = 0x6000000000000000 + ((n + 1) << 18)
        body = b"SONDEFUN" + entry(1, address, 1, RUNTIME, f"function{n}", f"/absent/module{n // 20}.py")
        b.record(65, body.ljust(max(72, len(body) + -len(body) % 8), b"\0"))
        b.sample(PID, CODE, time=b.now(), period=1000, callchain=[USER, address + 2, CODE])
        b.samples += 1


@shape("waits, on a tenth as many futexes", 10_000)
def waits(b, count):
    b.events[0].sample_type |= RAW
    b.program()
    for n in range(count):
        futex, by_thread, last_part = 1, 1, 8
        numbers = futex, by_thread, last_part, 1000 * b.ticks, (127 << 40) + 64 * (n // 10)
        waker = b"".join(map(uleb, (PID, PID + (n + 1) % 100, 1000 * b.ticks))) + b"app\0"
        cause = (b"SNC1" + b.pack("IIQQ", 2, 0, USER, CODE + 16 * (n % 300)) + b"".join(map(uleb, numbers)) + b"\0"
                 + waker + bytes(4))
        b.hit(BLOCKED, CODE + 16 * (n % 500), CODE + 1, tid=PID + n % 100, tail=b.raw(cause))


@shape("events", 300)
def events(b, count):
    b.events = [Event(f"event{n}", 4, n, FIELDS) for n in range(count)]
    b.program()
    for n in range(10 * count):
        b.hit(CODE + 16 * (n // count), event=n % count)


@shape("tracepoint formats", 300)
def tracepoints(b, count):
    b.events = [Event(f"system{n}:point{n}", perfdata.TRACEPOINT, n + 1, FIELDS | RAW, fields=[("int count", 8, 4, 1)],
                      print_format='"count=%d", REC->count') for n in range(count)]
    b.program()
    for n in range(10 * count):
        b.hit(CODE, event=n % count, tail=b.raw(b.pack("HxxiI", n % count + 1, PID, n)))


@shape("ids of two events")
def ids(b, count):
    b.events.append(Event("task-clock", config=1, sample_type=FIELDS))
    b.more_ids = {0: range(2000, 2000 + count)}
    b.program()
    for n in range(count):
        b.hit(CODE, ident=2000 + n)


@shape("CPUs", 400)
def cpus(b, count):
    b.features[7] = b.pack("II", count, count)
    b.program()
    for n in range(50 * count):
        b.hit(CODE, cpu=n % count, tid=PID + n % count)


@shape("cgroups", 10_000)
def cgroups(b, count):
    b.events[0].sample_type |= perfdata.CGROUP
    b.program()
    for n in range(count):
        b.sideband(19, b.pack("Q", n + 2) + padded(f"/slice/unit{n}"), PID)
        b.hit(CODE, tail=b.pack("Q", n + 2))


def between_samples(b, count, add):
    b.program()
    for n in range(count):
        add(n)
        b.hit(CODE + 16 * (n % 100))


@shape("rounds")
def rounds(b, count):
    between_samples(b, count, lambda n: b.round())


@shape("samples and renames without a round", 50_000)
def no_rounds(b, count):
    b.has_rounds, b.records = False, b.records[:1]
    renames(b, count)


@shape("losses")
def losses(b, count):
    between_samples(b, count, lambda n: b.lost(1, PID))


@shape("context switches")
def switches(b, count):
    between_samples(b, count, lambda n: b.switch(PID, out=n % 2))


@shape("records of perf's own among the samples")
def own_records(b, count):
    between_samples(b, count, lambda n: b.record(82))


@shape("deferred call chains")
def deferred_chains(b, count):
    b.events[0].flags |= 3 << 38
    b.program()
    for n in range(count):
        b.hit(KERNEL_CODE, perfdata.USER_DEFERRED, n + 1)
        b.deferred_callchain(PID, n + 1, [CODE + 16 * (n % 100), CODE + 4096])


@shape("compressed records")
def compressed(b, count):
    between_samples(b, count, lambda n: None)
    data = perfdata.zstd_stored(b"".join(b.records))
    b.records = [b.encode(81, data[at:at + 72]) for at in range(0, len(data), 72)]
    b.features[27] = b.pack("5I", 0, 1, 1, 1, 528384)


@shape("features in a pipe")
def features(b, count):
    b.form = {"pipe": True}
    b.records = [b.encode(80, b.pack("Q", 3) + b.string(f"host{n}")) for n in range(count)] + b.records
    between_samples(b, count, lambda n: None)


@shape("words in the command line")
def arguments(b, count):
    b.features[11] = b.pack("I", count) + b"".join(b.string(f"word{n}") for n in range(count))
    between_samples(b, count, lambda n: None)
