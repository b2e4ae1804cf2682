"""A runtime's functions keep their names in every kind of recording, and in the live commands."""
import re
import signal
from pathlib import Path

import pytest

from support import TOP, wait_for
from support.recorder import Controlled, folded, weight
from support.report import totals

pytestmark = pytest.mark.needs("root", "kernel")
PYTHON = ("/usr/bin/python3", TOP / "tests/programs/travelling.py")
CLOCK = ("-g", "-e", "cpu-clock")


class Worker:
    def __init__(self, process):
        self.process, self.pid = process, process.pid
        assert process.stdout.readline() == "ready\n"

    def work(self, order=""):
        print(order, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"


@pytest.fixture
def worker(run):
    return Worker(run.start(*PYTHON))


def assert_named(sonde, path="perf.data"):
    assert weight(folded(sonde, path), "<module>", "outer", "inner") > 20 * 10**6
    assert not re.search(r"^\s+[67][0-9a-f]{15} ", sonde("script", "-i", path, "--frames=all").stdout, re.M)


@pytest.mark.parametrize("options", [[], ["-z"], ["--overwrite"], ["-N", "-B"]], ids=str)
def test_pipe(sonde, perf, options):
    result = sonde("record", *CLOCK, *options, "-o", "-", "--", *PYTHON, input=b"\n", text=False)
    Path("perf.data").write_bytes(result.stdout)
    assert_named(sonde)
    if not options:
        assert totals(perf, "perf.data", "comm", field="sample") == totals(sonde, "perf.data", "comm", field="sample")


def test_perf_and_rewriting(sonde, perf, perf_new):
    sonde("record", *CLOCK, "-o", "first.data", "--", *PYTHON, input="\n")
    sonde("inject", "-b", "-i", "first.data", "-o", "perf.data")
    assert_named(sonde)
    assert "travelling.py" not in sonde("archive", "perf.data").stderr
    native = totals(sonde, "first.data", "dso", "--frames=native", field="sample")
    for tool in perf, perf_new:
        assert totals(tool, "first.data", "dso", field="sample") == native
        assert not tool("script", "-i", "first.data").stderr


def test_killed_recorder(sonde, worker):
    recorder = Controlled(sonde, *CLOCK, "-p", worker.pid)
    wait_for(lambda: worker.work() or Path("perf.data").stat().st_size > 100000)
    recorder.finish(signal.SIGKILL)
    assert_named(sonde)


@pytest.mark.threads
@pytest.mark.parametrize("options", [[], ["--overwrite"]], ids=str)
def test_each_file_of_a_series(sonde, worker, options):
    recorder = Controlled(sonde, *CLOCK, *options, "--switch-output=signal", "-p", worker.pid)
    for count in 1, 2:
        worker.work()
        recorder.process.send_signal(signal.SIGUSR2)
        wait_for(lambda: len(list(Path().glob("perf.data.2*"))) == count)
    recorder.finish()
    for path in sorted(Path().glob("perf.data.2*"))[:2]:
        assert_named(sonde, path)


@pytest.mark.threads
def test_the_flight_recorder_outlasts_the_forgetting(sonde, worker):
    recorder = Controlled(sonde, *CLOCK, "-F", 10000, "--overwrite", "-m", "32M", "-p", worker.pid)
    worker.work("fresh 1000")
    recorder.finish()
    assert_named(sonde)
    assert len({name for stack in folded(sonde) for name in stack}) > 30000


@pytest.mark.threads
def test_top_keeps_one_row_for_a_function_as_it_forgets(sonde, worker):
    with open("tables", "w") as tables:
        top = sonde.start("top", "--stdio", "-d", "50ms", *CLOCK, "-F", 10000, "--no-children", "-g", "-p", worker.pid,
                          stdout=tables)
    rows = re.compile(r"travelling.py +\[\.\] inner$", re.M)
    wait_for(lambda: worker.work() or rows.search(Path("tables").read_text()))
    worker.work("fresh 1000")
    top.send_signal(signal.SIGINT)
    top.wait(120)
    tables = Path("tables").read_text().split("# Samples")
    assert max(len(rows.findall(table)) for table in tables) == 1 and rows.search(tables[-1])
    assert "Sanitizer" not in top.stderr.read()


def test_the_key_in_top(terminal, sonde, worker):
    def shows(*texts):
        """A screen must stand still, so the worker rests once it has them."""
        return lambda screen: all(text in screen for text in texts) or worker.work()

    terminal.start(sonde.path, "top", "-q", *CLOCK, "-d", "300ms", "-p", worker.pid)
    terminal.wait(until=shows("source frames (v)", "] inner"))
    terminal.press("v")
    terminal.wait(until=shows("all frames (v)", "_PyEval_EvalFrameDefault"))
    terminal.press("v")
    assert "travelling.py" not in terminal.wait(until=shows("native frames (v)", "python3"))


def test_the_summary_of_wall_time(sonde):
    result = sonde("profile", "--wall", "--", *PYTHON, input="\n\n")
    assert re.search(r"%  rest \(\d+% in \S*nanosleep\S*\) +travelling.py", result.stdout)
    assert "%  rest (travelling.py:17) sleeps" in result.stdout
    # On a busy machine, the lines that wait for a CPU come first.
    assert re.search(r"%  travelling.py:(17 +time.sleep\(0.1\)|8 +while time)", result.stdout)
    assert re.search(r"%  inner( \(\d+% in \S+\))? +travelling.py", result.stdout)
    assert "not seen" not in result.stderr and "unnamed" not in result.stderr


@pytest.mark.needs("uprobes")
def test_trace_by_stack(sonde, run):
    libc = re.search(r"/\S+/libc.so.6", run("ldd", PYTHON[0]).stdout)[0]

    def stacks(*options):
        return sonde("trace", "-x", libc, "--probe", "clock_nanosleep", "--by", "stack", *options, "--", *PYTHON,
                     input="\n\n").stdout

    assert re.search(r"clock_nanosleep(.*\n)+.*rest.*\n.*<module>", stacks())
    assert "<module>" not in stacks("--frames=native")
