"""Python's functions in stacks. tests/guest/test_python.py has them on other kernels and on arm64."""
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import wait_for
from support.pythons import (DEBIAN, SCRIPTS, VERSIONS, assert_shapes, impossible_stacks, in_python, interpreter,
                             is_cut, samples)

pytestmark = pytest.mark.needs("root")
SHAPES = (SCRIPTS / "shapes.py", "0.02")
LIBRARY = next(Path("/usr/lib").glob("*/libpython3.11.so.1.0"), None)
LIBC = next(Path("/usr/lib").glob("*-linux-gnu/libc.so.6"))
NO_EBPF = {"SONDE_STACKS": "dump"}


def record(sonde, *command, options=("-g", "-F", "1000"), **more):
    return sonde("record", "-e", "cpu-clock", *options, "--", *command, **more)


def names(stack):
    return ";".join(frame.name for frame in stack)


def innermost(found, name):
    """The stacks whose innermost Python function has this name."""
    stacks = {stack: count for stack, count in found.items() if in_python(stack) and in_python(stack)[-1].name == name}
    assert stacks, f"{name} has no samples"
    return stacks


@pytest.mark.parametrize("version", VERSIONS)
def test_stacks_are_the_interpreters_own(sonde, version):
    printed = record(sonde, interpreter(version), "-S", *SHAPES).stdout
    assert_shapes(samples(sonde), printed)


@pytest.mark.parametrize("version", ["3.9", "debian", "3.12", "3.14", "3.15"])
def test_frames_lie_among_the_native_ones(sonde, version):
    record(sonde, interpreter(version), "-S", SCRIPTS / "callback.py")
    for stack in innermost(samples(sonde), "compare"):
        assert re.match(r"_start;.*;<module>;(.*;)?order;.*;ffi_call;.*qsort.*;compare\b", names(stack))
        assert re.search(r"_PyEval_EvalFrame[^;]*;compare\b", names(stack))


@pytest.mark.threads
@pytest.mark.parametrize("version", ["3.10", "debian", "3.12", "3.14t", "3.15"])
def test_no_stack_is_torn_and_freed_code_lends_no_name(sonde, version):
    record(sonde, interpreter(version), "-S", SCRIPTS / "restless.py", "0.4", options=("-g", "-F", "8000"))
    found = samples(sonde, frames="source")
    assert not impossible_stacks(found)
    assert len({frame.name for stack in found for frame in stack if "_made_" in frame.name}) > 20
    assert sum(count for stack, count in found.items() if is_cut(stack)) < 0.01 * sum(found.values())


@pytest.mark.parametrize("how", ["shared", "static", "loaded late"])
def test_embedded(sonde, build, how):
    archive = next(Path("/usr/lib/python3.11").glob("config-*/libpython3.11.a"))
    flags = {"shared": [LIBRARY], "static": [archive, "-no-pie", "-lm", "-lz", "-lexpat"],
             "loaded late": [f'-DLIBRARY="{LIBRARY}"']}[how]
    printed = record(sonde, build("python/embeds.c", *flags), "-S", *SHAPES).stdout
    found = samples(sonde)
    assert_shapes(found, printed)
    assert any(re.search("main;host_function;.*;<module>;.*spin", names(stack)) for stack in found)


def test_in_a_container(sonde, tmp_path):
    """Its interpreter and its script exist only in its own mounts."""
    (tmp_path / "inner").mkdir()
    printed = record(sonde, "unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec",
                     'mount -t tmpfs none inner; cp "$0" "$1" inner; inner/python3.11 -S inner/shapes.py "$2"',
                     DEBIAN, *SHAPES).stdout
    assert_shapes(samples(sonde), printed)


def test_short_lived_processes(sonde):
    program = "def brief_$n():\n for _ in range(200000): pass\nbrief_$n()"
    record(sonde, "sh", "-c", f'for n in $(seq 20); do "$0" -S -c "{program}"; done', DEBIAN, options=["-g"])
    seen = {frame.name for stack in samples(sonde) for frame in stack if frame.name.startswith("brief_")}
    # On a busy machine, one can be gone before the recorder has met it.
    assert seen <= {f"brief_{number}" for number in range(1, 21)} and len(seen) >= 16


