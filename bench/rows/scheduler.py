"""`sched`, on a synthetic recording: a real one of this size would need the whole machine."""
import sys
from pathlib import Path

from checks import of_texts
from harness import CACHE, row, side_by_side

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))


def events():
    from support.scheduler import busy_machine

    path = CACHE / "scheduler-5m.data"
    if not path.exists():
        busy_machine(5_000_000, seed=1, cpus=16, threads=400).write(path.with_suffix(".partial")).rename(path)
    return path


def checked(*args):
    from support.scheduler import assert_same_lines

    return side_by_side("sched", *args, "-i", events(), check=of_texts(assert_same_lines))


@row("sched-latency", "`sched latency`, 5 M synthetic events of 400 threads on 16 CPUs", target="10x")
def _():
    return checked("latency")


@row("sched-timehist", "`sched timehist` on that", target="10x")
def _():
    return checked("timehist")


@row("sched-map", "`sched map` on that")
def _():
    return checked("map")
