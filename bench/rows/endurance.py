"""What the live commands hold after a long time on a busy host, and what it costs to push profiles all the time."""
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import SONDE, TOP, WORKLOADS, compiled, environment, need, need_root, row, run
from recordings import COMPILE, count_samples

sys.path.append(str(TOP / "tests"))
from support.pyroscope import Pyroscope  # noqa: E402
from support.turnover import footprint, order  # noqa: E402

# Each round has 100 processes, a new binary of 8 MB and, for a recorder, a rotation.
ROUNDS = int(os.environ.get("SONDE_BENCH_ROUNDS", 1000))
CACHE_CAP = 200 << 20
# What "flat" allows between the second fifth of a run, when the tables are full, and any later one.
MOST_GROWTH, SPARE_MEMORY, SPARE_DESCRIPTORS = 1.25, 4e6, 4
COUNTED = "syscalls:sys_enter_getppid"
CLOCK = ("-e", "cpu-clock", "-F", 999)
ROTATING = ("record", "-q", "--switch-output=signal")


def start(*command, **options):
    env = {**environment(Path.cwd()), "SONDE_CACHE_SIZE": str(CACHE_CAP)}
    return subprocess.Popen(list(map(str, command)), env=env, text=True, **options)


def wait_until(holds, tool):
    while not holds():
        assert tool.poll() is None, "the tool has ended"
        time.sleep(0.002)


def take_files(totals):
    for path in Path().glob("perf.data.2*"):
        samples, lost = count_samples(path)
        assert not lost, f"{path} lost {lost} samples"
        stats = run(SONDE, "report", "--stats", "-i", path)
        counted = re.search(rf"{COUNTED} stats:\s+SAMPLE events: +(\d+)", stats)
        totals.append(int(counted[1]) if counted else 0)
        path.unlink()


