"""Each warning's remedy is taken from its text and followed, and the warning goes. Runtimes have their own file."""
import os
import platform
import re
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest

from support import PROGRAMS
from support.products import OUTER_ENVIRONMENT
from support.remedies import CUT, NO_LINES, TRIES, UNNAMED, Profiler, flags_after, tool
from support.stacks import MAIN, ending_in, share, stacks

SPIN = "__attribute__((noipa)) static void spin(void) { for (volatile long i = 0; i < 400000000; i++); }\n"


@pytest.fixture
def profile(sonde):
    return Profiler(sonde)


def test_c(profile, run, build):
    flags = flags_after("build it with", profile.warns(NO_LINES, build("cpu_work.c", "-g0"), "spin", 100))
    profile.cures(NO_LINES, build("cpu_work.c", "-g0", *flags), "spin", 100, showing="cpu_work.c:")
    program = shutil.copy(build("cpu_work.c", "-O1"), "./app")
    run("objcopy", "--only-keep-debug", program, "kept")
    run("strip", program)
    profile.warns("put its debug file beside it", program, "spin", 100)
    Path("kept").rename("app.debug")
    profile.cures(UNNAMED, program, "spin", 100, showing="before_exec")


def test_code_between_symbols(profile, run):
    """It follows the last function of gcc's start-up file, which has no size, and must not take that name."""
    Path("a.c").write_text(SPIN + "int main(void) { spin(); return 0; }")
    run("gcc", "-O2", "-fno-asynchronous-unwind-tables", "a.c", "-o", "whole")
    run("objcopy", "--strip-symbol=spin", "whole", "holed")
    profile.warns("no symbol covers this code: do not strip its local symbols", "./holed")
    profile.cures(UNNAMED, "./whole", showing="spin")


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


def test_go(profile, run, tmp_path):
    """Only the C code in a Go program needs its symbols."""
    def go_build(source, *flags):
        run(tool("go"), "build", *flags, "-o", "app", source, env={"GOCACHE": tmp_path / "go", "GOFLAGS": ""})
        return "./app"

    profile.cures(f"{UNNAMED}|{NO_LINES}|{CUT}", go_build(PROGRAMS / "ledger.go", "-ldflags=-s -w"), showing="main.")
    Path("a.go").write_text(f'package main\n// {SPIN}import "C"\nfunc main() {{ C.spin() }}')
    profile.warns("build it without -ldflags=-s", go_build("a.go", "-ldflags=-s -w"))
    profile.cures(f"{UNNAMED}|{NO_LINES}", go_build("a.go"), showing="spin")


def test_haskell_is_sent_to_its_own_profiler(profile):
    Path("a.sh").write_text("#!/bin/sh\n" + 'if [ -n "$1" ]; then echo "$2"; fi\n' * 400)
    said = profile.warns("Haskell code keeps its callers on a stack of its own", tool("shellcheck"), "a.sh")
    assert "only GHC's own profiler shows them" in said and "with -g" not in said


def test_a_program_that_ghc_builds(profile, run):
    def ghc(exports, *flags):
        Path("a.hs").write_text(f"""module Main ({exports}) where
{{-# NOINLINE crunch #-}}
crunch :: Int -> Int -> Int
crunch n s = if n == 0 then s else crunch (n - 1) (s * s + n)
{{-# NOINLINE main #-}}
main = print (crunch 300000000 1)""")
        run(tool("ghc"), "-O", *flags, "a.hs")
        return "./a"

    profile.warns("(?s)ghc -g gives lines.*export the hot functions", ghc("main"))
    profile.cures(f"{UNNAMED}|{NO_LINES}", ghc("main, crunch", "-g"), showing="crunch_info")


@pytest.mark.needs("root")
def test_a_dump_that_is_too_short(profile, sonde, build):
    command = [build("stack_shapes.c"), "turns_70k", 200]
    profile.warns(r"\(record as root with plain -g", *command, options=["--call-graph", "dwarf,8192"])
    profile.cures(CUT, *command)
    command[0] = build("stack_shapes.c", "-fno-omit-frame-pointer")
    profile.cures(CUT, *command, options=["--call-graph", "fp"])
    assert "turns_70k" in sonde("export", "--format", "folded").stdout


