"""The eBPF stack copier, beside the kernel's stack dump."""
import os
import resource
import shutil
from collections import Counter
from pathlib import Path

from harness import CACHE, SONDE, TOP, compiled, environment, need, need_root, row, run
from recordings import COMPILE, count_samples

WAYS = {"sonde": "ebpf", "with the kernel's dump": "dump"}
RUST = "fn main() { let mut m = std::collections::BTreeMap::new(); %s println!(\"{:?}\", m); }" % "".join(
    f"m.insert({n}, std::env::args().map(|a| a.len() * {n}).collect::<Vec<_>>());" for n in range(30))


def record(way, *arguments, may_lose=False):
    need_root()
    rustup = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    run(SONDE, "record", "-g", "-o", "perf.data", *arguments, may_lose=may_lose,
        env={**environment(CACHE), "SONDE_STACKS": way, "RUSTUP_HOME": rustup})


def stacks(way, *command, rate=1000):
    record(way, "-e", "cpu-clock", "-F", rate, "--", *command)
    lines = run(SONDE, "export", "--format", "folded", "--no-inline", "-i", "perf.data", "-o", "-").splitlines()
    return Counter({stack: int(weight) for stack, _, weight in (line.rpartition(" ") for line in lines)})


def share(found, word):
    return sum(weight for stack, weight in found.items() if word in stack) / sum(found.values())


def shapes():
    return compiled(TOP / "tests/programs/stack_shapes.c", "-fomit-frame-pointer")


@row("copier-whole", "Stacks that reach their root, with eBPF", target="99.9%")
def _():
    Path("main.rs").write_text(RUST)
    compilers = (COMPILE, ["g++", *COMPILE[1:], "-O0"], ["rustc", "-O", "main.rs"])
    return {"sonde": ", ".join(f"{command[0]} {1 - share(stacks('ebpf', *command), ';[cut: '):.2%}"
                               for command in compilers if shutil.which(command[0]))}


@row("copier-turns", "Two callers in turn, 1:3, of a function with a 300 KB frame", target="25% and 75%")
def _():
    found = {name: stacks(way, shapes(), "turns_300k", 1000) for name, way in WAYS.items()}
    return {name: f"{share(each, ';one_part;'):.0%} and {share(each, ';three_parts;'):.0%}"
            for name, each in found.items()}


def cpu_seconds(action):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    action()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


@row("copier-overhead", "CPU time of the clang compile and its recorder at 4 kHz", target="no more than the dump")
def _():
    need(COMPILE[0])
    return {name: f"{cpu_seconds(lambda: record(way, '-e', 'cpu-clock', '-F', 4000, '--', *COMPILE)):.2f} s"
            for name, way in WAYS.items()}


def lost(way, *arguments):
    record(way, *arguments, may_lose=True)
    samples, count = count_samples("perf.data")
    return f"{count:,} of {samples + count:,}"


@row("copier-faults", "Samples lost with `-g` on every page fault", target="none")
def _():
    return {name: lost(way, "-e", "page-faults", "-c", 1, "--", shapes(), "faults", 300000)
            for name, way in WAYS.items()}


@row("copier-probes", "Samples lost with `-g` on 100,000 probe hits", target="none")
def _():
    need_root()
    program, event = shapes(), f"bench_{os.getpid()}:hit"
    run(SONDE, "probe", "-x", program, "--add", f"{event}=frameless")
    try:
        return {name: lost(way, "-e", event, "--", program, "calls", 100000) for name, way in WAYS.items()}
    finally:
        run(SONDE, "probe", "--del", event)
