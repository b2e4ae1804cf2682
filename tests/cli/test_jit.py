"""Generated code, named from perf maps and jitdump files with no inject step."""
import itertools
import os
import platform
import resource
import shutil
import struct
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import PROGRAMS, wait_for
from support.names import forget, hottest, hottest_line, stacks, symbols
from support.perfdata import Recording
from support.recorder import Controlled
from support.report import totals

pytestmark = pytest.mark.needs("events")


def share(sonde, name):
    names = symbols(sonde)
    return names[f"[.] {name}"] / (names["[.] first"] + names["[.] second"])


def heaviest_stack(sonde, holding):
    return max((weight, stack) for stack, weight in stacks(sonde).items() if holding in stack[-1])[1]


def holds(recorder, name):
    def target(link):
        try:
            return os.readlink(link)
        except OSError:
            return ""
    return any(target(link).endswith(name) for link in Path(f"/proc/{recorder.pid}/fd").iterdir())


def children(process):
    listed = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
    return [SimpleNamespace(pid=pid) for pid in listed.split()]


def record_both(sonde, build, kind, *options, twice=None):
    """second() is generated only when the recorder has the file. It is deleted in the end."""
    recorder = sonde.start("record", *options, "--", "env", "PAUSE=1", *[f"TWICE={twice}"] * bool(twice),
                           build("tiny_jit.c"), kind)
    path = recorder.stdout.readline().strip()
    wait_for(lambda: holds(recorder, path))
    errors = recorder.communicate()[1]
    assert recorder.returncode == 0, errors
    os.unlink(path)


@pytest.mark.threads
@pytest.mark.parametrize("kind", ["map", "dump"])
def test_names_outlive_the_file_and_the_cache(sonde, build, home, kind):
    record_both(sonde, build, kind, "-g")
    before = symbols(sonde)
    assert 0.15 < share(sonde, "first") < 0.35
    if kind == "dump":
        assert hottest_line(sonde) == "toy.src:11"
        assert "dec" in sonde("annotate", "--stdio", "second").stdout
    assert heaviest_stack(sonde, "spin")[-4:-2] == ("main", "call_generated")
    forget(home)
    assert symbols(sonde) == before


@pytest.mark.parametrize("clock", [[], ["-k", "mono"]])
def test_jitdump_in_perfs_recording(sonde, perf, build, clock):
    perf("record", "-o", "perf.data", *clock, "--", build("tiny_jit.c"), "dump")
    assert 0.15 < share(sonde, "first") < 0.35


def test_what_perf_inject_makes_of_a_jitdump(sonde, perf, build):
    perf("record", "-o", "raw.data", "-k", "mono", "--", build("tiny_jit.c"), "dump")
    perf("inject", "--jit", "-i", "raw.data", "-o", "perf.data")
    assert 0.15 < share(sonde, "first") < 0.35


@pytest.mark.needs("root")
@pytest.mark.parametrize("kind", ["map", "dump"])
def test_inside_pid_and_mount_namespaces(sonde, build, kind):
    """As another user, with a /tmp that vanishes."""
    script = ('exec 3<"$0"; mount -t tmpfs none /tmp; cd /tmp; cat <&3 >jit; chmod +x jit; '
              'exec setpriv --reuid 54321 ./jit "$1"')
    recorder = sonde.start("record", "--", "unshare", "--pid", "--fork", "--mount", "sh", "-ec", script,
                           build("tiny_jit.c"), kind)
    name = recorder.stdout.readline().strip()
    assert name in ("/tmp/perf-1.map", "jit-1.dump")
    wait_for(lambda: holds(recorder, name))
    recorder.communicate("\n")
    assert hottest(sonde) == "second"


@pytest.mark.needs("root")
@pytest.mark.parametrize("kind", ["map", "dump"])
@pytest.mark.parametrize("inside", ["sonde", "target", "both"])
def test_inside_time_namespaces(sonde, run, build, home, kind, inside):
    """The two functions have one address, so only their times tell them apart."""
    def shifted(seconds, who):
        return ("unshare", "--time", "--fork", "--monotonic", seconds, "--boottime", 10**6) * (inside in (who, "both"))

    recorder = run.start(*shifted(-5, "sonde"), sonde.path, "record", "--", *shifted(1000, "target"),
                         "env", "PAUSE=1", build("tiny_jit.c"), kind)
    path = recorder.stdout.readline().strip()
    wait_for(lambda: any(holds(process, path) for process in [recorder, *children(recorder)]))
    recorder.communicate()
    os.unlink(path)
    assert 0.15 < share(sonde, "first") < 0.35
    forget(home)
    assert 0.15 < share(sonde, "first") < 0.35