@pytest.mark.needs("root")
def test_root_is_not_told_to_be_root(profile, sonde, run):
    Path("a.c").write_text("#include <signal.h>\n#include <string.h>\n#include <unistd.h>\n" + SPIN + """
__attribute__((noipa)) void tall(void) { char room[SIZE]; memset(room, 1, SIZE); spin(); asm("" :: "m"(room)); }
int main(int count, char **words) { kill(getppid(), count > 1 ? SIGSTOP : 0); tall(); kill(getppid(), SIGCONT); }""")
    run("gcc", "-O2", "-DSIZE=2000000", "a.c", "-o", "tall")
    run("gcc", "-O2", "-DSIZE=2000000", "-fno-omit-frame-pointer", "a.c", "-o", "framed")
    assert "as root" not in profile.warns("copies at most 1 MB.*--call-graph fp", "./tall", options=["-F", 100])
    profile.cures(CUT, "./framed", options=["--call-graph", "fp"])
    run("gcc", "-O2", "-DSIZE=900000", "a.c", "-o", "starving")
    record = ["record", "-g", "-e", "cpu-clock:u", "-F"]
    said = sonde(*record, 2000, "./starving", "stop the recorder").stderr
    assert "the buffer for stacks was full; sample less often" in said and "as root" not in said
    assert CUT not in sonde(*record, 4, "./starving", "stop the recorder").stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is written for x86-64")
def test_code_without_unwind_tables(profile, build):
    profile.warns("give assembly code .cfi directives", build("bare_assembly.c"))
    profile.cures(CUT, build("bare_assembly.c", "-DCFI"))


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
    profile.warns(rf"\[cut: {reason}\] \(record as root with plain -g", *command, env={"SONDE_STACKS": "dump"})
    profile.cures(CUT, *command)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is written for x86-64")
@pytest.mark.needs("root")
def test_another_stack_that_the_recorder_has_not_met_yet(sonde, build):
    program = build("foreign_frames.c", "-O2", "-fno-stack-clash-protection", "-fno-stack-protector")
    record = ["record", "-g", "-e", "cpu-clock:u", "-F", 500, "--"]
    unmet = sonde(*record, "sh", "-c", f"kill -STOP $PPID; {program} afar; kill -CONT $PPID").stderr
    assert "[cut: caller on another stack] (record for longer" in unmet and "as root" not in unmet
    assert any(CUT not in sonde(*record, program, "afar").stderr for _ in range(TRIES))


@pytest.mark.needs("root", "tracefs")
def test_a_return_address_that_a_probe_replaced(profile, sonde, run):
    """A function that ends in a tail call gets the kernel's return probe."""
    Path("a.c").write_text(SPIN + """__attribute__((noipa)) void outer(void) { spin(); }
int main(void) { outer(); return 0; }""")
    run("gcc", "-O2", "-g", "a.c", "-o", "probed")
    event = f"hiding_{os.getpid()}:hit"
    sonde("probe", "-x", "./probed", "--add", f"{event}=outer%return")
    try:
        command = [sonde.path, "stat", "-e", f"{event}*", "./probed"]
        profile.warns(r"\[cut: hidden by a probe\] \(record as root", *command, env={"SONDE_STACKS": "dump"})
        profile.cures(CUT, *command)
        assert share(ending_in(stacks(sonde), "spin"), rf"{MAIN};spin") > 0.95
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
    profile.warns(r"\[cut: too many frames\] \(record with -g", *command, options=["--call-graph", "fp"])
    profile.cures(CUT, *command)


@pytest.mark.needs("kernel")
def test_full_branch_records(sonde, simulated, build):
    def record(*options):
        return sonde("record", *options, "--", build("stack_shapes.c", "-fno-omit-frame-pointer"), "deep", 200,
                     env=simulated("intel-server").with_samples()).stderr
    assert "[cut: branch records full] (record with -g" in record("--call-graph", "lbr")
    assert "branch records full" not in record("-g")


def test_a_damaged_frame(profile, build):
    command = [build("stack_shapes.c", "-fno-omit-frame-pointer"), "smashed", 200]
    profile.warns("record with --call-graph fp", *command)
    profile.cures(CUT, *command, options=["--call-graph", "fp"])


def test_too_few_samples(profile, build):
    profile.warns("record longer, or sample more often", build("cpu_work.c"), "spin", 50)
    profile.cures("with only", build("cpu_work.c"), "spin", 50, options=["-F", 5000])
    profile.cures("with only", build("cpu_work.c"), "spin", 250)


