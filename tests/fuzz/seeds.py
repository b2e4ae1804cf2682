"""seeds.py TARGET FOLDER writes the valid inputs that a fuzzer starts from."""
import os
import random
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import perfdata as pd, scheduler, stored_counts, waits  # noqa: E402


def perfdata():
    for order in "<>":
        rec = pd.varied_recording(order)
        yield from (rec.as_file(), rec.as_pipe(), rec.as_file(compressed=1), rec.as_pipe(compressed=2))
        yield stored_counts.machine_counts(order=order).as_file()
    layout, number = pd.TID | pd.TIME | pd.CPU | pd.RAW | pd.IDENTIFIER, ("long id", 8, 8, 1)
    rec = pd.Recording(*(pd.Event(f"raw_syscalls:sys_{end}", pd.TRACEPOINT, index, layout, fields=[number])
                         for index, end in enumerate(("enter", "exit"))), arch=os.uname().machine)
    rec.features[242] = b"\nread:const char * path;int fd;"
    for time in range(2, 12):
        rec.sample(7, 0, time=time, event=time % 2, raw=rec.pack("4xi56x", 7))
        rec.sideband(12, rec.pack("ii8sQIHH8s", 7, 7, b"SONDEstr", time, 7, 0, 0, b"text"), 7, time=time)
    rec.lost(2, time=9)
    yield rec.as_file()
    for seed in range(4):
        machine = scheduler.busy_machine(30, seed, cpus=2, threads=3, exits=True, hidden=seed % 2)
        machine.end_round()
        yield machine.recording.as_file()
    yield waits.made_up_recording(random.Random(0)).as_file()
    yield scheduler.nested_waits().recording.as_file()
    rec = pd.Recording()
    rec.comm(7, "make", time=1, exec=True)
    for pid in (8, 9, 10):
        time = pid * 10**8
        rec.fork(pid, 7, time=time)
        rec.comm(pid, "cc", time=time + 1, exec=True)
        rec.sideband(12, rec.pack("ii8sQQII16s", pid, pid, b"SONDEarg", time + 1, time + 2, 16, 0, b"cc\0-c\0abc.c"),
                     pid, time=time + 2)
        rec.sample(pid, 0x1000, time=time + 3)
        rec.exit(pid, 7, time=time + 10**7)
    rec.exit(7, time=11 * 10**8)
    yield rec.as_file()


def elf():
    source = """
        int outside(int);
        static inline int inner(int x) { return x > 3 ? outside(x) : x * x; }
        static inline int outer(int x) { return inner(x) + inner(x + 1); }
        int f(int x) __asm__("_ZN1a1fIiEEvT_");
        int f(int x) { return outer(x); }
        __attribute__((section(".gopclntab"))) const unsigned go[] = {
            0xfffffff1, 0x08010000, 1, 0, 1, 0, 1, 0, 72, 0, 76, 0, 72, 0, 80, 0, 84, 0, 'g', 0, 0x7f0400,
            0, 12, 4096, 0, 0, 0, 0, 0, 1, 1, 0, 0};
    """
    for compiler in ("gcc -gdwarf-4", "gcc -gdwarf-5 -gz", "clang -gdwarf-5 -ffunction-sections", "gcc -g -c",
                     "clang -g --target=aarch64-linux-gnu -fuse-ld=lld", "gcc -s"):
        with tempfile.NamedTemporaryFile() as made:
            subprocess.run([*compiler.split(), "-O2", "-fPIC", "-shared", "-nostdlib", "-xc", "-", "-o", made.name,
                            "-Wl,-z,noseparate-code,-z,norelro"], input=source, text=True, check=True)
            yield Path(made.name).read_bytes()


def event():
    yield from ("cycles:upp,instructions", "{cpu-clock,faults/period=3,name='a.b=c'/}:S", "r1a8:k", "mem:0x10/8:rw",
                "software/config=1,call-graph=dwarf,stack-size=512/u", "L1-dcache-load-misses", "sched:sched_*",
                'perf.sw.cpu_clock.hz(99).process("/bin/x")', 'perf.type(1).config(2).counter("c")', "perf.hw.**")


def probe():
    yield from ("group:name=f@a.c:12 x=a->b.c[2]:u32 $vars", "f%return $retval:string", "a.c;x=*y %ax @g+4:b3@2/32",
                "%sdt_app:mark", "ns::C::m(int)+0x10 s:ustring p@user", "f@a.c:3-9", "a.c:3+4", "!(a* | b?) & [c-e]")


def filters():
    yield from ('(fd == 1 || fd >= 0x2) && !(comm ~ "ba*") && flags & 0x40 && duration > 5ms', "trace:+ip,-cpu",
                "comm,tid,ip,sym", "1.5,2.25 3,", "10%/2,0%-10%")


def config():
    yield '# a\r\n[report]\r\n  children = no ; b\r\n[man "x\\"y"] cmd = "a #\\t" b \\\n c\n[ top ]\nchildren'
    yield "[report]\nsort_order = a\\\n"


def formula():
    yield from (r"100 * cpu@A.B\,cmask\=1@k / (C / 2 if #SMT_on else C:u) - min(1e3, d_ratio(a\-b, .5))",
                "a > 0.1 & (b < 2 | has_event(c) ^ 1) if strcmp_cpuid_str(0x41) else max(-a, source_count(d))")


