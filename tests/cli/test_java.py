"""HotSpot's frames, against programs that know the answer and against the JVM's own thread dumps."""
import platform
import re
import shutil
import signal
import struct
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from support import PROGRAMS, wait_for
from support.jdks import JDKS, java_home, java_stacks
from support.remedies import TRIES

pytestmark = [pytest.mark.needs("events"),
              pytest.mark.skipif(platform.machine() != "x86_64", reason="Java's frames are read only on x86-64")]
SOURCES = PROGRAMS / "java"
RECORD = ("record", "-g", "-e", "cpu-clock:u")
QUIET = "-XX:CompileCommand=quiet"


@pytest.fixture(scope="module")
def classes(products, run):
    sources = [path for path in sorted(SOURCES.glob("*.java")) if path.stem != "Modern"]
    return products.get("classes", [path.read_bytes() for path in sources], lambda path: run(
        java_home("system") / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-encoding", "utf8", "-source", 11, "-target",
        11, "-d", path, *sources))


@pytest.fixture(params=JDKS)
def jdk(request):
    return java_home(request.param)


@pytest.fixture
def java(jdk, classes):
    return jdk / "bin/java", "-cp", classes


@pytest.fixture
def system_java(classes):
    return java_home("system") / "bin/java", "-cp", classes


def line_of(source, comment):
    return next(number for number, line in enumerate((SOURCES / source).read_text().splitlines(), 1)
                if line.endswith(f"// {comment}"))


def share(stacks, test):
    assert len(stacks) > 50
    return sum(map(bool, map(test, stacks))) / len(stacks)


def under(stacks, name):
    return [stack for stack in stacks if name in stack.names]


def altered_jdk(jdk, alter):
    """A JDK of links, but for the files by which it finds itself."""
    shutil.copytree(jdk, "jdk", copy_function=lambda source, copy: Path(copy).symlink_to(source),
                    ignore_dangling_symlinks=True)
    for name in "bin/java", "lib/libjli.so", "lib/server/libjvm.so":
        Path("jdk", name).unlink()
        shutil.copy(jdk / name, Path("jdk", name))
    alter(Path("jdk/lib/server/libjvm.so"))
    return Path("jdk/bin/java").resolve()


def test_a_program_that_knows_its_split(sonde, java):
    """It ends with halt(), straight after its last phase."""
    output = sonde(*RECORD, "-F", 2000, "--", *java, QUIET, "-XX:CompileCommand=exclude,Split::interpreted", "Split",
                   500, 250, 250).stdout
    spent = {name: int(time) for name, time in map(str.split, output.splitlines())}
    stacks = java_stacks(sonde)
    phases = {name: under(stacks, f"Split.{name}") for name in spent}
    for name, found in phases.items():
        assert len(found) / sum(map(len, phases.values())) == pytest.approx(spent[name] / sum(spent.values()), abs=0.05)
        assert share(found, lambda stack: stack.is_sound and "JavaMain" in stack.names) > 0.99
    assert share(stacks, lambda stack: stack.is_sound) > 0.98

    def in_lines(*places):
        wanted = [(f"Split.{method}", line_of("Split.java", comment)) for method, comment in places]
        return lambda stack: stack.methods[:len(wanted)] == wanted

    compiled, interpreted = phases["compiled"], phases["interpreted"]
    thrice, once = (share(compiled, in_lines((name, name), ("both", f"calls {name}"))) for name in ("thrice", "once"))
    assert (thrice, once) == pytest.approx((0.75, 0.25), abs=0.08)
    assert thrice / (thrice + once) == pytest.approx(0.75, abs=0.04)
    assert share(interpreted, in_lines(("interpreted", "long loop"))) == pytest.approx(0.75, abs=0.1)
    assert share(interpreted, in_lines(("interpreted", "short loop"))) == pytest.approx(0.25, abs=0.1)
    assert share(phases["copying"], lambda stack: "arraycopy" in stack.names[0]) > 0.8

    assert "Split.thrice (Split.java:" in sonde("script", "-G", "-F", "ip,sym,dso").stdout

    # It was interpreted, compiled twice and inlined.
    rows = re.findall(r"(\S+\.java) +\[\.\] Split\.thrice\b", sonde("report", "--stdio", "-g", "none").stdout)
    assert rows == ["Split.java"]