def test_map_deleted_while_recording(sonde, build):
    recorder = sonde.start("record", "--", build("tiny_jit.c"), "map")
    name = recorder.stdout.readline().strip()
    wait_for(lambda: holds(recorder, name))
    os.unlink(name)
    recorder.communicate("\n")
    assert hottest(sonde) == "second"


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(sonde, flag):
    pid = sonde("record", "-g", "--", "node", flag, PROGRAMS / "busy.js").stdout.strip()
    Path(f"/tmp/perf-{pid}.map" if "basic" in flag else f"jit-{pid}.dump").unlink()
    assert "crunch" in hottest(sonde) or "busy.js" in hottest(sonde)
    assert any(frame.startswith("node::Start") for frame in heaviest_stack(sonde, hottest(sonde)[:4]))
    if flag == "--perf-prof":
        assert hottest_line(sonde) == "busy.js:3"


@pytest.fixture(scope="module")
def java(products, run):
    def make(path):
        run("javac", "-d", path, PROGRAMS / "Busy.java")

    return "java", "-Xshare:auto", "-XX:TieredStopAtLevel=1", "-cp", products.get("classes", "Busy", make)


def test_java(sonde, java):
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-XX:+PreserveFramePointer"]
    pid = sonde("record", "--call-graph", "fp", "--", *java, *flags, "Busy").stdout.strip()
    os.unlink(f"/tmp/perf-{pid}.map")
    assert hottest(sonde) == "long Busy.crunch(long)"
    assert "JavaMain" in heaviest_stack(sonde, "crunch")


def test_live_view_follows_a_growing_map(sonde, run):
    script = "function late() { for (let i = 0, x = 0; i < 1e6; i++) x ^= i; }; console.log(); " \
             "process.stdin.on('data', () => { for (;;) late(); })"
    node = run.start("node", "--perf-basic-prof", "-e", script)
    node.stdout.readline()
    top = sonde.start("top", "--stdio", "-d", "0.1", "-p", node.pid)
    top.stdout.readline()
    print(file=node.stdin, flush=True)
    try:
        assert any("late [eval]" in line for line in itertools.islice(top.stdout, 2000))
    finally:
        os.unlink(f"/tmp/perf-{node.pid}.map")


def test_missing_flag_is_named(sonde, java):
    for flag, *command in [("--perf-basic-prof", "node", PROGRAMS / "busy.js"), ("DumpPerfMapAtExit", *java, "Busy")]:
        assert flag in sonde("record", "--", *command).stderr
        assert flag in sonde("report", "--health").stdout


def made_up(samples, dump=None):
    """A recording of process 77, whose files are sought under the current folder."""
    Path("tmp").mkdir()
    recording = Recording()
    recording.mmap(77, 0x10000, 0x10000, "//anon")
    if dump:
        recording.mmap(77, 0x90000, 0x1000, "/jit-77.dump")
        Path("jit-77.dump").write_bytes(dump)
    for address, time in samples:
        recording.sample(77, address, time=time)
    recording.write(Path("perf.data"))


def test_map_as_runtimes_and_people_write_it(sonde):
    made_up([(0x10000 + 0x100 * index, 1) for index in range(5)])
    Path("tmp/perf-77.map").write_bytes(b"10000 10 plain name\r\n\nrubbish\n0x0000000000010100 0x10 prefixed\n"
                                        b"10200\tA\tTABS  \n10300 0 empty\n10400 10 unfinished")
    assert set(symbols(sonde, "--symfs", ".")) == {"[.] plain name", "[.] prefixed", "[.] TABS", "[.] unfinished",
                                                   "[.] 0x0000000000010300"}


def test_oversized_map_is_refused(sonde):
    made_up([(0x10000, 1)])
    with open("tmp/perf-77.map", "w") as sparse:
        sparse.truncate(5 << 30)
    assert "over the limit of 4 GB" in sonde("report", "--stdio", "--symfs", ".").stderr


