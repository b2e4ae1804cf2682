"""`sonde trace`, on a user probe and on system calls."""
import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from harness import PERF, SONDE, Timing, compiled, need, need_root, row, run, timed
from recordings import recording

HITS = 1_000_000


@row("trace-million", "One million hits of a probe, counted by an argument", target="no slower than `perf record`")
def _():
    need_root()
    need(PERF)
    program, event = compiled("hits.c"), f"bench_{os.getpid()}:handle"
    ours = timed(SONDE, "trace", "--probe", "handle kind", "--by", "kind", "--json", "-o", "counts", program, HITS)
    summary = json.loads(Path("counts").read_text())
    assert summary["lost"] == 0 and [row["count"] for row in summary["rows"]] == [HITS // 16] * 16, summary
    run(PERF, "probe", "-x", program, f"{event}=handle kind")
    try:
        recorded = timed(PERF, "record", "-e", event, "-o", "perf.data", program, HITS)
    finally:
        run(PERF, "probe", "--del", event)
    counted = timed("bpftrace", "-e", f"uprobe:{program}:handle /pid == cpid/ {{ @[arg0] = count(); }}",
                    "-c", f"{program} {HITS}")
    return {"sonde": ours, f"{PERF} record alone": recorded, "bpftrace": counted}


def time_to_first_hit(*command):
    if not shutil.which(command[0]):
        return None
    times = []
    for _ in range(5):
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tracer:
            assert any(b"kind=0" in line for line in tracer.stdout), f"{command[0]} printed no hit"
            times.append(time.perf_counter() - start)
            tracer.communicate()
    return Timing(statistics.median(times))


@row("trace-first-hit", "From the start to the first hit", target="2x")
def _():
    need_root()
    program = compiled("hits.c")
    script = f'uprobe:{program}:handle /pid == cpid/ {{ printf("kind=%d\\n", arg0); }}'
    return {"sonde": time_to_first_hit(SONDE, "trace", "--probe", "handle kind", program, "1"),
            "bpftrace": time_to_first_hit("bpftrace", "-B", "none", "-e", script, "-c", f"{program} 1")}


@row("trace-syscalls", "Printing 200 k system calls")
def _():
    need_root()
    dd = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=100000"]
    return {"sonde": timed(SONDE, "trace", "-o", "calls", *dd), PERF: timed(PERF, "trace", "-o", "calls", *dd),
            "strace": timed("strace", "-o", "calls", *dd, cap=5)}


def read_system_calls(*options):
    need_root()
    data = recording("syscalls-1m", "-e raw_syscalls:sys_enter,raw_syscalls:sys_exit",
                     ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=500000"])
    return {"sonde": timed(SONDE, "trace", "-i", data, "-o", "/dev/null", *options),
            PERF: timed(PERF, "trace", "-i", data, "-o", "/dev/null", *options)}


@row("trace-file", "`trace -i`, printing 1 M system calls", target="10x")
def _():
    return read_system_calls()


@row("trace-file-summary", "`trace -i -s` on the same", target="10x")
def _():
    return read_system_calls("-s")
