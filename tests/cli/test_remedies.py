"""Each warning's remedy is taken from its text and followed, and the warning goes."""
import os
import platform
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import PROGRAMS
from support.conda import conda_prefix
from support.products import OUTER_ENVIRONMENT
from support.stacks import MAIN, ending_in, share, stacks

UNNAMED, NO_LINES, CUT = "unnamed code", "no line information", "do not reach their root"


@pytest.fixture
def profile(sonde):
    """All that `sonde profile` says of a command. A JIT's map is removed, if the command prints its pid."""
    def run(*command, options=(), **more):
        result = sonde("profile", "-e", "cpu-clock:u", "-F", 1000, *options, "--", *command, **more)
        if pid := re.match(r"\d+\n", result.stdout):
            Path(f"/tmp/perf-{pid[0].strip()}.map").unlink(missing_ok=True)
        return result.stdout + result.stderr
    return run


def flags_after(words, text):
    """The options that follow some words."""
    return re.search(re.escape(words) + r"((?: -[\w:+=.-]*\w| \S+=\w+)+)", text)[1].split()


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def test_c(profile, run, build):
    flags = flags_after("build it with", profile(build("cpu_work.c", "-g0"), "spin", 100))
    assert flags == ["-g"] and NO_LINES not in profile(build("cpu_work.c", "-g0", *flags), "spin", 100)
    program = shutil.copy(build("cpu_work.c", "-O1"), "./app")
    run("objcopy", "--only-keep-debug", program, "kept")
    run("strip", program)
    assert "put its debug file beside it" in profile(program, "spin", 100)
    Path("kept").rename("app.debug")
    assert UNNAMED not in profile(program, "spin", 100)


def test_rust(profile, run):
    def cargo_build(settings):
        Path("Cargo.toml").write_text(f'[package]\nname = "ledger"\nversion = "1.0.0"\nedition = "2021"\n'
                                      f'[[bin]]\nname = "ledger"\npath = "{PROGRAMS}/ledger.rs"\n'
                                      f'[profile.release]\n{settings}\n')
        run(tool("cargo"), "build", "--release", "--offline", env=OUTER_ENVIRONMENT)
        return profile("target/release/ledger")

    def settings_in(text):
        return "\n".join(re.findall(r"\w+ = \w+", re.search(r"set (.*?) in Cargo.toml's \[profile.release\]", text)[1]))

    stripped = cargo_build("strip = true")
    assert UNNAMED in stripped
    plain = cargo_build(settings_in(stripped[stripped.index(UNNAMED):]))
    assert UNNAMED not in plain and "build it with -g" not in plain
    assert "ledger.rs" not in plain
    assert "ledger.rs:" in cargo_build(settings_in(plain))


def test_go_needs_nothing(profile, run, tmp_path):
    run(tool("go"), "build", "-ldflags=-s -w", "-o", "ledger", PROGRAMS / "ledger.go",
        env={"GOCACHE": tmp_path / "go", "GOFLAGS": ""})
    assert not re.search(f"{UNNAMED}|{NO_LINES}|{CUT}", profile("./ledger"))


def test_node(profile):
    names = flags_after("run node with", profile(tool("node"), PROGRAMS / "busy.js"))
    named = profile("node", *names, PROGRAMS / "busy.js")
    assert "[JIT]" not in "".join(re.findall(f"{UNNAMED}.*", named))
    if NO_LINES in named:
        names = flags_after("run node with", named[named.index(NO_LINES):])
        assert "busy.js:3" in profile("node", *names, PROGRAMS / "busy.js")


CRUNCH = """function crunch() { let sum = 0; for (let i = 0; i < 1e6; i++) sum = (sum * 31 + i) | 0; return sum }
for (let round = 0; round < 500; round++) crunch();"""


def remove_maps(sonde):
    for pid in set(sonde("script", "-F", "pid", "-G").stdout.split()):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def assert_named(profile, sonde, command, function, **more):
    said = profile(*command, **more)
    remove_maps(sonde)
    assert function in said and "[JIT]" not in "".join(re.findall(f"{UNNAMED}.*", said))


def test_deno(profile, sonde):
    deno, offline = conda_prefix("deno") / "bin/deno", {"DENO_NO_UPDATE_CHECK": 1}
    Path("a.js").write_text(CRUNCH)
    flags = flags_after("run deno with", profile(deno, "run", "a.js", env=offline))
    assert_named(profile, sonde, [deno, "run", *flags, "a.js"], "crunch", env=offline)