def tracepoint():
    fields = [("long a", 0, 8, 1), ("u32 b[2]", 8, 8, 0), ("__data_loc char[] s", 16, 4, 0), ("u8 a__sbits", 20, 1, 0)]
    head = "name: a\nID: 1\nformat:\n\n"
    head += "".join("\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n" % f for f in fields)
    hit = struct.pack("<qIIIB3x", -5, 1, 2, 4 << 16 | 24, 7) + b"abc\0"
    for text in ('"%ld %#06x %s", (u8)REC->a / -3 << 2, ((u16 *)REC->b)[1] % 1.5, REC->a < 1U ? __get_str(s) : "no"',
                 '"%s %s", __print_flags(REC->a, "|", {1, "A"}, {~X, "B"}), __print_symbolic(!REC->a, {\'a\', "C"})',
                 '"%s %s %*ph %pI4", __print_array(REC->b, 2, sizeof(int)), __get_cpumask(s), 3, &REC->b, REC->b',
                 '"%s %.*s", __print_hex(REC->b, __get_dynamic_array_len(s)), 2, __print_dynamic_array(s, 1)'):
        yield f"{head}\nprint fmt: {text}\n\0".encode() + hit


def jit():
    def record(kind, time, body):
        return struct.pack("<IIQ", kind, 16 + len(body), time) + body

    def load(time, address):
        return record(0, time, struct.pack("<IIQQQQ", 1, 1, address, address, 4, time) + b"name\0code")

    yield "1000 10 first\n0x1008 20 JS:*second /a.js:3:4\r\n"
    yield (struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 1, 0)
           + record(2, 1, struct.pack("<QQQii", 0x1000, 1, 0x1000, 7, 0) + b"a.js\0") + load(2, 0x1000)
           + load(3, 0x1002) + record(1, 4, struct.pack("<IIQQQQQ", 1, 1, 0x2000, 0x1000, 0x2000, 4, 2)))
    entry = bytes([2, 0, 0, 7, 0, 2, 16, 4, 0, 0]) + b"f\0" + bytes([8, 4, 0, 0]) + b"g\0" + bytes([5, 1, 20, 9])
    yield b"SONDENAM\1" + bytes([len(entry)]) + entry
    function, note = b"\x80" * 8 + b"\x60\7Python\0f\0/a/__init__.py\0", b"Python\0why\0how\0"
    yield b"SONDEFUN\1" + bytes([len(function)]) + function + b"\2" + bytes([len(note)]) + note


def demangle():
    yield from ("_Z3addITkSt8integrallET_S1_", "_ZN4shop6Ledger5totalEJiv", "_RNvNtCs1234_7mycrate4shop5total",
                "_D4shop6Ledger5totalMxFNaAiZm", "camlShop__$2b$21_12", "shop__ledger__Oadd__2", "shop__tSO")


def code():
    generator = random.Random(1)
    for choice in range(16):
        yield bytes([choice]) + generator.randbytes(64)
    yield bytes.fromhex("00 9090 55 4889e5 4883ec20 7402 ffd0 c9 c3")
    yield bytes.fromhex("01 1f2003d5 fd7bbea9 fd030091 fd7bc2a8 c0035fd6")


def hotspot():
    yield bytes.fromhex("11 0001 00000105 0000 00010207 0b0a ff0405 00")
    yield bytes.fromhex("19 0000 55 4883ec30 4883e4f0 e800000000 4883c430 5d 415d 41ffe5 c3")
    yield b"\x19\0\0a/b/C\xed\xa0\xbd\xed\xb8\x80$$Lambda+0x0000000800c01000"


def python():
    yield b"\x09@a\nclass A:\n  async def b(c=(\n1)):\n    \'\'\'\ndef no\'\'\' # (\n    return \\\n 1\n"
    generator = random.Random(1)
    for minor in range(9, 16):
        words = [generator.choice([0, 8, 8, 16, 40, 64, 64, 228]) for _ in range(128)]
        yield bytes([minor]) + b"xdebugpy" + b"".join(word.to_bytes(8, "little") for word in words)
        items = [(0, 0, minor), (1 | 1 << 16, 0, 8), (0, 0, 0), (2, 64, 0), (3, 0, 4), (4, 8, 0), (5, 8, 0), (8, 0, 0)]
        yield bytes([minor]) + b"".join(word.to_bytes(8, "little") for item in items for word in item)


def stap_check():
    yield from (path.read_bytes() for path in sorted(Path(__file__).parents[1].glob("data/stap/*.stp")))
    yield """global g function f(p) { if (p->a) next; return p->b[1] } function f(p) { return peek(p + 8) }
        probe a = hit { p = $p; u = $no }, { print(@probewrite(p)) }
        probe a { for (i = 0; i < 3 && p; i++) p = g++ ? p->c : &@cast(f(p), "t")->d; printf("%.2M %s", p, $q->r$) }
        probe hit.return if (g) { println(@entry(g + $x), @entry(text($y, "z")),
                                          @choose_defined($no, $$vars == "")) }"""


def stap_parse():
    yield from stap_check()
    yield "probe {a,b(-1)}.c*?, d! if ($1) += e { $2; x = @var(@1, @2)[@#]; @perf(\"p\") } private function f():2 {}"


def unwind():
    generator = random.Random(1)
    for _ in range(20):
        yield bytes(4) + generator.randbytes(1024)


if __name__ == "__main__":
    for index, seed in enumerate(globals()[sys.argv[1]]()):
        Path(sys.argv[2], f"seed-{index}").write_bytes(seed.encode() if isinstance(seed, str) else seed)
