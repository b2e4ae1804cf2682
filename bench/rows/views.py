"""The web page, the terminal UI and top."""
import contextlib
import os
import select
import statistics
import subprocess
import sys
import termios
import time
from pathlib import Path

from harness import CACHE, PERF, SONDE, TOP, Timing, compiled, environment, need, row, run
from recordings import recording
from rows.files import SAMPLY, against_samply

sys.path.append(str(TOP / "tests"))
from support.chromium import Chromium  # noqa: E402

EXPORT = (SONDE, "export", "--format", "html", "-o", "page.html", "-i")
KEYS = ["\x1bOB", "\r", "e", "E", "\x1b[6~", "\x1bOF", "C", "\x1bOH", "t", "t", "d", "d", "F", "a"]


@row("page-export", "The web page, node, {samples} samples" + SAMPLY, target="3x")
def _():
    return against_samply(recording("node-1m"), "html", runs=3)


@row("page-draw", "That page in Chromium", target="under 10 MB, drawn in 1 s, zoomed in 100 ms")
def _():
    need("chromium")
    run(*EXPORT, recording("node-1m"))
    with contextlib.closing(Chromium()) as browser:
        drawn = statistics.median(browser.open("page.html") for _ in range(3))
        zooms = []
        for inverted in ("false", "true"):
            browser.js(f"page.reshape({inverted}, 0)")
            for _ in range(4):
                browser.settle()
                start = browser.js("""(() => {
                    const start = performance.now(), {flame} = page;
                    flame.zoom(flame.zoomed.children()[0] ?? flame.root);
                    return start;
                })()""")
                zooms.append(browser.settle() - start)
    size = Path("page.html").stat().st_size
    return {"sonde": f"{size / 1e6:.1f} MB, drawn in {drawn:.0f} ms, slowest of 8 zooms {max(zooms):.0f} ms"}


@contextlib.contextmanager
def on_a_terminal(*command):
    """Yields the process and the terminal's other end."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (50, 160))
    process = subprocess.Popen(["setsid", "--ctty", *map(str, command)], stdin=theirs, stdout=theirs, stderr=theirs,
                               env={**environment(CACHE), "TERM": "xterm-256color"})
    try:
        yield process, ours
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def read_until(terminal, text, seconds, seen=None):
    """Returns how long the text took to come, or `seconds`. What was read is added to the bytearray `seen`."""
    start, seen = time.perf_counter(), bytearray() if seen is None else seen
    while text not in seen:
        if not select.select([terminal], [], [], max(0, start + seconds - time.perf_counter()))[0]:
            return seconds
        seen += os.read(terminal, 1 << 16)
    return time.perf_counter() - start


def first_screen(path):
    with on_a_terminal(SONDE, "report", "-i", path) as (_, terminal):
        return read_until(terminal, b"Children", 30)


@row("tui-first", "The terminal UI's first screen, node, {samples} samples", target="0.5 s")
def _():
    path = recording("node-1m")
    return {"sonde": Timing(statistics.median(first_screen(path) for _ in range(3)))}


@row("tui-keys", "Its slowest key, of moving, opening all, zooming and annotating", target="50 ms")
def _():
    times = {}
    with on_a_terminal(SONDE, "report", "-i", recording("node-1m")) as (_, terminal):
        read_until(terminal, b"Children", 30)
        for key in KEYS:
            read_until(terminal, b"\0", 0.1)
            os.write(terminal, key.encode())
            times[key] = max(times.get(key, 0), read_until(terminal, b"\x1b", 5))
    slowest = max(times, key=times.get)
    return {"sonde": f"{Timing(times[slowest])} ({slowest!r})"}


def cpu_seconds(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def cost_of_top(tool, *options, seconds=2):
    """Its share of a core over one update, after it has started."""
    target = subprocess.Popen([compiled(TOP / "tests/programs/views.c")], env={"ROUNDS": "1000"})
    try:
        with on_a_terminal(tool, "top", *options, "-p", target.pid) as (top, terminal):
            shown = bytearray()
            read_until(terminal, b"\0", 1, shown)
            before = cpu_seconds(top.pid)
            read_until(terminal, b"\0", seconds, shown)
            assert tool != SONDE or (b"[.] " in shown and b" lost" not in shown), f"it showed {shown[-2000:]}"
            return f"{(cpu_seconds(top.pid) - before) / seconds:.1%}"
    finally:
        target.kill()
        target.wait()


@row("top", "`top` on one busy process, share of a core", target="under 3%")
def _():
    return {"sonde": cost_of_top(SONDE), PERF: cost_of_top(PERF)}


@row("top-stacks", "`top -g` on that", target="under 3%")
def _():
    return {"sonde": cost_of_top(SONDE, "-g")}