@pytest.mark.unsanitized
def test_a_browser(sonde):
    """Its renderers are forked from a process that generates no code."""
    Path("a.html").write_text(f"<script>{CRUNCH}</script>")
    browser = [tool("chromium"), "--headless", "--no-sandbox", "--user-data-dir=browser", "--disable-gpu",
               "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking", "--dump-dom"]
    record = ["record", "-N", "-e", "cpu-clock:u", "-F", 300, "--", *browser]
    sonde(*record, "a.html")
    sonde(*record, *flags_after("run the browser with", sonde("report", "--health").stdout), "a.html")
    remove_maps(sonde)
    assert "crunch" in sonde("report").stdout and "without a perf map" not in sonde("report", "--health").stdout


@pytest.mark.unsanitized
def test_julia(profile, sonde):
    command = [conda_prefix("julia") / "bin/julia", "--startup-file=no", "-e",
               "@noinline function crunch(n) s = 3; for i in 1:n s = s * s + i end; s end; exit(0 == crunch(10^9))"]
    setting = flags_after("set", profile(*command).split(UNNAMED)[1])
    assert_named(profile, sonde, ["env", *setting, *command], "crunch")


def test_java(profile, sonde, run):
    """sonde does not read the JVM for a recording without its own stacks."""
    run(tool("javac"), "-d", ".", PROGRAMS / "Busy.java")
    java = ["java", "-XX:-TieredCompilation", "-Xbatch", "-cp", "."]
    said = sonde("record", "-e", "cpu-clock:u", "--", *java, "Busy").stderr.split(UNNAMED)[1]
    assert "use 'sonde profile' or -g" in said
    if platform.machine() == "x86_64":
        named = profile(*java, "Busy")
        assert "Busy.crunch" in named and UNNAMED not in named and CUT not in named
    pid = sonde("record", "-e", "cpu-clock:u", "--call-graph", "fp", "--", *java, *flags_after("run java with", said),
                "Busy").stdout.strip()
    os.unlink(f"/tmp/perf-{pid}.map")
    assert share(ending_in(stacks(sonde), ".*Busy.crunch.*"), ".*JavaMain.*") > 0.9


def test_php(profile):
    php = [tool("php"), "-d", "opcache.enable_cli=1", "-d", "opcache.jit_buffer_size=8M", "-d", "opcache.jit=tracing"]
    flags = flags_after("run php with", profile(*php, PROGRAMS / "busy.php").split(UNNAMED)[1])
    named = profile(*php, *flags, PROGRAMS / "busy.php")
    assert "crunch" in named and "without a perf map" not in named
    interpreted = profile("php", PROGRAMS / "busy.php")
    assert "the runtime's own code" in interpreted and "with -g" not in interpreted + named


def test_mono(profile, run):
    Path("a.cs").write_text("class A { static void Main() { for (int i = 0; i < 4000000; i++) i.ToString(); } }")
    run(tool("mcs"), "a.cs")
    setting = re.search(CUT + r".*?\(set (\w+=\w+)\)", profile(tool("mono"), "a.exe"), re.S)[1]
    assert CUT not in profile("env", setting, "mono", "a.exe")


def test_erlang(profile, sonde):
    code = "F = fun F(0) -> halt(); F(N) -> lists:sort(lists:reverse(lists:seq(1, 2000))), F(N - 1) end, F(20000)."
    command = ["-noshell", "-eval", code]
    flags = re.search(CUT + r".*?\(run erl with (.*?),", profile(tool("erl"), *command), re.S)[1].split()
    assert share(stacks(sonde), r"0x.*") == 0, "without frame pointers, no stack in generated code is whole"
    profile("erl", *flags, *command)
    sorting = {stack: weight for stack, weight in stacks(sonde).items() if re.search(r"lists:\w+/\d$", stack)}
    assert share(sorting, r"[^;]*normal_exit.*") > 0.95


def test_haskell_is_sent_to_its_own_profiler(profile):
    Path("a.sh").write_text("#!/bin/sh\n" + 'if [ -n "$1" ]; then echo "$2"; fi\n' * 400)
    said = profile(tool("shellcheck"), "a.sh")
    assert "Haskell code keeps its callers on a stack of its own" in said and "+RTS -p" in said
    assert "with -g" not in said