def assert_true_calls(stacks):
    """Each method of Calls.java has its depth in its name."""
    def depths(stack):
        return [int(name[-1]) for name, _ in reversed(stack.methods) if re.fullmatch(r"Calls\S*\.[a-z]+\d", name)]

    whole = [stack for stack in stacks if depths(stack) and stack.is_sound]
    # These runs are brief, and the code of their last moments may be gone before sonde reads it.
    assert share([stack for stack in stacks if stack.comm == "java"], lambda stack: stack.is_sound) > 0.97
    wrong = [stack.names[:8] for stack in whole
             if depths(stack) != list(range(len(depths(stack)))) or "Calls.main" not in stack.names]
    assert len(whole) > 200 and not wrong
    return whole


@pytest.fixture
def calls(build):
    include = java_home("system") / "include"
    return (QUIET, "-XX:CompileCommand=exclude,Calls::interpreted*", "-XX:CompileCommand=dontinline,Calls*::*", "Calls",
            build("java/calls_jni.c", "-shared", "-fPIC", f"-I{include}", f"-I{include}/linux"))


@pytest.mark.parametrize("flag, rounds", [("-Xmixed", 20000), ("-XX:TieredStopAtLevel=3", 10000), ("-Xint", 3000)])
def test_no_frame_is_missed_or_made_up_between_calls(sonde, java, calls, flag, rounds):
    sonde(*RECORD, "-F", 10000, "--", *java, flag, *calls, rounds)
    stacks = assert_true_calls(java_stacks(sonde))
    through_jni = "Calls.back4;call_stub;.*;call_back;Java_Calls_native3;Calls.native3;Calls$Foreign.step2"
    pattern = re.escape(through_jni).replace(r"\.\*", ".*").replace("call_back", r"call_back[.\w]*")
    called_back = under(stacks, "Calls.back4")
    assert under(stacks, "Java_Calls_native3")
    assert all(re.search(pattern, ";".join(stack.names)) for stack in called_back)
    if flag == "-Xmixed":
        assert {"I2C/C2I adapters", "vtable chunks"} <= {stack.names[0] for stack in stacks}


def test_without_privilege(unprivileged, system_java, calls):
    unprivileged(*RECORD, "-F", 2000, "--", *system_java, *calls, 30000)
    assert_true_calls(java_stacks(unprivileged))


def test_a_short_dump_cuts_stacks_and_skips_no_frame(sonde, system_java, calls):
    """The kernel's walk along the frame pointers goes on past the dump, and misses compiled methods."""
    sonde("record", "--call-graph", "dwarf,256", "-e", "cpu-clock:u", "-F", 2000, "--", *system_java, *calls, 10000,
          env={"SONDE_STACKS": "dump"})
    stacks = under(java_stacks(sonde), "Calls.round1")
    assert share(stacks, lambda stack: stack.names[-1].startswith("[cut: ") and "[unknown]" not in stack.names) > 0.98
    assert "--call-graph fp" not in sonde("report", "--stdio", "-g", "none").stderr


@pytest.mark.needs("root")
def test_in_a_container(sonde, run, classes, calls):
    """The JDK is at a path that only the container has, and the JVM is its process 1."""
    Path("inside").mkdir()
    script = 'mount --rbind "$0" inside && exec inside/bin/java "$@"'
    sonde(*RECORD, "-F", 2000, "--", "unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script,
          java_home("system"), "-cp", classes, *calls, 30000)
    assert_true_calls(java_stacks(sonde))


def test_stacks_equal_the_thread_dump(sonde, run, java):
    jvm = run.start(java[0], "-Dfile.encoding=UTF-8", *java[1:], "Waiters")
    assert jvm.stdout.readline() == "ready\n"
    sonde("record", "--wall", "-g", "-p", jvm.pid, "--", "sleep", 0.5)
    jvm.send_signal(signal.SIGQUIT)
    dump = "".join(iter(lambda: (line := jvm.stdout.readline()) and not line.startswith("JNI global") and line, False))
    stacks = java_stacks(sonde)
    for thread in range(5):
        text = re.search(rf'^"waiter{thread}".*?\n\n', dump, re.M | re.S)[0]
        expected = [(name, int(line or 0)) for name, line in re.findall(r"\tat (\S+)\(.*?(?::(\d+))?\)", text)
                    if "$$Lambda" not in name]
        ours = Counter(tuple(stack.methods) for stack in stacks if stack.comm == f"waiter{thread}")
        # The dump leaves out what the JVM hides.
        found = [frame for frame in ours.most_common(1)[0][0] if frame[0] != "java.lang.Thread.runWith" or
                 frame in expected]
        assert len(expected) > 16 and found == expected


