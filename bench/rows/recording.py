"""What recording with whole stacks costs, and what it yields."""
import functools
import os
import random
import re
import shutil
import statistics
from pathlib import Path

from harness import PERF, SONDE, WORKLOADS, compiled, environment, need, need_root, row, run, side_by_side, timed
from recordings import COMPILE, count_samples, nothing_lost

AT_4_KHZ = ("record", "-e", "cpu-clock", "-F", "4000", "-o", "perf.data")
LARGE_DUMPS = ("--call-graph", "dwarf,65528")
ROOT_FRAME = re.compile(r"\b(__libc_start_main\w*|start_thread|_dl_start|_start)\b")


def as_ordinary_user():
    """A copy of sonde that such a user can run, and the options of `run` that make one."""
    os.chmod(".", 0o777)
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    return shutil.copy(SONDE, Path.cwd()), {"env": environment(Path.cwd()), **user}


def share_reaching_root(tool, *options, command=COMPILE, **how):
    run(tool, "record", "-e", "cpu-clock", "-F", "200", "-o", "perf.data", *options, "--", *command, **how)
    text = run(tool, "script", "-i", "perf.data", "-F", "tid,ip,sym", "--no-inline", "--max-stack", "10000", **how)
    stacks = [stack for stack in text.strip().split("\n\n") if "[not sampled" not in stack]
    assert 0.9 < len(stacks) / (count_samples("perf.data")[0] if tool == PERF else nothing_lost()) <= 1
    return f"{sum(bool(ROOT_FRAME.search(stack)) for stack in stacks) / len(stacks):.1%}"


@row("stacks-whole", "Stacks that reach their root, clang compile", target="about 97%")
def _():
    need(COMPILE[0], PERF)
    return {"sonde": share_reaching_root(SONDE, "-g"), PERF: share_reaching_root(PERF, "--call-graph", "dwarf"),
            f"{PERF}, 64 KB dumps": share_reaching_root(PERF, *LARGE_DUMPS)}


@row("stacks-whole-user", "The same, not as root", target="about 97%")
def _():
    need(COMPILE[0])
    sonde, how = as_ordinary_user()
    command = [shutil.copy(word, ".") if isinstance(word, Path) else word for word in COMPILE]
    return {"sonde": share_reaching_root(sonde, "-g", command=command, **how)}


@row("record-size", "Bytes per sample on it", target="650 or fewer")
def _():
    def size(tool, *options):
        run(tool, *AT_4_KHZ, *options, "--", *COMPILE)
        samples = nothing_lost() if tool == SONDE else count_samples("perf.data")[0]
        return f"{os.path.getsize('perf.data') / samples:,.0f}"

    need(COMPILE[0], PERF)
    return {"sonde": size(SONDE, "-g"), f"{PERF}, 64 KB dumps": size(PERF, *LARGE_DUMPS)}


WAYS = {"alone": (), "sonde": (SONDE, *AT_4_KHZ, "-g", "--"), "no stacks": (SONDE, *AT_4_KHZ, "--"),
        "perf": (PERF, *AT_4_KHZ, *LARGE_DUMPS, "--"), "perf, no stacks": (PERF, *AT_4_KHZ, "--"),
        "profile": (SONDE, "profile", "--")}


def interleaved(ways, command, rounds):
    """{way: the figure that the command printed first, in each round}. Each round takes the ways in another order."""
    figures = {way: [] for way in ways}
    for number in range(rounds):
        for way in random.Random(number).sample(ways, len(ways)):
            figures[way].append(float(run(*WAYS[way], *command).split()[0]))
            if SONDE in WAYS[way]:
                nothing_lost()
            Path("perf.data").unlink(missing_ok=True)  # or its writing back would slow the next run
    return figures


@functools.cache
def timed_compiles(ways, rounds):
    need(COMPILE[0], PERF)
    return interleaved(ways, (compiled("elapsed.c"), *COMPILE), int(os.environ.get("SONDE_BENCH_RUNS", rounds)))


def added(figures, way, base, unit):
    """The median over the rounds of what `way` adds to `base`, as a share of `unit`, with its standard error."""
    shares = [(more - less) / unit for more, less in zip(figures[way], figures[base])]
    middle = statistics.median(shares)
    error = 1.86 * statistics.median(abs(share - middle) for share in shares) / len(shares) ** 0.5
    return f"{middle:.1%} ± {error * 100:.1f}"


def slowdown(way, base="alone", ways=("alone", "sonde", "no stacks", "perf", "perf, no stacks"), rounds=30):
    seconds = timed_compiles(ways, rounds)
    return added(seconds, way, base, statistics.median(seconds["alone"]))


@row("record-overhead", "How much slower it runs at 4 kHz with `-g`, timed from inside", target="less than perf")
def _():
    return {"sonde": slowdown("sonde"), f"{PERF}, 64 KB dumps": slowdown("perf"),
            "sonde with no stacks": slowdown("no stacks"), f"{PERF} with no stacks": slowdown("perf, no stacks")}


@row("record-stacks", "The part of that which stacks add", target="half of perf's")
def _():
    return {"sonde": slowdown("sonde", "no stacks"), PERF: slowdown("perf", "perf, no stacks")}


@row("profile-overhead", "How much slower it runs under `profile`", target="5%")
def _():
    return {"sonde": slowdown("profile", ways=("alone", "profile"), rounds=100)}


@row("record-stops", "The time for which stacks of 24 KB stop a program at 4 kHz", target="half of perf's")
def _():
    need(PERF)
    shares = interleaved(["sonde", "no stacks", "perf", "perf, no stacks"], (compiled("interruptions.c"), 24, 0.5), 9)
    return {"sonde": added(shares, "sonde", "no stacks", 1), PERF: added(shares, "perf", "perf, no stacks", 1)}


def lost_when_busy(sonde, how):
    need("python3-dbg")
    workload = shutil.copy(WORKLOADS / "interpret.py", Path.cwd())
    busy = f"python3-dbg {workload} 3 & " * os.cpu_count() + "wait"
    run(sonde, *AT_4_KHZ, "-g", "--", "sh", "-c", busy, may_lose=True, **how)
    samples, lost = count_samples("perf.data")
    return {"sonde": f"{lost:,} of {samples + lost:,}"}


@row("lost-root", "Samples lost at 4 kHz with `-g`, all cores busy, as root", target="none")
def _():
    need_root()
    return lost_when_busy(SONDE, {})


@row("lost-user", "The same, not as root", target="none")
def _():
    return lost_when_busy(*as_ordinary_user())


@row("record-true", "`record true`", target="10x")
def _():
    return side_by_side("record", "-o", "perf.data", "true", check=None)


@row("record-memory", "The recorder's memory at 4 kHz with `-g`, python3-dbg", target="flat")
def _():
    need("python3-dbg")
    memory = {seconds: timed(SONDE, *AT_4_KHZ, "-g", "--", "python3-dbg", WORKLOADS / "interpret.py", seconds).memory
              for seconds in (2, 8)}
    return {"sonde": ", ".join(f"{size / 1e6:.0f} MB after {seconds} s" for seconds, size in memory.items())}