def test_frozen_modules_are_named(sonde):
    """Their names lie in pages of the program that nothing has touched."""
    record(sonde, DEBIAN, "-c", "import json, decimal, argparse", options=("-g", "-F", "10000"))
    frames = {frame for stack in samples(sonde) for frame in stack}
    assert not [frame for frame in frames if "unreadable" in frame.name + frame.file]
    assert any(frame.name == "FileFinder.find_spec" and frame.line for frame in frames)


def test_deep_recursion(sonde):
    program = ("import sys\nsys.setrecursionlimit(9999)\n"
               "def down(n): return down(n - 1) if n else work()\ndef work(): sum(range(3 * 10**6))\n"
               "down(3000)\ndown(5000)")
    record(sonde, DEBIAN, "-S", "-c", program, options=("-g", "-F", "500"))
    stacks = innermost(samples(sonde), "work")
    assert {len(in_python(stack)) for stack in stacks if not is_cut(stack)} == {3003}
    assert {stack[0].name for stack in stacks if is_cut(stack)} == {"[cut: too many frames]"}
    assert "4,096" in sonde("report", "--health").stdout


def test_the_summary_names_a_stripped_library(sonde, run):
    Path("work.c").write_text("static void hidden(void) { for (volatile int i = 1 << 27; i--;); }\n"
                              "void (*work)(void) = hidden;")
    run("gcc", "-shared", "-fPIC", "-s", "work.c", "-o", "libwork.so")
    program = ("from ctypes import *\n"
               "def caller(): CFUNCTYPE(None).in_dll(CDLL('./libwork.so'), 'work')()\ncaller()")
    result = sonde("profile", "-F", "500", "--", DEBIAN, "-S", "-c", program)
    assert re.search(r"caller \(\d+% in libwork.so\)", result.stdout + result.stderr)


@pytest.fixture
def waiter(run):
    def start(version):
        process = run.start(interpreter(version), "-S", SCRIPTS / "waits.py", stdin=subprocess.PIPE)
        assert process.stdout.readline() == "ready\n"
        return process
    return start


@pytest.mark.parametrize("version", ["3.9", "debian", "3.12", "3.15"])
def test_wall_time_of_a_running_process(sonde, waiter, version):
    sonde("record", "--wall", "-F", "200", "-p", waiter(version).pid, "--", "sleep", "0.3")
    found = samples(sonde)
    text = (SCRIPTS / "waits.py").read_text().splitlines()
    for name, statement in ("sleeper", "time.sleep(1000)"), ("locked_out", "lock.acquire()"), \
            ("main", "posix.read(0, 1)"):
        assert {text[in_python(stack)[-1].line - 1].strip() for stack in innermost(found, name)} == {statement}
    assert {in_python(stack)[-1].name for stack in found if "[waiting for the GIL]" in names(stack)} == {"fighter"}


