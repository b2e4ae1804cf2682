"""Reports of memory accesses, on a synthetic recording: no hardware is needed."""
import sys
from pathlib import Path

from harness import CACHE, row, side_by_side

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))


def accesses():
    from support.memory import random_accesses

    path = CACHE / "accesses-1m.data"
    if not path.exists():
        random_accesses(1_000_000, seed=1, lines=50, sites=300).write(path)
    return path


@row("mem-levels", "`mem report -s mem,sym`, 1 M synthetic accesses", target="10x")
def _():
    return side_by_side("mem", "report", "--stdio", "-s", "mem,sym", "-i", accesses())


@row("mem-default", "`mem report` on that, nearly a row for each", target="10x")
def _():
    return side_by_side("mem", "report", "--stdio", "-i", accesses())


@row("c2c", "`c2c report` on that", target="10x")
def _():
    return side_by_side("c2c", "report", "--stdio", "-i", accesses())
