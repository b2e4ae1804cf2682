"""Whatever a recording has many of, ten times as many cost about ten times as much, and no more than with perf."""
import functools
import re
import shutil
import sys

import shapes
from harness import PERF, SONDE, row, run, timed

WHOLE_STACKS = "--max-stack", "8192"  # perf would stop at 127 frames
COMMANDS = {
    "report": ("report", "--stdio", *WHOLE_STACKS),
    "script": ("script", *WHOLE_STACKS),
    "folded": ("export", "--format", "folded", "-o", "out.folded"),
    "firefox": ("export", "--format", "firefox", "-o", "out.json"),
}
PERF_HAS = "report", "script"
# A quadratic cost gives 100. Sorting, and tables that outgrow a cache, give more than 10.
MOST_GROWTH = 25
LEAST_MEMORY = 4e6  # a smaller figure only says that the run was too short to watch


def measure(name, count):
    """{command: Timing} of sonde, after a check that it reads every sample."""
    samples = shapes.write(name, count, "perf.data")
    counted = sum(map(int, re.findall(r"^ +[\d.]+% +(\d+) ", run(
        SONDE, "report", "--stdio", "--no-children", "-g", "none", "-n", "-s", "pid"), re.M)))
    assert counted == samples, f"the report has {counted} of {samples} samples"
    return {command: timed(SONDE, *arguments, runs=3) for command, arguments in COMMANDS.items()}


def perf_timing(arguments):
    try:
        return timed(PERF, *arguments, "-i", "perf.data", cap=3, runs=1)
    except RuntimeError as error:
        print(error, file=sys.stderr)
        return None


def scale(name, count):
    try:
        few, many = measure(name, count), measure(name, 10 * count)
        perfs = {command: perf_timing(COMMANDS[command]) for command in PERF_HAS}
    finally:
        shapes.JIT_MAP.unlink(missing_ok=True)
    cells, misses = [], []
    for command, timing in many.items():
        growth = timing.seconds / few[command].seconds
        cells.append(f"{command} {timing} ({growth:.1f}x)")
        if growth > MOST_GROWTH or timing.memory > MOST_GROWTH * max(few[command].memory, LEAST_MEMORY):
            misses.append(f"{command} is not linear")
        if perfs.get(command) and perfs[command].seconds < timing.seconds:
            misses.append(f"{command} is slower than perf's")
    theirs = "; ".join(f"{command} {timing or 'fails'}" for command, timing in perfs.items())
    assert not misses, f"{', '.join(misses)}: {'; '.join(cells)}; perf: {theirs}"
    return {"sonde": "; ".join(cells), PERF: theirs if shutil.which(PERF) else None}


for name, (what, count, _) in shapes.SHAPES.items():
    row(f"scale-{name}", f"{10 * count:,} {what}, and the growth from a tenth of that",
        target="linear; 1x")(functools.partial(scale, name, count))
