"""Declares benchmark rows and measures commands. Each file in rows/ holds the rows of one topic:

    @row("script-node", "`script`, node, {samples} samples", target="20x")
    def _():
        return side_by_side("script", "-i", recording("node"), check=same_script)

A row returns {tool: figure}, with sonde's first. A figure is a Timing, any text, or None for a missing tool.
Rows run in an empty scratch folder. `{samples}` stands for the count in the recording that the row read last.
A row that analyses anything goes through compared() or side_by_side(), with a check such as those in checks.py.
"""
import itertools
import os
import select
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
WORKLOADS = TOP / "bench" / "workloads"
SONDE = TOP / os.environ.get("SONDE", "build/sonde")
CACHE = Path(os.environ.get("SONDE_DEV_CACHE")
             or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sonde-dev"), "bench")
# The newest perf, after find_newest_perf(). Rows that want the distribution's as well name "perf".
PERF = "perf"
CHECK_ONLY = False  # compared() times nothing
CHECK_CAP = 300  # seconds
ROWS = []
RECORDINGS_READ = []


class Skip(Exception):
    """The row cannot run here, for the reason given."""


@dataclass
class Timing:
    seconds: float
    memory: int = 0  # peak anonymous memory in bytes, so without mapped files; 0 if the run was too short to see
    capped: bool = False
    remark: str | None = None

    def __str__(self):
        text = f"{self.seconds:.2f} s" if self.seconds >= 1 else f"{self.seconds * 1000:.3g} ms"
        parts = ("over " if self.capped else "") + text, self.memory and f"{self.memory / 1e6:.0f} MB", self.remark
        return ", ".join(filter(None, parts))


def find_newest_perf():
    """Call it before the rows are imported."""
    global PERF
    if not shutil.which("perf-new"):
        fetched = subprocess.run([TOP / "scripts/fetch-perf"], stdout=subprocess.PIPE, text=True)
        if fetched.returncode != 0:
            return
        os.environ["PATH"] += ":" + fetched.stdout.strip()
    PERF = "perf-new"


def row(name, work, target=""):
    def register(function):
        ROWS.append((name, work, target, function))
        return function
    return register


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            raise Skip(f"{program} is not on PATH")


def need_root():
    if os.geteuid() != 0:
        raise Skip("needs root")


def environment(home):
    kept = {name: value for name, value in os.environ.items() if name not in ("XDG_CACHE_HOME", "DEBUGINFOD_URLS")}
    return {**kept, "HOME": str(home)}


def check_nothing_lost(command, errors):
    """A live command that drops what it should see must not pass for a cheap one. sonde says so on stderr."""
    words = list(itertools.takewhile("--".__ne__, " ".join(map(str, command)).split()))
    if SONDE.name not in (Path(word).name for word in words) or {"-i", "diff"} & set(words):
        return
    assert not {"-q", "--quiet"} & set(words), f"{' '.join(words)}: a quiet run would not tell of a loss"
    if " were lost" in errors:
        raise RuntimeError(f"{' '.join(words)}: {errors[-2000:]}")


def run(*command, may_lose=False, **options):
    """Runs a step that is not timed, and returns its stdout."""
    options.setdefault("env", environment(CACHE))
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", **options)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(done.args)}: status {done.returncode}\n{done.stderr[-2000:]}")
    if not may_lose:
        check_nothing_lost(command, done.stderr)
    return done.stdout


def conda_prefix(package, *options):
    """The folder of a conda-forge package."""
    need("micromamba")
    return Path(run(TOP / "scripts/fetch-conda", package, *options, env=os.environ).strip())


def compiled(source, *flags, cc="gcc"):
    """Compiles a file in workloads/, or at any absolute path, into the scratch folder."""
    program = Path(Path(source).stem).resolve()
    run(cc, "-O2", "-g", "-pthread", WORKLOADS / source, *flags, "-o", program)
    return program


def anonymous_memory(pid):
    status = Path(f"/proc/{pid}/status").read_bytes()
    return int(status.partition(b"RssAnon:")[2].split()[0]) * 1024 if b"RssAnon:" in status else 0


