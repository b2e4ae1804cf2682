"""Reports of memory accesses, on a synthetic recording: no hardware is needed."""
import re
import sys
from pathlib import Path

from checks import of_texts
from harness import CACHE, row, side_by_side

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))


def accesses():
    from support.memory import random_accesses

    path = CACHE / "accesses-1m.data"
    if not path.exists():
        random_accesses(1_000_000, seed=1, lines=50, sites=300).write(path)
    return path


def assert_same_rows(ours, theirs):
    """Padding and the order of ties may differ, and perf writes the address 0 without 0x."""
    ours, theirs = (sorted(" ".join(line.split()) for line in re.findall(r"^ +[\d.]+% .*", text, re.M))
                    for text in (ours.replace("0x" + "0" * 16, "0" * 16), theirs))
    assert ours and ours == theirs, "the rows differ from perf's"


def checked(compare, *args):
    return side_by_side(*args, "--stdio", "-i", accesses(), check=of_texts(compare))


@row("mem-levels", "`mem report -s mem,sym`, 1 M synthetic accesses", target="10x")
def _():
    return checked(assert_same_rows, "mem", "report", "-s", "mem,sym")


@row("mem-default", "`mem report` on that, nearly a row for each", target="10x")
def _():
    return checked(assert_same_rows, "mem", "report")


@row("c2c", "`c2c report` on that", target="10x")
def _():
    from support.memory import assert_same_c2c_figures

    return checked(assert_same_c2c_figures, "c2c", "report")
