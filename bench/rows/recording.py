"""What recording with whole stacks costs, and what it yields."""
import functools
import os
import re
import shutil
from pathlib import Path

from harness import PERF, SONDE, WORKLOADS, Timing, environment, need, need_root, row, run, side_by_side, timed
from recordings import COMPILE, count_samples

AT_4_KHZ = ("record", "-e", "cpu-clock", "-F", "4000", "-o", "perf.data")
LARGE_DUMPS = ("--call-graph", "dwarf,65528")
ROOT_FRAME = re.compile(r"\b(__libc_start_main\w*|start_thread|_dl_start|_start)\b")


def share_reaching_root(tool, *options):
    run(tool, "record", "-e", "cpu-clock", "-F", "200", "-o", "perf.data", *options, "--", *COMPILE)
    text = run(tool, "script", "-i", "perf.data", "-F", "tid,ip,sym", "--no-inline", "--max-stack", "10000")
    stacks = text.strip().split("\n\n")
    assert len(stacks) == count_samples("perf.data")[0]
    return f"{sum(bool(ROOT_FRAME.search(stack)) for stack in stacks) / len(stacks):.1%}"


@row("stacks-whole", "Stacks that reach their root, clang compile", target="about 97%")
def _():
    need(COMPILE[0], PERF)
    return {"sonde": share_reaching_root(SONDE, "-g"), PERF: share_reaching_root(PERF, "--call-graph", "dwarf"),
            f"{PERF}, 64 KB dumps": share_reaching_root(PERF, *LARGE_DUMPS)}


@functools.cache
def recorded_compile(tool, *options, runs):
    """Returns the time of a compile recorded at 4 kHz, and the bytes per sample."""
    need(COMPILE[0], tool)
    timing = timed(tool, *AT_4_KHZ, *options, "--", *COMPILE, cap=60, runs=runs)
    return timing, os.path.getsize("perf.data") / count_samples("perf.data")[0]


def recorded_compiles():
    return {"sonde": recorded_compile(SONDE, "-g", runs=2),
            f"{PERF}, 64 KB dumps": recorded_compile(PERF, *LARGE_DUMPS, runs=1)}


@row("record-size", "Bytes per sample on it", target="650 or fewer")
def _():
    return {tool: f"{size:,.0f}" for tool, (_, size) in recorded_compiles().items()}


@row("record-overhead", "Time added to it at 4 kHz", target="4x")
def _():
    recorded = recorded_compiles()
    alone = timed(*COMPILE, cap=60, runs=2).seconds
    floor = recorded_compile(PERF, runs=1)[0].seconds - alone
    added = {tool: timing.seconds - alone for tool, (timing, _) in recorded.items()}
    return {**{tool: Timing(seconds) if seconds > 0 else "within the noise" for tool, seconds in added.items()},
            f"{PERF} with no stacks": str(Timing(max(floor, 0))), "the compile alone": f"{alone:.2f} s"}


def lost_when_busy(**user):
    need("python3-dbg")
    os.chmod(".", 0o777)
    sonde, workload = (shutil.copy(path, Path.cwd()) for path in (SONDE, WORKLOADS / "interpret.py"))
    busy = f"python3-dbg {workload} 3 & " * os.cpu_count() + "wait"
    run(sonde, *AT_4_KHZ, "-g", "--", "sh", "-c", busy, env=environment(Path.cwd()), **user)
    samples, lost = count_samples("perf.data")
    return {"sonde": f"{lost:,} of {samples + lost:,}"}


@row("lost-root", "Samples lost at 4 kHz with `-g`, all cores busy, as root", target="none")
def _():
    need_root()
    return lost_when_busy()


@row("lost-user", "The same, not as root", target="none")
def _():
    return lost_when_busy(**({"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}))


@row("record-true", "`record true`", target="10x")
def _():
    return side_by_side("record", "-o", "perf.data", "true", check=None)


@row("record-memory", "The recorder's memory at 4 kHz with `-g`, python3-dbg", target="flat")
def _():
    need("python3-dbg")
    memory = {seconds: timed(SONDE, *AT_4_KHZ, "-g", "--", "python3-dbg", WORKLOADS / "interpret.py", seconds).memory
              for seconds in (2, 8)}
    return {"sonde": ", ".join(f"{size / 1e6:.0f} MB after {seconds} s" for seconds, size in memory.items())}