def test_guile(profile):
    command = [tool("guile"), "-c", "(do ((i 0 (+ i 1))) ((= i 1000000)) (number->string i))"]
    setting = re.search(CUT + r".*?\(set (\w+=-?\w+)", profile(*command), re.S)[1]
    assert CUT not in profile("env", setting, *command)


@pytest.mark.parametrize("program, words, option, code", [
    ("luajit", "run luajit with", "-e", "local s = 0 for i = 1, 4e6 do s = s + #tostring(i) end"),
    ("pypy3", "run pypy with", "-c", "n = 0\nwhile n < 3000000: n += len(str(n)) // len(str(n))")])
def test_jit_is_turned_off(profile, program, words, option, code):
    flags = re.search(CUT + rf".*?\({words} (.*?)\)", profile(tool(program), option, code), re.S)[1].split()
    assert CUT not in profile(program, *flags, option, code)


def test_code_in_a_file_that_is_not_elf(profile):
    Path("a.py").write_text("""import ctypes, mmap, platform
loop = "48ffcf75fbc3" if platform.machine() == "x86_64" else "000400f1e1ffff54c0035fd6"
with open("image", "w+b", buffering=0) as file:
    file.write(bytes.fromhex(loop))
    code = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
ctypes.CFUNCTYPE(None, ctypes.c_long)(ctypes.addressof(ctypes.c_char.from_buffer(code)))(500000000)""")
    assert "in image (it is not an ELF file" in profile("/usr/bin/python3", "a.py")


def test_python(sonde, perf):
    """Debian's python3 is stripped. Under --symfs, the file of its debug package is out of sight."""
    perf("record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "--", "/usr/bin/python3", "-c",
         "sum(n * n for n in range(4000000))")
    Path("root/usr").mkdir(parents=True)
    Path("root/usr/bin").symlink_to("/usr/bin")
    report = ["report",  "--symfs", "root"]
    assert "the runtime's own code, not your program's; to name it, install its debug" in sonde(*report).stderr
    Path("root/usr/lib").symlink_to("/usr/lib")
    assert UNNAMED not in sonde(*report).stderr


@pytest.mark.needs("root")
def test_a_dump_that_is_too_short(profile, sonde, build):
    command = [build("stack_shapes.c"), "turns_70k", 200]
    assert "(record as root with plain -g" in profile(*command, options=["--call-graph", "dwarf,8192"])
    assert CUT not in profile(*command)
    command[0] = build("stack_shapes.c", "-fno-omit-frame-pointer")
    with_pointers = profile(*command, options=["--call-graph", "fp"])
    assert CUT not in with_pointers and "turns_70k" in sonde("export", "--format", "folded").stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is written for x86-64")
