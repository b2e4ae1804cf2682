"""Whatever a recording has many of, ten times as many cost about ten times as much, and no more than with perf."""
import functools
import re
import shutil
import sys

import shapes
from checks import assert_same, event_counts
from harness import PERF, SONDE, row, run, timed

WHOLE_STACKS = "--max-stack", "8192"  # perf would stop at 127 frames
INPUT = "-i", "perf.data"
COMMANDS = {
    "report": ("report", "--stdio", *WHOLE_STACKS, *INPUT),
    "script": ("script", *WHOLE_STACKS, *INPUT),
    "folded": ("export", "--format", "folded", "-o", "out.folded", *INPUT),
    "firefox": ("export", "--format", "firefox", "-o", "out.json", *INPUT),
}
PERF_HAS = "report", "script"
# A quadratic cost gives 100. Sorting, and tables that outgrow a cache, give more than 10.
MOST_GROWTH = 25
LEAST_MEMORY = 4e6  # a smaller figure only says that the run was too short to watch


def script_samples(text):
    return len(re.findall(r"^\S.* \d+\.\d+: ", text, re.M))


def measure(name, count):
    """{command: Timing} of sonde, after a check that report and script read every sample."""
    samples = shapes.write(name, count, "perf.data")
    counted = sum(map(int, re.findall(r"^ +[\d.]+% +(\d+) ", run(
        SONDE, "report", "--stdio", "--no-children", "-g", "none", "-n", "-s", "pid", *INPUT), re.M)))
    assert counted == samples, f"the report has {counted} of {samples} samples"
    timings = {command: timed(SONDE, *arguments, runs=3) for command, arguments in COMMANDS.items()}
    assert not any(timing.capped for timing in timings.values()), f"a command did not finish: {timings}"
    printed = script_samples(run(SONDE, *COMMANDS["script"]))
    assert printed == samples, f"script has {printed} of {samples} samples"
    return timings


def check_against_perf():
    """Both must total the same events and print as many samples, where perf can read the recording."""
    digests = {"report": event_counts, "script": script_samples}
    for command, digest in digests.items():
        if (timing := perf_timing(COMMANDS[command])) and not timing.capped:
            assert_same(f"totals of {command}", *(digest(run(tool, *COMMANDS[command])) for tool in (SONDE, PERF)))


def perf_timing(arguments):
    try:
        return timed(PERF, *arguments, cap=3, runs=1)
    except RuntimeError as error:
        print(error, file=sys.stderr)
        return None


def scale(name, count):
    try:
        few = measure(name, count)
        check_against_perf()
        many = measure(name, 10 * count)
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
