"""Code that a program has moved to anonymous memory keeps its file's names."""
import subprocess
from pathlib import Path

import pytest

from support import PROGRAMS, perfdata as pd
from support.names import stacks
from support.recorder import Controlled
from support.report import totals

HUGE = 2 << 20


@pytest.fixture(params=["", "-no-pie", "-fuse-ld=lld", "-Wl,-z,noseparate-code", "page", "library", "library page"])
def command(request, build, run):
    if request.param.startswith("library"):
        run("gcc", "-O2", "-falign-functions=4096", "-shared", "-fPIC", PROGRAMS / "moved_text.c", "-o", "libmoved.so")
        run("gcc", Path("libmoved.so").resolve(), "-o", "program")
        return ["./program", *request.param.split()[1:]]
    if request.param == "page":
        return [build("moved_text.c", "-falign-functions=4096"), "page"]
    return [build("moved_text.c", *request.param.split())]


def assert_named(sonde):
    found = stacks(sonde)
    right = sum(weight for stack, weight in found.items() if stack[0] == "_start" and stack[-2:] == ("main", "spin"))
    assert right > 0.8 * sum(found.values())


@pytest.mark.needs("events")
def test_launched(sonde, command):
    sonde("record", "-g", "-e", "cpu-clock:u", "--", *command, input="\n" * (4 if "./program" in command else 1))
    assert_named(sonde)


@pytest.mark.needs("events")
def test_attached(sonde, run, command):
    program = run.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    program.stdout.readline()
    recorder = Controlled(sonde, "-g", "-e", "cpu-clock:u", "-p", program.pid)
    recorder.tell("enable")
    print(file=program.stdin, flush=True)
    program.stdout.readline()
    recorder.finish()
    assert_named(sonde)


@pytest.mark.parametrize("start, size, owner", [(HUGE, 2 * HUGE, "libbig.so"), (HUGE + 4096, 8192, "[JIT] tid 7"),
                                                (HUGE, 8 * HUGE, "[JIT] tid 7")])
def test_a_jit_may_follow_an_unloaded_library(sonde, start, size, owner):
    base, recording = 1 << 40, pd.Recording()
    recording.mmap(7, 0x400000, 4096, "/nowhere/program", time=1)
    recording.mmap(7, base + 4096, 5 * HUGE, "/nowhere/libbig.so", time=2)
    recording.mmap(7, base + start, size, "//anon", time=3)
    recording.sample(7, base + start, time=4)
    recording.write(Path("perf.data"))
    assert list(totals(sonde, "perf.data", "dso")) == [owner]