def test_code_without_unwind_tables(profile, build):
    assert "give assembly code .cfi directives" in profile(build("bare_assembly.c"))
    assert CUT not in profile(build("bare_assembly.c", "-DCFI"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other CPUs have a link register")
def test_frame_pointers_that_the_code_does_not_keep(profile, build):
    bare, framed = (build("stack_shapes.c", flag) for flag in ("-fomit-frame-pointer", "-fno-omit-frame-pointer"))
    by_pointers = ["--call-graph", "fp"]
    assert "have no caller" in profile(bare, "turns_70k", 200, options=by_pointers)
    assert "have no caller" not in profile(bare, "turns_70k", 200)
    assert "have no caller" not in profile(framed, "turns_70k", 200, options=by_pointers)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other CPUs have a link register")
def test_the_recorder_tells_of_missing_frame_pointers(sonde, build):
    def record(flag, *options):
        return sonde("record", "-e", "cpu-clock:u", "-F", 1000, *options, "--", build("stack_shapes.c", flag),
                     "turns_70k", 200).stderr
    assert "have no caller" in record("-fomit-frame-pointer", "--call-graph", "fp")
    assert "have no caller" not in record("-fomit-frame-pointer", "-g")
    assert "have no caller" not in record("-fomit-frame-pointer")
    assert "have no caller" not in record("-fno-omit-frame-pointer", "--call-graph", "fp")


def test_the_recorder_weighs_unnamed_code_by_time(sonde, run, build):
    """The sleep is a few samples, and much of the time."""
    run("strip", build("layers.c"), "-o", "bare")
    recorded = sonde("record", "--wall", "--", "sh", "-c", "./bare; sleep 0.5").stderr
    said = [re.search(rf"([\d.]+)% of the ([a-z ]+){UNNAMED}", text) for text in (recorded, sonde("report").stderr)]
    assert said[0][2] == said[1][2] and float(said[0][1]) == pytest.approx(float(said[1][1]), abs=2)


def test_children_that_outlive_the_command(sonde, build):
    recorded = sonde("record", "--", "sh", "-c", 'sleep 600 >/dev/null 2>&1 & echo $!; "$0" spin 20 >&2',
                     build("cpu_work.c"))
    os.kill(int(recorded.stdout), signal.SIGKILL)
    assert "1 process outlived the command" in recorded.stderr
    assert "have the command wait" in sonde("report").stderr
    assert "outlived" not in sonde("record", "--", "sh", "-c", "sleep 0.1 & wait").stderr


@pytest.mark.needs("root")
@pytest.mark.parametrize("reason, source, arguments", [("no stack copied", "untouched_stack.c", []),
                                                       ("caller on another stack", "foreign_frames.c", ["switched"])])
def test_what_the_dump_does_not_hold(profile, build, reason, source, arguments):
    command = [build(source, "-O2", "-fno-stack-clash-protection", "-fno-stack-protector"), *arguments]
    assert f"[cut: {reason}] (record as root with plain -g" in profile(*command, env={"SONDE_STACKS": "dump"})
    assert CUT not in profile(*command)


@pytest.mark.needs("root", "tracefs")
def test_a_return_address_that_a_probe_replaced(profile, sonde, run):
    """A function that ends in a tail call gets the kernel's return probe."""
    Path("a.c").write_text("""__attribute__((noipa)) void spin(void) { for (volatile long i = 0; i < 400000000; i++); }
__attribute__((noipa)) void outer(void) { spin(); }
int main(void) { outer(); return 0; }""")
    run("gcc", "-O2", "-g", "a.c", "-o", "probed")
    event = f"hiding_{os.getpid()}:hit"
    sonde("probe", "-x", "./probed", "--add", f"{event}=outer%return")
    try:
        command = [sonde.path, "stat", "-e", f"{event}*", "./probed"]
        assert "[cut: hidden by a probe] (record as root" in profile(*command, env={"SONDE_STACKS": "dump"})
        profile(*command)
        assert share(ending_in(stacks(sonde), "spin"), rf"{MAIN};spin") == 1
    finally:
        sonde("probe", "--del", f"{event}*")


@pytest.mark.needs("root", "tracefs", "kernel")
def test_skipped_hits_that_an_old_kernel_does_not_count(sonde, run):
    def record(event, **more):
        return run("setarch", platform.machine(), "--uname-2.6", sonde.path, "record", "-g", "-e", event, "true",
                   **more).stderr
    name, value = re.search(r"before 6.7 .*\(set (\w+)=(\w+)\)", record("sched:sched_wakeup")).groups()
    assert "before 6.7" not in record("sched:sched_wakeup", env={name: value})
    assert "before 6.7" not in record("syscalls:sys_enter_close,sched:sched_switch,cpu-clock")


def test_a_binary_that_is_not_at_hand(sonde, build):
    program = shutil.copy(build("cpu_work.c"), "./gone")
    sonde("record", "-N", "-g", "--keep-stacks", "-e", "cpu-clock:u", "-F", 1000, "--", program, "spin", 150)
    Path("elsewhere").mkdir()
    Path("gone").rename("elsewhere/gone")
    assert "[cut: binary not found] (pass --symfs" in sonde("report").stderr
    Path("elsewhere/usr").symlink_to("/usr")
    assert CUT not in sonde("report", "--symfs", "elsewhere").stderr


def test_too_many_frames(profile, build):
    command = [build("stack_shapes.c", "-fno-omit-frame-pointer"), "deep", 200]
    assert "[cut: too many frames] (record with -g" in profile(*command, options=["--call-graph", "fp"])
    assert "too many frames" not in profile(*command)


def test_a_damaged_frame(profile, build):
    command = [build("stack_shapes.c", "-fno-omit-frame-pointer"), "smashed", 200]
    assert "record with --call-graph fp" in profile(*command)
    assert CUT not in profile(*command, options=["--call-graph", "fp"])


def test_too_few_samples(profile, build):
    assert "sample more often" in profile(build("cpu_work.c"), "spin", 50)
    assert "with only" not in profile(build("cpu_work.c"), "spin", 50, options=["-F", 10000])