def endure(arguments, one_round, target=None, counts=False, printed=None):
    """Gives the most that the tool held in each fifth of the rounds.

    Each of the workload's calls must be in the files if it `counts`, or else put the text `printed` in the output.
    """
    need_root()
    program = compiled(TOP / "tests/programs/turnover.c")
    workload = start(*(target or (program, 8 << 20)), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    arguments = [workload.pid if word == "PID" else word for word in arguments]
    with open("output", "w") as output:
        tool = start(SONDE, *arguments, stdout=output, stderr=subprocess.PIPE)
    rotates, prints, totals = ROTATING[-1] in arguments, [], []
    try:
        time.sleep(3)
        for _ in range(ROUNDS):
            calls = one_round(workload)
            if rotates:
                tool.send_signal(signal.SIGUSR2)
                wait_until(lambda: any(Path().glob("perf.data.2*")), tool)
                take_files(totals)
            prints.append(footprint(tool.pid, ".cache"))
    finally:
        tool.send_signal(signal.SIGINT)
        errors = tool.communicate()[1]
        workload.communicate()
    assert not re.search(r"\blost\b", errors), errors
    take_files(totals)
    if counts or printed:
        seen = sum(totals) if counts else Path("output").read_text().count(printed)
        assert seen == calls, f"{seen} of {calls} calls were seen"
    fifths = [[max(values) for values in zip(*prints[i * ROUNDS // 5:(i + 1) * ROUNDS // 5])] for i in range(5)]
    memory, descriptors, cached = zip(*fifths)
    cache = f"; cache at most {max(cached) / CACHE_CAP:.0%} of its cap" if max(cached) else ""
    figures = (f"{', '.join(f'{size / 1e6:.0f}' for size in memory)} MB; "
               f"{descriptors[0]} to {descriptors[-1]} descriptors{cache}")
    assert max(memory[2:]) <= MOST_GROWTH * memory[1] + SPARE_MEMORY, f"memory grows: {figures}"
    assert max(descriptors[2:]) <= MOST_GROWTH * descriptors[1] + SPARE_DESCRIPTORS, f"descriptors grow: {figures}"
    assert max(cached) <= 1.1 * CACHE_CAP, f"the cache outgrows its cap: {figures}"
    return {"sonde": figures}


def native_round(workload):
    order(workload, "processes", 98)
    order(workload, "binaries", 1)
    order(workload, "jits", 1)
    return order(workload, "grow", 20)


@row("flat-record", "`record -g --switch-output` over 100,000 processes, 1,000 binaries and 1,000 rotations",
     target="flat, none lost")
def _():
    return endure((*ROTATING, "-g", *CLOCK, "-e", COUNTED, "-p", "PID"), native_round, counts=True)


@row("flat-wall", "The same with `--wall`", target="flat")
def _():
    return endure((*ROTATING, "--wall", "-F", 999, "-p", "PID"), native_round)


@row("flat-top", "The same for `top -g`", target="flat")
def _():
    return endure(("top", "--stdio", "-g", "-d", "200ms", *CLOCK, "-p", "PID"), native_round)


@row("flat-trace", "The same for `trace -g`", target="flat")
def _():
    return endure(("trace", "-g", "-e", "getppid", "-p", "PID"), native_round, printed=" getppid(")


@row("flat-stap", "The same for `stap`, with backtraces", target="flat")
def _():
    script = 'probe syscall.getppid { println("hit ", execname()); print_ubacktrace() }'
    return endure(("stap", "--target-only", "-x", "PID", "-e", script), native_round, printed="hit ")


@row("flat-python", "`record -g --switch-output` of a Python that compiles code and forks, likewise", target="flat")
def _():
    need("python3")
    return endure((*ROTATING, "-g", *CLOCK, "-p", "PID"), lambda python: order(python, "functions", 50),
                  ("python3", WORKLOADS / "new_functions.py"))


@row("flat-java", "The same of a JVM that loads and unloads classes", target="flat")
def _():
    need("java")
    return endure((*ROTATING, "-g", *CLOCK, "-p", "PID"), lambda java: order(java, "classes", 20),
                  ("java", "-Xmx64m", "-XX:MaxMetaspaceSize=96m", WORKLOADS / "NewClasses.java"))


def cpu_seconds(pid):
    """With those of the children that it has waited for."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def pushing(command, seconds=40):
    """From the 15th second on, when the first piece has gone. Memory is the peak, with what is mapped."""
    server = Pyroscope()
    loop = f"while :; do {' '.join(map(str, command))}; done & " * os.cpu_count() + "wait"
    workload = start("sh", "-c", loop, stdout=subprocess.DEVNULL, start_new_session=True)
    time.sleep(0.2)
    tool = start(SONDE, "record", "-q", "-g", "-F", 99, "--switch-output=10s", "--push", server.url, "--descendants",
                 "-p", workload.pid)

    def figures():
        try:
            return cpu_seconds(tool.pid), sum(map(cpu_seconds, run("pgrep", "-s", workload.pid).split()))
        except (FileNotFoundError, ProcessLookupError):  # one has just ended
            return figures()

    try:
        time.sleep(15)
        before = figures()
        time.sleep(seconds)
        ours, watched = (after - earlier for after, earlier in zip(figures(), before))
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{tool.pid}/status").read_text())[1]) << 10
        heap = footprint(tool.pid, ".cache").memory
    finally:
        tool.send_signal(signal.SIGINT)
        tool.wait()
        os.killpg(workload.pid, signal.SIGKILL)
        workload.wait()
        server.close()
    counts = [count_samples(path) for path in Path().glob("perf.data.2*")]
    assert not sum(lost for _, lost in counts) and len(server.profiles) >= len(counts) > seconds / 10
    cost = (f"{ours / watched:.2%} of {watched / seconds:.1f} CPUs, {heap / 1e6:.0f} MB "
            f"({peak / 1e6:.0f} MB at most with the rings and mapped files)")
    assert ours / watched < 0.01 and heap < 100e6, f"over the limits: {cost}"
    return {"sonde": cost}


@row("push-python", "The recorder's CPU time and memory at 99 Hz with `-g --switch-output=10s --push`, busy Pythons",
     target="1%, 100 MB")
def _():
    need("python3-dbg", "pgrep")
    return pushing(("python3-dbg", WORKLOADS / "interpret.py", 3600))


@row("push-compile", "The same for one clang compile after another", target="1%, 100 MB")
def _():
    need(COMPILE[0], "pgrep")
    return pushing(COMPILE)
