"""`sonde stap`: how soon its probes fire, and what a hit costs."""
import re
import statistics
import subprocess
import time
from pathlib import Path

from checks import same_matches
from harness import SONDE, Timing, compared, compiled, need, need_root, row, run, timed
from rows.probes import vmlinux

DD = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=500000", "status=none"]
OPENS = 'probe syscall.openat { println("hit ", argstr) }'
COUNT = """global calls probe syscall_any { calls[execname(), syscall_nr]++ }
           probe end { foreach ([name, number] in calls) all += calls[name, number]; println("calls ", all) }"""
COUNT_IN_PYTHON = """import collections
calls = collections.Counter()
def raw_syscalls__sys_enter(event, context, cpu, seconds, nanoseconds, pid, comm, chain, number, arguments):
    calls[comm, number] += 1
def trace_end():
    print("calls", sum(calls.values()))
"""


def assert_all_counted(output):
    assert 1000000 <= int(re.search(r"^calls (\d+)", output, re.MULTILINE)[1]) < 1001000, output


def time_to_first_line(*command, pause):
    times = []
    for _ in range(9):
        time.sleep(pause)
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tracer:
            assert any(line.startswith(b"hit") for line in tracer.stdout), f"{command[0]} printed no hit"
            times.append(time.perf_counter() - start)
            tracer.communicate()
    return Timing(statistics.median(times))


def first_hit(script, command, pause=0.3):
    """The kernel attaches to a tracepoint only once an RCU grace period has passed since its last user left."""
    need_root()
    return time_to_first_line(SONDE, "stap", "--target-only", "-e", script, "-c", command, pause=pause)


@row("stap-first-syscall", "`stap`, from the start to the first system call with its `argstr`; 30 ms is the aim")
def _():
    return {"sonde": first_hit(OPENS, "true")}


@row("stap-again-syscall", "The same at once after another run, for which the kernel waits out a grace period")
def _():
    return {"sonde": first_hit(OPENS, "true", pause=0)}


@row("stap-first-function", "`stap`, from the start to the first call of a program's function; 30 ms is the aim")
def _():
    return {"sonde": first_hit('probe process.function("handle") { println("hit ", $$parms) }',
                               f"{compiled('hits.c')} 1")}


def resolving(script, *functions):
    command = SONDE, "stap", "--target-only", "--vmlinux", vmlinux(), "-p2", "-e", script
    resolved = run(*command)
    assert all(f'kernel.function("{name}@' in resolved for name in functions), resolved[:2000]
    return {"sonde": timed(*command)}


@row("stap-resolve-kernel", "`stap -p2` of a kernel function's variables, in a 590 MB vmlinux; 300 ms is the aim")
def _():
    return resolving('probe kernel.function("vfs_read") { println($file->f_inode->i_ino, $count) }', "vfs_read")


@row("stap-resolve-file", "`stap -p2` of all functions of a kernel's file with their `$$parms`; 300 ms is the aim")
def _():
    return resolving('probe kernel.function("*@fs/read_write.c") { println($$parms) }',
                     "vfs_llseek", "vfs_read", "ksys_write", "vfs_copy_file_range")


@row("stap-file", "`stap -i`, counting 1 M system calls by two keys, against `perf script -s` in Python", target="10x")
def _():
    need_root()
    # The distribution's perf is the one whose Python is installed.
    need("perf")
    data = "calls.data"
    run("perf", "record", "-m", "64M", "-e", "raw_syscalls:sys_enter", "-o", data, *DD)
    Path("count.py").write_text(COUNT_IN_PYTHON)
    commands = {"sonde": [SONDE, "stap", "-i", data, "-e", COUNT],
                "perf": ["perf", "script", "-i", data, "-s", "count.py"]}
    return compared(commands, check=same_matches("counts", r"^calls \d{7}$"))


@row("stap-live", "CPU added to 1 M system calls by a script that counts them by two keys", target="0.67x")
def _():
    need_root()
    need("bpftrace")
    workload = compiled("system_calls.c")

    def cpu_seconds(*command, check=lambda output: None):
        outputs = [run(*command) for _ in range(5)]
        for output in outputs:
            check(output)
        return min(int(re.search(r"^cpu (\d+)", output, re.MULTILINE)[1]) for output in outputs) / 1e9

    alone = cpu_seconds(workload)
    ours = cpu_seconds(SONDE, "stap", "--target-only", "-D", "MAXSKIPPED=0", "-e", COUNT, "-c", workload,
                       check=assert_all_counted)
    theirs = cpu_seconds("bpftrace", "-e",
                         "tracepoint:raw_syscalls:sys_enter /pid == cpid/ { @[comm, args->id] = count(); }",
                         "-c", workload)
    return {"sonde": Timing(ours - alone), "bpftrace": Timing(theirs - alone)}