def test_a_timer_that_cannot_keep_up(sonde, build):
    def said(rate):
        return sonde("record", "-g", "-e", "cpu-clock:u", "-F", rate, "--", build("cpu_work.c"), "spin", 50).stderr

    if "cannot keep up, so sample less often" not in said("max"):
        pytest.skip("this timer keeps up, or this kernel does not count the ticks that it skips")
    assert any("keep up" not in said(1000) for _ in range(TRIES))


def test_the_recorder_and_the_report_give_one_margin(sonde):
    """At a frequency, the periods of page faults vary widely, which widens it."""
    recorded = sonde("record", "-e", "page-faults:u", "-F", 500, "--", "/usr/bin/python3", "-c", "import json").stderr
    margins = [re.findall(r"may be (\d+) points off", said) for said in (recorded, sonde("report").stderr)]
    assert margins[0] == margins[1] != []


def test_short_threads_at_a_higher_rate(profile, build):
    command, alone = [build("cpu_work.c"), "short", 2000], {"SONDE_SAMPLING": "threads"}
    profile.warns(r"too short for their own counters \(record as root, or raise -F", *command, env=alone)
    profile.cures("too short", *command, env=alone, options=["-F", 50000])


def test_a_file_that_has_no_id(sonde, perf, build):
    program = shutil.copy(build("cpu_work.c"), "./app")
    perf("record", "-o", "perf.data", "--no-buildid", "-e", "cpu-clock:u", "--", program, "spin", 100)
    Path("elsewhere").mkdir()
    Path("app").rename("elsewhere/app")
    assert "pass --symfs with a folder that has the recorded one" in sonde("report").stderr
    assert UNNAMED not in sonde("report", "--symfs", "elsewhere").stderr
    shutil.copy("elsewhere/app", "app")
    assert "if it is the same, pass --symfs /" in sonde("report").stderr
    assert UNNAMED not in sonde("report", "--symfs", "/").stderr


def test_a_date_that_is_only_the_files(sonde, perf):
    def said(recorder, *options):
        recorder("record", "-o", "perf.data", "-e", "cpu-clock:u", *options, "true")
        return [sonde("export", "--format", name, "-o", "out").stderr for name in ("pprof", "firefox", "folded")]

    assert ["does not hold its date" in each for each in said(perf)] == [True, True, False]
    assert "its date" not in "".join(said(perf, "-k", "mono") + said(sonde))


@pytest.mark.unsanitized
def test_attaching_again_finds_a_missed_thread(sonde, run, build):
    process = run.start(build("cpu_work.c"), "helper", 600000, "ready", "join")
    process.stdout.readline()
    print(file=process.stdin, flush=True)
    [helper] = set(os.listdir(f"/proc/{process.pid}/task")) - {str(process.pid)}
    hiding = {"LD_PRELOAD": build("hidden_thread.c", "-shared", "-fPIC"), "HIDDEN_THREAD": helper}
    attach = ["record", "-p", process.pid, "--", "sleep", 1]
    assert any("missed at attach (attach again" in sonde(*attach, env=hiding).stderr for _ in range(TRIES))
    assert "missed at attach" not in sonde(*attach).stderr


@pytest.mark.needs("root")
def test_rings_that_the_locked_memory_keeps_small(unprivileged, run, build):
    def said(limit):
        work = [build("cpu_work.c"), *"ready wait spin 25 ready wait".split()]
        recorder = run.start("prlimit", f"--memlock={limit}", "setpriv", "--reuid", unprivileged.uid, unprivileged.path,
                             "record", "-g", "-e", "cpu-clock:u", "-F", 1000, "--", *work)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        return recorder.communicate("\n")[1]

    enough, most = os.cpu_count() << 22, resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 0 or 0 <= most < enough:
        pytest.skip("the limit on locked memory cannot be varied here")
    assert "allow larger rings with 'ulimit -l'" in said(0)
    assert "ulimit" not in said(enough)


def test_a_script_that_asks_for_the_date(sonde, perf):
    def run_script(*options):
        perf("record", "-o", "perf.data", "-e", "page-faults:u", "-c", 1, *options, "true")
        return sonde("stap", "-i", "perf.data", "-e", "probe perf.sw.page_faults { println(gettimeofday_s()) }")

    assert run_script().stderr.count("give perf record -k mono") == 1
    dated = run_script("-k", "mono")
    assert "its date" not in dated.stderr and int(dated.stdout.split()[0]) == pytest.approx(time.time(), abs=600)
