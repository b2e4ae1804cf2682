"""`sonde trace`, on a user probe and on system calls."""
import collections
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from checks import same_matches
from harness import PERF, SONDE, Timing, compiled, need, need_root, row, run, side_by_side, timed
from recordings import recording

HITS = 1_000_000
CALLS = 200_000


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


def cpu_seconds(*command, runs=3):
    """The least CPU time that the workload in `command` reports for itself."""
    return min(int(re.search(r"^cpu (\d+)", run(*command), re.MULTILINE)[1]) for _ in range(runs)) / 1e9


def added_cpu(workload, options, script, runs=3):
    """What each tracer adds to the workload's CPU time, in seconds."""
    need_root()
    need("bpftrace")
    alone = cpu_seconds(*workload)
    ours = cpu_seconds(SONDE, "trace", "--json", "-o", "summary", *options, "--", *workload, runs=runs)
    assert json.loads(Path("summary").read_text())["lost"] == 0
    theirs = cpu_seconds("bpftrace", "-e", script, "-c", " ".join(map(str, workload)), runs=runs)
    return {"sonde": ours - alone, "bpftrace": theirs - alone}


def cost_of_calls(flag, options, script):
    program = compiled("probe_cost.c", flag)
    added = added_cpu([program, CALLS], options, script.replace("HANDLE", f"{program}:handle"))
    assert sum(row["count"] for row in json.loads(Path("summary").read_text())["rows"]) == CALLS
    return {tool: Timing(seconds) for tool, seconds in added.items()}


def entry_cost(flag):
    return cost_of_calls(flag, ["--probe", "handle kind", "--by", "kind"], "uprobe:HANDLE { @[arg0] = count(); }")


def latency_cost(flag):
    return cost_of_calls(flag, ["--latency", "handle"],
                         "uprobe:HANDLE { @start[tid] = nsecs; } "
                         "uretprobe:HANDLE /@start[tid]/ { @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }")


@row("probe-entry-cet", "CPU added to 200 k calls, counted by an argument; built with `-fcf-protection`", target="5x")
def _():
    return entry_cost("-fcf-protection")


@row("probe-latency-cet", "CPU added to 200 k calls by `--latency`; built with `-fcf-protection`", target="3x")
def _():
    return latency_cost("-fcf-protection")


@row("probe-entry-push", "CPU added to 200 k calls, counted by an argument; starts with `push`", target="0.67x")
def _():
    return entry_cost("-fcf-protection=none")


@row("probe-latency-push", "CPU added to 200 k calls by `--latency`; starts with `push`", target="0.67x")
def _():
    return latency_cost("-fcf-protection=none")


def private_copy(original):
    """bpftrace probes every process that runs a file. Without debug information, sonde too leaves out inlined calls."""
    program = Path(Path(original).name).resolve()
    run("objcopy", "--strip-debug", original, program)
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1])
    program.write_bytes(program.read_bytes().replace(build_id, build_id[::-1]))
    return program


def random_functions(program, count):
    """By bpftrace's rules: with a size, and one name for one address."""
    symbols = sorted(set(re.findall(r": (\w+) +[1-9]\w* FUNC +\w+ +\w+ +\d+ (\w+)$", run("readelf", "-sW", program),
                                    re.MULTILINE)))
    names = collections.Counter(name for _, name in symbols)
    unique = sorted({address: name for address, name in symbols if names[name] == 1}.values())
    return random.Random(1).sample(unique, count)


@row("probe-entry-random", "CPU added by the entries of 200 random functions of Python, Perl and Bash", target="2x")
def _():
    need("perl", "bash")
    Path("work.py").write_text("import argparse, decimal, difflib, json\n"
                               "lines = open(decimal.__file__.replace('decimal', '_pydecimal')).readlines()\n"
                               "json.dumps(list(difflib.ndiff(lines[:3000], lines[40:3040])), indent=1)\n")
    Path("work.pl").write_text('use Pod::Text; Pod::Text->new->parse_from_file($INC{"Pod/Text.pm"}) for 1..10;\n')
    Path("work.sh").write_text('for i in {1..20000}; do a[i%50]="${i//1/x}"; [[ $i == *7 ]] && echo "${a[@]}"; done; :')
    total = {"sonde": 0, "bpftrace": 0}
    for original, work, count in (("/usr/bin/python3", "work.py", 67), (shutil.which("perl"), "work.pl", 67),
                                  (shutil.which("bash"), "work.sh", 66)):
        program = private_copy(original)
        names = random_functions(program, count)
        options = ["-x", program, "--by", "event", *(f"--probe={name}" for name in names)]
        script = " ".join(f"uprobe:{program}:{name} {{ @[{index}] = count(); }}" for index, name in enumerate(names))
        for tool, seconds in added_cpu([compiled("cpu_of.c"), program, work], options, script, runs=1).items():
            total[tool] += seconds
    return {tool: Timing(seconds) for tool, seconds in total.items()}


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
    ours = timed(SONDE, "trace", "-o", "calls", *dd)
    printed = len(re.findall(r" (?:read|write)\(.* = 1$", Path("calls").read_text(), re.MULTILINE))
    assert 200_000 <= printed < 200_010, f"{printed} calls are printed"
    return {"sonde": ours, PERF: timed(PERF, "trace", "-o", "calls", *dd),
            "strace": timed("strace", "-o", "calls", *dd, cap=5)}


def read_system_calls(*options, check):
    need_root()
    data = recording("syscalls-1m", "-e raw_syscalls:sys_enter,raw_syscalls:sys_exit",
                     ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=500000"])
    return side_by_side("trace", "-i", data, "-o", "/dev/null", *options, check=check)


@row("trace-file", "`trace -i`, printing 1 M system calls", target="10x")
def _():
    return read_system_calls(check=same_matches("calls and results", r"/\d+ (read|write)\(.* = (\d+)$"))


@row("trace-file-summary", "`trace -i -s` on the same", target="10x")
def _():
    return read_system_calls("-s", check=same_matches("counts of calls", r"^ +(read|write|openat) +(\d+) +(\d+) "))