def assert_own_generations(sonde, output):
    ran = {name: (int(start), int(end)) for name, start, end in map(str.split, output.splitlines())}
    stacks = [stack for stack in java_stacks(sonde) if stack.comm == "java"]
    named = 0
    for stack in stacks:
        for name, file in stack.frames:
            if name.endswith(".applyAsLong"):
                generation = re.search(r"Gen1\d+", name + file)[0]
                start, end = ran[generation]
                assert start <= stack.time <= end, f"{generation} did not run then"
                named += 1
    return named, sum(any(start <= stack.time <= end for start, end in ran.values()) for stack in stacks)


def record_late(sonde, java, *arguments):
    """sonde is held up while 28 generations come and go, so it finds later ones where the sampled ones were."""
    flags = ["-XX:+UseSerialGC", "-Xmx16m", "-Xbatch", "-XX:+IgnoreUnrecognizedVMOptions", "-XX:SweeperThreshold=0.001"]
    recorder = sonde.start(*RECORD, "-F", 1000, "--", java, *flags, *arguments, 30, "wait")
    lines = [recorder.stdout.readline()]
    recorder.send_signal(signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    lines += [recorder.stdout.readline() for _ in range(28)]
    recorder.send_signal(signal.SIGCONT)
    print(file=recorder.stdin, flush=True)
    lines += recorder.stdout.readlines()
    assert recorder.wait() == 0
    return "".join(lines)


@pytest.mark.parametrize("how", ["as it is", "stripped"])
def test_unloaded_code_gives_no_other_name(sonde, run, jdk, classes, how):
    program = jdk / "bin/java" if how == "as it is" else altered_jdk(jdk, lambda library: run("strip", library))
    runs = (assert_own_generations(sonde, record_late(sonde, program, "-cp", classes, "Generations")) for _ in range(5))
    assert any(0 < named < sampled for named, sampled in runs)
    assert "before sonde had read it" in sonde("report", "--health").stdout


def test_a_recorder_that_is_not_held_up_reads_code_in_time(sonde, system_java):
    def said(stop):
        recorder = sonde.start(*RECORD, "-F", 200, "--", "sh", "-c", '"$@"; echo ended; read go', "sh",
                               *system_java, "Split", 300, 600, 0)
        recorder.stdout.readline()
        recorder.send_signal(stop)
        for _ in range(2):
            recorder.stdout.readline()
        assert recorder.stdout.readline() == "ended\n"
        recorder.send_signal(signal.SIGCONT)
        return recorder.communicate("\n")[1]

    assert "leave sonde more CPU time" in said(signal.SIGSTOP)
    assert any("leave sonde more CPU time" not in said(signal.SIGCONT) for _ in range(TRIES))


@pytest.mark.needs("root")
def test_memory_that_may_not_be_read(sonde, run, system_java):
    record = [sonde.path, *RECORD, "--", "setpriv", "--reuid", 65533, *system_java, "Split", 300, 0, 0]
    assert "CAP_SYS_PTRACE" in run("setpriv", "--bounding-set", "-sys_ptrace", *record).stderr
    assert "CAP_SYS_PTRACE" not in run(*record).stderr and under(java_stacks(sonde), "Split.compiled")


def test_a_redefined_method_gives_no_other_name(sonde, jdk, classes):
    with zipfile.ZipFile("agent.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: Redefinitions\nCan-Redefine-Classes: true\n")
    command = [jdk / "bin/java", "-javaagent:agent.jar", "-cp", classes, "Redefinitions"]
    # A run in which sonde came too late to name any version proves nothing.
    assert any(assert_own_generations(sonde, record_late(sonde, *command))[0] > 0 for _ in range(5))


def test_virtual_threads_and_foreign_calls(sonde, run, jdk):
    if int(re.search(r'version "(\d+)', run(jdk / "bin/java", "-version").stderr)[1]) < 22:
        pytest.skip("needs Java 22")
    run(jdk / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", SOURCES / "Modern.java")
    sonde(*RECORD, "-F", 4000, "--", jdk / "bin/java", "--enable-native-access=ALL-UNNAMED", "Modern")
    stacks = under(java_stacks(sonde), "Modern.spin")
    descent = r"(Modern\.descend;){301}.*;java\.util\.concurrent\.ForkJoinWorkerThread\.run;"
    for name, rest in [("fresh", descent),
                       ("thawed", rf"{descent}|(Modern\.descend;)*\[cut: frames parked in the heap]$"),
                       ("compare", r".*qsort.*;Modern\.sort;Modern\.main;.*JavaMain")]:
        pattern = re.compile(rf"Modern\.{name};(?:{rest})")
        assert share(under(stacks, f"Modern.{name}"), lambda stack: pattern.search(";".join(stack.names))) > 0.9
    assert "run that work on platform threads" in sonde("report", "--health").stdout
    sonde(*RECORD, "--", jdk / "bin/java", "--enable-native-access=ALL-UNNAMED", "Modern", "platform")
    assert under(java_stacks(sonde), "Modern.thawed") and "parked" not in sonde("report", "--health").stdout


def test_an_unknown_version_is_said_to_be_unknown(sonde, run, classes):
    def claim_99(library):
        address = re.search(r"(\w+) \w _ZN19Abstract_VM_Version17_vm_major_versionE", run("nm", library).stdout)[1]
        start, offset = re.search(r"\.data +\w+ +(\w+) +\w+ +(\w+)", run("objdump", "-h", library).stdout).groups()
        with open(library, "r+b") as file:
            file.seek(int(address, 16) - int(start, 16) + int(offset, 16))
            file.write(struct.pack("<i", 99))

    program = altered_jdk(java_home("system"), claim_99)
    said = sonde(*RECORD, "--", program, "-cp", classes, "Split", 300, 0, 0).stderr
    assert "Java 99 is not a version that sonde knows" in said
    assert not any(stack.methods for stack in java_stacks(sonde))
    # The remedy that it gives works.
    flags = re.search(r"run java with((?: -XX:\S*\w)+)", said)[1].split()
    sonde(*RECORD, "--", "sh", "-c", 'echo $$ >pid; exec "$@"', "sh", program, *flags,
          "-cp", classes, "Generations", 3)
    Path(f"/tmp/perf-{Path('pid').read_text().strip()}.map").unlink()
    assert "java.lang.String" in sonde("script").stdout


def test_a_jvm_for_another_cpu_gets_advice(sonde, run):
    """The one for arm64 is turned away at the same place."""
    Path("jvm.c").write_text("void *gHotSpotVMStructs; void work(void) { for (volatile int i = 1 << 27; i--;); }")
    Path("main.c").write_text("void work(void); int main(void) { work(); }")
    run("gcc", "-m32", "-shared", "-fPIC", "jvm.c", "-o", "libjvm.so")
    run("gcc", "-m32", "main.c", "./libjvm.so")
    said = sonde(*RECORD, "--", "./a.out").stderr
    assert "only on x86-64" in said and "DumpPerfMapAtExit" in said


@pytest.mark.parametrize("seed", [1, 2])
def test_memory_that_is_damaged_does_no_harm(sonde, build, java, calls, seed):
    garbler = build("garbled_reads.c", "-shared", "-fPIC")
    sonde(*RECORD, "-F", 5000, "--", "env", "-u", "LD_PRELOAD", *java, *calls, 3000,
          env={"LD_PRELOAD": garbler, "GARBLE_SEED": seed, "ASAN_OPTIONS": "verify_asan_link_order=0"})
    stacks = java_stacks(sonde)
    assert any(stack.methods for stack in stacks) and not all(stack.is_sound for stack in stacks)


@pytest.mark.needs("root")
def test_a_jvm_that_was_upgraded_while_it_ran(sonde, run, classes):
    jvm = run.start(altered_jdk(java_home("system"), lambda library: None), "-cp", classes, "Waiters")
    assert jvm.stdout.readline() == "ready\n"
    Path("jdk/lib/server/libjvm.so").unlink()
    sonde("record", "--wall", "-g", "-p", jvm.pid, "--", "sleep", 0.2)
    assert all(stack.is_sound for stack in java_stacks(sonde)) and under(java_stacks(sonde), "Waiters.park")


@pytest.mark.needs("tracefs")
def test_trace_counts_by_java_stacks(sonde, system_java):
    said = sonde("trace", "-e", "syscalls:sys_enter_write", "--by", "stack", "--", *system_java, "Split", 1, 300, 300)
    assert re.search(r"(?s)FileOutputStream.writeBytes.*PrintStream.println.*Split.main", said.stdout + said.stderr)


@pytest.mark.threads
def test_top_attaches(sonde, run, system_java):
    jvm = run.start(*system_java, "Waiters")
    assert jvm.stdout.readline() == "ready\n"
    top = sonde.start("top", "--stdio", "-g", "-d", "0.1", "-p", jvm.pid)
    wait_for(lambda: "Waiters.spïn" in top.stdout.readline(), "the spinning method")
