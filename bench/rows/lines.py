"""Source lines and inlined calls."""
import random
import sys
from pathlib import Path

from checks import same_call_tree, same_report
from harness import TOP, row, run, side_by_side
from recordings import recording
from rows.probes import vmlinux

BY_LINE = ("report", "--stdio", "--no-children", "-g", "none", "--sort", "srcline")


@row("report-inline", "Default report with inlines, python3-dbg, {samples} stack dumps",
     target="20x, a quarter of the memory")
def _():
    return side_by_side("report", "--stdio", "-i", recording("python"), check=same_call_tree, cap=20)


@row("srcline", "`report --sort srcline` on that", target="5x")
def _():
    return side_by_side(*BY_LINE, "-i", recording("python"), check=same_report)


@row("srcline-vmlinux", "`report --sort srcline`, 20 functions of a 590 MB vmlinux")
def _():
    sys.path.append(str(TOP / "tests"))
    from support.perfdata import Recording

    listed = [line.split() for line in run("nm", vmlinux()).splitlines()]
    functions = {name: int(address, 16) for address, kind, name in (each for each in listed if len(each) == 3)
                 if kind in "tT"}
    start, end = functions["_text"], functions["_etext"]
    made = Recording()
    made.mmap(-1, start, end - start, "[kernel.kallsyms]_text", offset=start)
    for address in random.Random(1).sample(sorted(each for each in functions.values() if start < each < end), 20):
        made.sample(1, address + 5, time=1)
    made.write(Path("kernel.data"))
    return side_by_side(*BY_LINE, "--vmlinux", vmlinux(), "-i", "kernel.data", check=same_report, cap=10)
