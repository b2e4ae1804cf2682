"""Live commands let go of dead processes and their binaries, and keep the names of the live ones."""
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import wait_for
from support.recorder import Controlled, folded

pytestmark = pytest.mark.needs("events")
CLOCK = ("-e", "cpu-clock:u", "-F", 10000)
VISITORS = 400


class Churn:
    def __init__(self, run, program):
        shutil.copy(program, "resident")
        self.process = run.start("./resident", program)
        self.pid = self.process.pid
        self.visit(0)

    def visit(self, count):
        self.process.stdin.write(f"{count}\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline() == "done\n"

    def outlast(self, tool):
        """Runs many programs once each. The tool must take them up, and then hold only the last few."""
        def held():
            maps = Path(f"/proc/{tool.pid}/maps").read_text()
            return set(map(int, re.findall(r"/visitor(\d+)", maps)))

        def settled():
            self.visit(4)
            numbers = held()
            return numbers and min(numbers) >= VISITORS

        wait_for(lambda: self.visit(1) or held(), "the first visitor")
        descriptors = len(os.listdir(f"/proc/{tool.pid}/fd"))
        self.visit(VISITORS)
        wait_for(settled, "the visitors to be forgotten")
        wait_for(lambda: len(os.listdir(f"/proc/{tool.pid}/fd")) <= descriptors + 4, "descriptors to close")


@pytest.fixture
def churn(run, build):
    return Churn(run, build("churn.c", "-pthread"))


@pytest.mark.threads
def test_the_recorder(sonde, churn):
    recorder = Controlled(sonde, *CLOCK, "--call-graph", "dwarf", "--switch-output=signal", "-p", churn.pid)
    churn.outlast(recorder.process)
    recorder.process.send_signal(signal.SIGUSR2)
    wait_for(lambda: list(Path().glob("perf.data.2*")), "the first file")
    churn.visit(0)
    recorder.finish()
    last = max(Path().glob("perf.data.2*"))
    assert any(stack[:2] == ("resident", "_start") and "resident_work" in stack for stack in folded(sonde, last))
    assert "/visitor0" not in sonde("script", "--show-mmap-events", "-i", last).stdout


@pytest.mark.threads
@pytest.mark.parametrize("options", [("-z",), ("-g",), ("-g", "--sort", "comm,dso,sym,srcline")], ids=" ".join)
def test_top(sonde, churn, options):
    with open("tables", "w") as tables:
        top = sonde.start("top", "--stdio", "-d", "10ms", *CLOCK, *options, "-p", churn.pid, stdout=tables)
    wait_for(lambda: churn.visit(0) or "resident_work" in Path("tables").read_text(), "a first table")
    Path("resident").unlink()
    churn.outlast(top)
    seen = Path("tables").stat().st_size

    def named():
        churn.visit(0)
        return re.search(r"resident +resident +\[\.\] resident_work", Path("tables").read_text()[seen:])

    wait_for(named, "the live process's names")
    top.send_signal(signal.SIGINT)
    assert top.wait(120) == 0
    text = Path("tables").read_text()
    assert re.search(r"visitor\d+ +visitor\d+ +\[\.\] visitor_work", text)
    assert not re.search(r"(visitor\d+) +(?!\1 )visitor\d+", text)


@pytest.mark.threads
def test_the_screen_keeps_its_zoom_folds_and_annotation(sonde, terminal, churn):
    terminal.start(sonde.path, "top", "-g", "--no-children", "-d", "20ms", *CLOCK, "-p", churn.pid)
    wait_for(lambda: churn.visit(0) or "resident_work" in terminal.screen(), "a first screen")
    terminal.press("t", "Enter")
    for _ in range(10):
        churn.visit(20)
    wait_for(lambda: churn.visit(0) or "_start" in terminal.screen(), "the open call chain")
    terminal.wait("thread resident", without=["visitor"])
    terminal.press("a")
    churn.visit(100)
    wait_for(lambda: churn.visit(0) or re.search(r"\([1-9]\d* samples\)", terminal.screen()), "samples")
    terminal.wait("resident_work  /")
    terminal.press("q", "q")
    terminal.finish()


def start_trace(sonde, churn, *options):
    with open("hits", "w") as hits:
        trace = sonde.start("trace", "--json", *options, "-p", churn.pid, stdout=hits)
    wait_for(lambda: churn.visit(1) or "/visitor" in Path(f"/proc/{trace.pid}/maps").read_text(), "tracing")
    Path("resident").unlink()
    return trace


def end_trace(trace):
    trace.send_signal(signal.SIGINT)
    errors = trace.communicate(timeout=120)[1]
    assert "Sanitizer" not in errors, errors
    return [json.loads(line) for line in Path("hits").read_text().splitlines()]


def test_trace_by_symbol(sonde, churn):
    trace = start_trace(sonde, churn, *CLOCK, "--by", "dso,sym")
    churn.outlast(trace)
    churn.visit(0)
    rows = [(row["dso"], row["sym"]) for row in end_trace(trace)[-1]["rows"]]
    assert rows[0] == ("resident", "resident_work")
    assert not [sym for dso, sym in rows if dso == "resident" and sym.startswith("0x")]


def test_trace_keeps_the_stacks_that_it_counts_by(sonde, churn):
    trace = start_trace(sonde, churn, *CLOCK, "--filter", 'comm == "resident"', "--by", "stack")
    churn.outlast(trace)
    stacks = [row["stack"] for row in end_trace(trace)[-1]["rows"]]
    assert len([stack for stack in stacks if stack[:3] == ["spin", "resident_work", "main"]]) == 1


@pytest.mark.needs("root", "tracefs")
def test_trace_keeps_a_system_call_that_is_under_way(sonde, build):
    shutil.copy(build("churn.c", "-pthread"), "resident")
    hits = sonde("trace", "--json", "-g", "-e", "read", "--", "./resident", "./resident", input=f"{VISITORS}\n").stdout
    waits = [hit for hit in map(json.loads, hits.splitlines()) if "wait_at_gate" in str(hit["stack"])]
    assert [(hit["comm"], hit["ret"]) for hit in waits] == [("resident", 1)]


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", [("record", "--call-graph", "dwarf", "--switch-output=signal"),
                                     ("top", "--stdio", "-z", "-d", "10ms"), ("trace", "--by", "sym")],
                         ids=lambda command: command[0])
def test_memory_stays_flat_over_many_threads(sonde, churn, command):
    tool = sonde.start(*command, "-e", "cpu-clock:u", "-F", 1000, "-p", churn.pid, stdout=subprocess.DEVNULL)

    def memory_after(batches):
        for _ in range(batches):
            churn.visit(-250)
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{tool.pid}/status").read_text())[1])

    early = memory_after(12)
    growth = memory_after(28) - early
    assert growth < 6000 and tool.poll() is None  # KB