def test_pages_that_ebpf_cannot_read(sonde, run):
    process = run.start(DEBIAN, SCRIPTS / "cold.py", stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    sonde("record", "-g", "-F", "500", "-p", process.pid, "--", "sleep", "0.3")
    found = samples(sonde)
    assert {names(in_python(stack)[:3]) for stack in found if len(stack) > 1} == {
        f"<module>;cold_code;cold_{'name' * 100}"}
    assert not any(map(is_cut, found))


def test_page_faults(sonde):
    program = "def fill():\n return b'x' * (8 << 20)\nfill()"
    sonde("record", "-g", "-e", "page-faults", "-c", "1", "--", DEBIAN, "-S", "-c", program)
    assert {in_python(stack)[-1].line for stack in innermost(samples(sonde), "fill")} == {2}


@pytest.mark.needs("tracefs", "uprobes")
@pytest.mark.parametrize("what", [("-e", "syscalls:sys_enter_getppid"), ("-x", LIBC, "--probe", "getppid")])
def test_trace_by_stack(sonde, what):
    program = "import posix\nsum(range(10**6))\ndef asker():\n for _ in range(77): posix.getppid()\nasker()"
    said = sonde("trace", *what, "--by", "stack", "--", DEBIAN, "-S", "-c", program).stdout
    assert re.search(r"\b77\b", said) and re.search(r"asker.*<module>|<module>.*asker", said, re.DOTALL)


def test_top(sonde, waiter):
    top = sonde.start("top", "--stdio", "-g", "-d", "0.2", "-p", waiter("debian").pid)
    assert wait_for(lambda: "fighter" in top.stdout.readline())
    top.send_signal(signal.SIGINT)


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.15"])
def test_trampolines_serve_without_ebpf(sonde, version):
    result = sonde("profile", "-F", "1000", "--", interpreter(version), "-S", *SHAPES, env=NO_EBPF)
    assert "PYTHONPERFSUPPORT=1" in result.stderr and "a hot __init__" in result.stderr
    found = samples(sonde)
    assert sum(count for stack, count in found.items() if is_cut(stack)) < 0.02 * sum(found.values())
    spinning = {names(in_python(stack)) for stack in innermost(found, "spin")}
    assert {"<module>;sorting;sorting.<locals>.<lambda>;spin", "<module>;forks;spin", "in_thread;spin",
            "<module>;coroutines;outer_coroutine;inner_coroutine;spin", f"<module>;{'deep;' * 61}spin"} <= spinning
    assert not [stack for stack in innermost(samples(sonde, frames="source"), "spin")
                if ";spin;_PyEval_EvalFrameDefault" in names(stack)]
    pids = set(sonde("script", "-F", "pid", "-G").stdout.split())
    assert not [pid for pid in pids if os.path.exists(f"/tmp/perf-{pid}.map")]


def record_with_own_tmp(sonde, text, *arguments):
    return record(sonde, "unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none /tmp; exec "$@"', "sh",
                  interpreter("3.12"), "-S", "-X", "perf", "-c",
                  "import sys; exec(compile(sys.argv.pop(), 'shapes.py', 'exec'))", *arguments, text)


def test_trampolines_add_nothing_to_the_copied_frames(sonde):
    printed = record_with_own_tmp(sonde, SHAPES[0].read_text(), SHAPES[1]).stdout
    assert_shapes(samples(sonde), printed)


def test_the_trampolines_of_a_fork_that_ends_before_it_is_seen(sonde):
    record_with_own_tmp(sonde, f"""
import posix, time
def spin(seconds):
    while time.thread_time() < seconds: pass
def in_fork():
    spin(0.03)
spin(0.5)
posix.kill(posix.getppid(), {signal.SIGSTOP:d})
try:
    if not posix.fork():
        in_fork()
        posix._exit(0)
    posix.wait()
finally:
    posix.kill(posix.getppid(), {signal.SIGCONT:d})
""")
    forked = [stack for stack in samples(sonde) if ";in_fork;" in names(stack)]
    assert forked and not any(map(is_cut, forked))


def test_without_ebpf_an_older_version_gets_advice(sonde):
    said = sonde("profile", "--", DEBIAN, "-S", "-c", "sum(range(10**7))", env=NO_EBPF).stderr
    assert re.search(r"Python functions are not seen.*as root.*3\.12", said)
    assert "PYTHONPERFSUPPORT" not in said


@pytest.mark.parametrize("version, shown", [(0x036300F0, "3.99.0"), (0x030B00A2, "3.11.0a2")])
def test_an_unknown_version_is_not_guessed(sonde, run, tmp_path, version, shown):
    address = int(re.search(r"(\w+) R Py_Version", run("nm", "-D", DEBIAN).stdout)[1], 16)
    segments = re.findall(r"LOAD +(0x\w+) (0x\w+)", run("readelf", "-lW", DEBIAN).stdout)
    offset, start = [pair for pair in ((int(a, 16), int(b, 16)) for a, b in segments) if pair[1] <= address][-1]
    with open(shutil.copy(DEBIAN, tmp_path), "r+b") as program:
        program.seek(address - start + offset)
        program.write(version.to_bytes(4, "little"))
    said = record(sonde, tmp_path / DEBIAN.name, "-S", "-c", "sum(range(10**7))").stderr
    assert f"Python {shown} is unknown" in said
    assert not any(map(in_python, samples(sonde)))
