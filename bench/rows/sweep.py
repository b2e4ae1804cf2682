"""Each way of reading a recording, on a tiny one and on programs that sonde was not tuned on."""
import shlex
import shutil
from pathlib import Path

from checks import (same_call_tree, same_hot_instructions, same_lines, same_matches, same_report, same_script,
                    same_top_rows)
from harness import CACHE, PERF, SONDE, TOP, compared, compiled, need, row, side_by_side
from recordings import recording
from rows.files import SAMPLY, against_samply, same_build_ids

CAP = 6
DUMPS = "-e cpu-clock --call-graph dwarf,16384"
PROGRAMS = TOP / "tests" / "programs"


def tiny():
    return recording("tiny", "-e cpu-clock -g", ["ls", "-R", "/usr/include/linux"])


def rustc():
    need("rustc")
    # A toolchain manager finds the compiler through the real HOME.
    return recording("rustc", f"{DUMPS} -F 4000",
                     ["env", f"HOME={Path.home()}", "sh", "-c", 'for i in 1 2 3 4; do rustc -O -g "$0"; done',
                      PROGRAMS / "ledger.rs"])


def java():
    return recording("java", "-e cpu-clock -F 10000 -g",
                     ["java", "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
                      "-m", "jdk.jdeps/com.sun.tools.jdeps.Main", "-s", "-m", "java.desktop"])


def build(rate=1000):
    source = shlex.quote(str(TOP / "src"))
    return recording(f"build-{rate}", f"{DUMPS} -F {rate}",
                     ["sh", "-c", f"ls {source}/base/*.c {source}/profile/*.c | "
                                  f"xargs -P 4 -n 1 gcc -w -O1 -D_GNU_SOURCE -I {source} -c"])


def threads():
    program = CACHE / "threads"
    if not (CACHE / "threads.data").exists():  # another build would not be the one that was recorded
        shutil.copy(compiled("threads.c"), program)
    return recording("threads", f"{DUMPS} -F 4000", [program])


INPUTS = {
    "tiny": ("`ls`", tiny),
    "rustc": ("rustc, stack dumps", rustc),
    "java": ("Java, frame pointers", java),
    "build": ("a parallel build, stack dumps", build),
    "build-10x": ("that at ten times the rate", lambda: build(10000)),
    "threads": ("1,000 threads, stack dumps", threads),
}
COMMANDS = {
    "flat": ("Flat report", ("report", "--stdio", "--no-children", "-g", "none"), same_report),
    "tree": ("Default report", ("report", "--stdio"), same_call_tree),
    "script": ("`script`", ("script",), same_script),
}
TINY_COMMANDS = {
    "evlist": (("evlist", "-v"), same_matches("attributes", r"(\w+): (\d+)\b(?! \(PERF_COUNT)")),
    "header": (("report", "--header-only"), same_matches("lines", r"^#.*", 0.9)),
    "stats": (("report", "--stats"), same_lines),
    "buildid-list": (("buildid-list",), same_build_ids),
    "annotate": (("annotate", "--stdio"), same_hot_instructions),
}


for name, (program, make) in INPUTS.items():
    for command, (work, arguments, check) in COMMANDS.items():
        row(f"sweep-{command}-{name}", f"{work}, {program}, {{samples}} samples", target="2x")(
            lambda make=make, arguments=arguments, check=check:
            side_by_side(*arguments, "-i", make(), check=check, cap=CAP))
    row(f"sweep-firefox-{name}", f"Firefox export of that{SAMPLY}", target="3x")(
        lambda make=make: against_samply(make(), "firefox", cap=CAP))

for command, (arguments, check) in TINY_COMMANDS.items():
    row(f"sweep-{command}-tiny", f"`{' '.join(arguments)}`, `ls`", target="2x")(
        lambda arguments=arguments, check=check: side_by_side(*arguments, "-i", tiny(), check=check, cap=CAP))


@row("sweep-diff", "`diff` of the two builds", target="2x")
def _():
    return side_by_side("diff", build(), build(10000), check=same_top_rows, cap=CAP)


@row("sweep-pipe", "Flat report, node, {samples} samples, through a pipe", target="2x")
def _():
    pipeline = f'{shlex.quote(str(SONDE))} inject -i "$1" -o - | "$0" report --stdio --no-children -g none -i -'
    path = recording("node")
    return compared({"sonde": ["sh", "-c", pipeline, SONDE, path], PERF: ["sh", "-c", pipeline, PERF, path]},
                    check=same_report)