def time_once(command, cap, watch_memory, status, output=subprocess.DEVNULL, retries=10):
    # sonde's own cache is empty every time. All tools share a HOME, with what perf left there when it recorded.
    with tempfile.TemporaryDirectory(dir=".") as fresh, tempfile.TemporaryFile() as errors:
        env = environment(CACHE)
        if str(SONDE) in command:
            env["XDG_CACHE_HOME"] = str(Path(fresh).resolve())
        memory, start = 0, time.perf_counter()
        process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        with open(os.pidfd_open(process.pid)) as ended:
            while (seconds := time.perf_counter() - start) < cap:
                if select.select([ended], [], [], min(0.05, 0.002 + seconds / 50) if watch_memory else cap)[0]:
                    break
                memory = max(memory, anonymous_memory(process.pid))
            seconds = time.perf_counter() - start
            if seconds >= cap:
                process.send_signal(signal.SIGINT)
                if not select.select([ended], [], [], 2)[0]:
                    process.kill()
        if process.wait() == -signal.SIGSEGV and str(SONDE) not in command and retries:
            return time_once(command, cap, watch_memory, status, output, retries - 1)  # as perf 7.2's `list` may
        if process.returncode != status and seconds < cap:
            errors.seek(0)
            raise RuntimeError(f"{' '.join(command)}: status {process.returncode}\n"
                               + errors.read()[-2000:].decode(errors="replace"))
        errors.seek(0)
        check_nothing_lost(command, errors.read().decode(errors="replace"))
    return Timing(min(seconds, cap), memory, seconds >= cap)


def timed(*command, cap=25, runs=None, status=0, after=None):
    """The command's median time with its output discarded, or None if it is not installed.

    A first run warms the page cache and measures memory. Up to 15 more follow within a second, so a slow command
    runs only once, unless `runs` says otherwise. A run is stopped at `cap` seconds. `after()` cleans up after each.
    """
    command = list(map(str, command))
    if not shutil.which(command[0]):
        return None

    def once(watch_memory):
        try:
            return time_once(command, cap, watch_memory, status)
        finally:
            if after:
                after()

    first = once(True)
    more = runs - 1 if runs else min(15, int(1.5 / first.seconds))
    times = [once(False).seconds for _ in range(0 if first.capped else more)]
    times += [first.seconds] if runs or not times else []
    return Timing(statistics.median(times), first.memory, first.capped)


def output_of(command, path):
    """Runs the command as it is timed, and moves to `path` the file that it is told to write, or else its stdout."""
    command = [str(path) if word == os.devnull else str(word) for word in command]
    with open(path, "wb") as output:
        if time_once(command, CHECK_CAP, False, 0, output).capped:
            raise RuntimeError(f"{' '.join(command)}: no output to check in {CHECK_CAP} s")
    if "-o" in command:
        Path(command[command.index("-o") + 1]).rename(path)
    return path


def compared(commands, *, check, stand_in=None, **options):
    """Times {tool: command}, with sonde's first, once `check(ours, theirs)` has passed the paths of their outputs.

    Only a row whose commands analyse nothing has None for a check. `stand_in` is the command whose output is taken
    for that of a peer that would not finish.
    """
    (_, ours), *peers = commands.items()
    remarks = {tool: check(output_of(ours, Path("ours.output")), output_of(stand_in or peer, Path("theirs.output")))
               for tool, peer in peers if check and shutil.which(peer[0])}
    for output in Path().glob("*.output"):  # or the kernel writes them to disk during the timed runs
        output.unlink()
    if CHECK_ONLY:
        return {"sonde": "checked" if remarks else "not checked", **remarks}
    timings = {tool: timed(*command, **options) for tool, command in commands.items()}
    for tool, remark in remarks.items():
        timings[tool].remark = remark
    return timings


def side_by_side(*args, check, peers=None, **options):
    """compared(), for sonde and each peer with the same arguments."""
    peers = [PERF] if peers is None else peers
    return compared({"sonde": [SONDE, *args], **{peer: [peer, *args] for peer in peers}}, check=check, **options)
