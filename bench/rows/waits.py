"""What `--wall` costs a program that switches often, and whether its times add up."""
import collections
import re
import statistics

from harness import PERF, SONDE, compiled, need, need_root, row, run
from recordings import count_samples

# What `perf sched record -g` records, but only of the command, which can only cost it less.
SCHED_EVENTS = ("switch", "stat_runtime", "process_fork", "wakeup_new", "migrate_task", "waking")
PERF_SCHED = (PERF, "record", "-g", "-R", "-m", "1024", "-c", "1", "-o", "perf.data",
              "-e", ",".join(f"sched:sched_{name}" for name in SCHED_EVENTS), "--")
WALL = (SONDE, "record", "--wall", "-o", "perf.data", "--")


@row("wall-overhead", "Time that `--wall` adds to each of 100,000 switches a second",
     target="no more than `perf sched record -g`, none lost")
def _():
    need_root()
    need(PERF)
    program = compiled("handoff.c")
    alone = [run(program).split() for _ in range(5)]
    seconds, switches = (statistics.median(float(each[column]) for each in alone) for column in (0, 2))
    figures = {}
    for name, tool in {"sonde": WALL, f"{PERF}, with those events kept to the command": PERF_SCHED}.items():
        runs = [(float(run(*tool, program, may_lose=True).split()[0]), count_samples("perf.data")[1]) for _ in range(5)]
        added = statistics.median(elapsed for elapsed, _ in runs) - seconds
        figures[name] = f"{added / switches * 1e6:.1f} µs, {sum(lost for _, lost in runs):,} lost"
    return {**figures, "alone": f"{switches / seconds:,.0f} switches a second"}


@row("wall-sum", "Running, runnable and blocked time against a thread's lifetime, the worst", target="within 1%")
def _():
    need_root()
    errors = {}
    for source in ("handoff.c", "../../tests/programs/crowded_sleeper.c"):
        run(*WALL, compiled(source))
        text = run(SONDE, "script", "-G", "--ns", "-F", "tid,time,period", "--show-task-events")
        born, ended = ({tid: float(at) for at, tid in re.findall(rf"([\d.]+): +PERF_RECORD_{kind}\(\d+:(\d+)\)", text)}
                       for kind in ("FORK", "EXIT"))
        total = collections.Counter()
        for tid, period in re.findall(r"^ *(\d+) +[\d.]+: +(\d+) *$", text, re.M):
            total[tid] += int(period) / 1e9
        errors[source] = max(abs(total[tid] / (ended[tid] - born[tid]) - 1) for tid in born)
    busy, crowded = errors.values()
    return {"sonde": f"{busy:.2%} at 100,000 switches a second, {crowded:.2%} on a crowded CPU"}
