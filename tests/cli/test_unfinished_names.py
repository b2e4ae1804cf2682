"""A pipe, and the file of a recorder that was killed, carry names among their records."""
import os
import subprocess
from pathlib import Path

import pytest

from support import wait_for
from support.names import forget, hottest, place, stacks, symbols

pytestmark = pytest.mark.needs("events")
LONG_NAME = "program-" + "x" * 100


def assert_named(sonde, data="perf.data"):
    found = stacks(sonde, data=data)
    assert sum(weight for stack, weight in found.items() if stack[-2:] == ("main", "spin")) > 0.8 * sum(found.values())


def assert_perf_reads(tool, data):
    result = tool("report", "--stdio", "--header", "-I", "-i", data)
    assert "cpu-clock" in result.stdout and "WARNING" not in result.stderr and "failed" not in result.stderr
    return result.stdout


@pytest.mark.threads
@pytest.mark.parametrize("options", [[], ["-z"], ["--overwrite"]])
def test_pipe(sonde, build, home, options):
    program = place(build("moved_text.c"))
    data = sonde("record", "-g", "-e", "cpu-clock:u", *options, "-o", "-", "--", program, input=b"\n\n",
                 text=False).stdout
    Path("perf.data").write_bytes(data)
    program.unlink()
    forget(home)
    assert_named(sonde)
    assert b"main;spin" in sonde("export", "--format", "folded", "-i", "-", input=data, text=False).stdout


def test_perf_reads_a_pipe_with_its_topology(sonde, perf, perf_new, build):
    sonde("record", "-e", "cpu-clock:u", "--", "true")
    data = sonde("record", "-e", "cpu-clock:u", "-o", "-", "--", place(build("moved_text.c"), LONG_NAME), input=b"\n",
                 text=False).stdout
    Path("pipe.data").write_bytes(data)

    def siblings(text):
        return [line for line in text.splitlines() if "sibling" in line]

    expected = siblings(perf("report", "--header-only", "-I").stdout)
    assert expected == siblings(sonde("report", "--header-only", "-I", "-i", "pipe.data").stdout) != []
    for tool in perf, perf_new:
        assert siblings(assert_perf_reads(tool, "pipe.data")) == expected


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_killed_recorder(sonde, perf, build, home, options):
    program = place(build("moved_text.c"))
    recorder = sonde.start("record", "-g", "-e", "cpu-clock:u", *options, "--", program, stdin=subprocess.PIPE,
                           stdout=subprocess.PIPE)
    for _ in range(4):
        recorder.stdout.readline()
        print(file=recorder.stdin, flush=True)
    wait_for(lambda: sum(symbols(sonde).values()) > 200)
    recorder.kill()
    recorder.communicate()
    program.unlink()
    forget(home)
    assert_named(sonde)
    if not options:
        assert_perf_reads(perf, "perf.data")
    sonde("repair", "-o", "whole.data")
    assert_named(sonde, "whole.data")


def test_jit_code_in_a_pipe(sonde, build, home):
    result = sonde("record", "-e", "cpu-clock:u", "-o", "-", "--", build("tiny_jit.c"), "map", text=False)
    Path("perf.data").write_bytes(result.stdout)
    os.unlink(next(word for word in result.stderr.split() if word.startswith("/tmp/perf-")))
    forget(home)
    assert hottest(sonde) in ("first", "second")
