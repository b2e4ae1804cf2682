"""`stat` and `list`, whose cost is their start-up."""
from harness import PERF, row, side_by_side

BOTH = tuple(dict.fromkeys((PERF, "perf")))


@row("stat-true", "`stat true`", target="2x the faster perf")
def _():
    return side_by_side("stat", "true", peers=BOTH)


@row("list", "`list`", target="2x the faster perf")
def _():
    return side_by_side("list", peers=BOTH)