@pytest.mark.parametrize("order", "<>")
def test_moved_code_and_a_cut_record(sonde, order):
    def record(kind, time, body):
        return struct.pack(order + "IIQ", kind, 16 + len(body), time) + body

    def load(time, address, index, name):
        return record(0, time, struct.pack(order + "II4Q", 77, 77, address, address, 16, index) + name + bytes(17))

    dump = (struct.pack(order + "6I2Q", 0x4a695444, 1, 40, 62, 0, 77, 1, 0) + load(10, 0x10000, 1, b"mover")
            + record(1, 20, struct.pack(order + "II5Q", 77, 77, 0x11000, 0x10000, 0x11000, 16, 1))
            + record(99, 25, b"unknown") + load(30, 0x10008, 2, b"heir") + load(40, 0x11000, 3, b"cut")[:-1])
    made_up([(0x10008, 15), (0x11008, 21), (0x10008, 35), (0x11008, 50)], dump)
    assert symbols(sonde, "--symfs", ".") == {"[.] mover": 3, "[.] heir": 1}


@pytest.mark.needs("root")
@pytest.mark.parametrize("plant", ["owned", "symlink", "hard link", "fifo"])
def test_root_does_not_believe_a_planted_map(sonde, plant):
    made_up([(0x10000, 1)])
    Path("secret").write_text("10000 10 planted\n")
    path = Path("tmp/perf-77.map")
    if plant == "owned":
        os.chown(shutil.copy("secret", path), 54321, 54321)
    else:
        {"symlink": lambda: path.symlink_to("../secret"), "hard link": lambda: os.link("secret", path),
         "fifo": lambda: os.mkfifo(path)}[plant]()
    assert "planted" not in sonde("report", "--stdio", "--symfs", ".").stdout
    if plant == "owned":
        assert "another user" in sonde("report", "--health", "--symfs", ".").stdout
        assert set(totals(sonde, "perf.data", "sym", "--symfs", ".", "--force")) == {"[.] planted"}


@pytest.mark.parametrize("kind", ["map", "dump"])
@pytest.mark.parametrize("sharing", ["shared", "private"])
def test_code_in_a_memfd(sonde, build, kind, sharing):
    record_both(sonde, build, kind, "-g", twice=sharing)
    assert 0.15 < share(sonde, "first") < 0.35
    assert heaviest_stack(sonde, "second")[-3:] == ("main", "call_generated", "second")


@pytest.mark.parametrize("options", [[], ["-N"]])
def test_program_in_a_memfd_is_no_generated_code(sonde, build, options):
    launch = ("import os, sys; fd = os.memfd_create('app'); os.write(fd, open(sys.argv[1], 'rb').read());"
              "os.execve(fd, ['app', '500'], {})")
    sonde("record", *options, "--", "/usr/bin/python3", "-Sc", launch, build("layers.c", "-Wl,--build-id=none"))
    assert "[.] hot_static" in totals(sonde, "perf.data", "sym")


def test_map_is_timed_without_the_cache(sonde, build):
    record_both(sonde, build, "map", "-N")
    assert 0.15 < share(sonde, "first") < 0.35


@pytest.mark.parametrize("descriptors", [16384, 256])
def test_many_processes_at_once(sonde, build, home, descriptors):
    """With few descriptors, most maps are opened only when their process ends."""
    count = 300
    limit = min(descriptors, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    recorder = sonde.start("record", "-e", "cpu-clock:u", "-F", 2000, "--", build("brief_jits.c"), count,
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
    maps = [recorder.stdout.readline().strip() for _ in range(count)]
    recorder.communicate()
    for path in maps:
        os.unlink(path)
    assert sum(path.name == "perf-map" for path in (home / ".cache").rglob("*")) == count
    assert sum(name.startswith("[.] child_") for name in symbols(sonde)) > 0.95 * count


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is written for x86-64")
def test_prologues_and_epilogues_keep_their_caller(sonde, build):
    recorder = Controlled(sonde, "-g", "-e", "cpu-clock:u", "--", build("brief_jit_calls.c"))
    path = recorder.process.stdout.readline().strip()
    wait_for(lambda: os.path.getsize("perf.data") > 20000, timeout=30)
    recorder.finish()
    os.unlink(path)
    inner = {stack: weight for stack, weight in stacks(sonde).items() if stack[-1] == "inner"}
    called = sum(weight for stack, weight in inner.items() if stack[-3:-1] == ("main", "outer"))
    assert called > 0.9 * sum(inner.values())
