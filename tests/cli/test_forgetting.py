"""Live commands let go of dead processes and their binaries, and keep the names of the live ones."""
import os
import re
import shutil
import signal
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
