"""Compares the hits of a probe on every function of an optimised program with the calls that its source makes.

The calls are counted by -finstrument-functions at -O0. The hits are the times that callgrind saw the probed
instructions run, which is what uprobes would count, at a hundredth of the cost."""
import collections
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support import OUTER_ENVIRONMENT, PROGRAMS, TOP

COUNTER = PROGRAMS / "count_calls.c"


def output(*command, env=None, **options):
    done = subprocess.run([str(word) for word in command], env={**OUTER_ENVIRONMENT, **(env or {})}, text=True,
                          capture_output=True, errors="replace", **options)
    assert done.returncode == 0, f"{command}: {done.stderr[-3000:]}"
    return done


class Subject:
    """A program and its workload. Builds and what was measured on them are kept in `folder`."""
    environment = {}

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    def build(self, cc, *flags, objects=()):
        folder = self.folder / "".join([cc, *flags])
        if not (folder / "program").exists():
            folder.mkdir(exist_ok=True)
            linker = ["-fuse-ld=lld"] if cc == "clang" else []
            self.compile(folder, cc, ["-g", *flags], [*linker, *map(str, objects)]).rename(folder / "program")
        return folder / "program"

    def run(self, program, *wrapper, **environment):
        """Each build runs under one name, since a program may look at it."""
        link = self.folder / "program"
        for arguments in self.workload:
            link.unlink(missing_ok=True)
            link.symlink_to(program)
            output(*wrapper, link, *arguments, env={**self.environment, **environment}, cwd=TOP)
            yield

    def calls(self, cc):
        """{function: calls}, without the functions whose count depends on addresses or on the processor."""
        counter = self.folder / "count_calls.o"
        output("gcc", "-O2", "-c", COUNTER, "-o", counter)
        program = self.build(cc, "-O0", "-finstrument-functions", objects=[counter])
        symbols = [line.split() for line in output("nm", "--defined-only", program).stdout.splitlines()]
        names = {int(address, 16): name for address, kind, name in symbols if kind in "tTW"}
        runs = []
        for wrapper in [[], [], [], ["valgrind", "--tool=none"]]:
            runs.append(collections.Counter())
            for _ in self.run(stripped(program), *wrapper, CALL_COUNTS=str(self.folder / "calls")):
                for line in (self.folder / "calls").read_text().splitlines():
                    offset, count = map(int, line.split())
                    runs[-1][names.get(offset)] += count
        return {name: runs[0][name] for name in names.values()
                if len({run[name] for run in runs}) == 1 and not name.startswith("_") and name not in NOT_COUNTED}

    def executions(self, program):
        """{address: the times that the instruction ran}"""
        counts = collections.Counter()
        kept = [program.with_name(f"callgrind.{index}") for index in range(len(self.workload))]
        if not kept[-1].exists():
            for _, path in zip(self.run(stripped(program), *CALLGRIND, f"--callgrind-out-file={kept[0]}.new"), kept):
                os.rename(f"{kept[0]}.new", path)
        for path in kept:
            ours = is_call = False
            for line in path.read_text().splitlines():
                if line.startswith("ob="):
                    ours = line.endswith("/stripped")
                elif ours and line.startswith("0x") and not is_call:
                    address, count = line.split()
                    counts[int(address, 16)] += int(count)
                is_call = line.startswith("calls=")
        return counts


CALLGRIND = ["valgrind", "--tool=callgrind", "--dump-instr=yes", "--dump-line=no", "--compress-pos=no",
             "--compress-strings=no", "--skip-plt=no"]
NOT_COUNTED = {"frame_dummy", "register_tm_clones", "deregister_tm_clones", "write_counts", "atexit"}


def stripped(program):
    """valgrind cannot read all of clang's DWARF."""
    if not program.with_name("stripped").exists():
        output("strip", "-g", program, "-o", program.with_name("stripped"))
    return program.with_name("stripped")


class Lua(Subject):
    workload = [["tests/programs/many_features.lua"]]
    # By default, its hashes, its cache of strings and its pivots depend on addresses and the time.
    REPEATABLE = ["-Dluai_makeseed(L)=0", "-DSTRCACHE_N=1", "-DSTRCACHE_M=2", "-Dl_randomizePivot()=0"]

    def compile(self, folder, cc, flags, link):
        source = Path(output(TOP / "scripts/fetch-lua").stdout.strip())
        files = sorted(path for path in source.glob("*.c") if path.name != "luac.c")
        output(cc, *flags, *self.REPEATABLE, *files, *link, "-lm", "-o", folder / "lua")
        return folder / "lua"


class Sonde(Subject):
    """As it was committed when the folder was made."""
    environment = {"SONDE_THREADS": "1", "HOME": "/nonexistent", "DEBUGINFOD_URLS": ""}
    workload = [["report", "--stdio", "-i", "tests/data/0.1.0/faults.data"],
                ["script", "-i", "tests/data/0.1.0/faults.data"],
                ["export", "--format", "firefox", "-o", "/dev/null", "-i", "tests/data/0.1.0/wall.data"],
                ["probe", "-x", "/usr/bin/python3.11-dbg", "-D", "PyList_Append:3 op->ob_refcnt",
                 "-D", "list_sort%return"]]

    def compile(self, folder, cc, flags, link):
        source = self.folder / "source"
        if not source.exists():
            output("git", "clone", "--quiet", TOP, source)
        output("meson", "setup", "--buildtype=plain", folder / "build", source,
               env={"CC": cc, "CFLAGS": " ".join(flags), "LDFLAGS": " ".join([*flags, *link])})
        output("ninja", "-j2", "-C", folder / "build", "sonde")
        return folder / "build/sonde"


SUBJECTS = {"lua": Lua, "sonde": Sonde}


@dataclass
class Comparison:
    calls: dict  # by function
    hits: dict  # of those that can be probed, and are called or hit
    notices: dict  # by function
    functions: int  # that can be probed

    @property
    def doubts(self):
        """The notices that name something in the code, rather than what an optimiser is free to do."""
        return {name: text for name, text in self.notices.items() if text.startswith("may be wrong")}

    @property
    def wrong(self):
        return {name: (self.hits[name], self.calls[name]) for name in self.hits if self.hits[name] != self.calls[name]}

    @property
    def silently_wrong(self):
        return {name: figures for name, figures in self.wrong.items() if name not in self.notices}


def probe_everything(sonde, program):
    """({function: addresses}, {function: notice})"""
    done = output(sonde, "probe", "-x", program, "-v", "--max-probes=1000000", "-D", "*")
    segments = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", output("readelf", "-lW", program).stdout)
    (offset, address, _), = [[int(number, 16) for number in segment] for segment in segments]
    sites = collections.defaultdict(list)
    for name, place in re.findall(r"^p:\w+/(\w+) \S+:(0x\w+)", done.stdout, re.MULTILINE):
        sites[name].append(int(place, 16) - offset + address)
    return sites, dict(re.findall(r"^sonde: the count of (\w+) (.*)", done.stderr, re.MULTILINE))


def compare(sonde, subject, calls, program):
    sites, notices = probe_everything(sonde, program)
    executions = subject.executions(program)
    hits = {name: sum(executions[address] for address in sites[name]) for name in sites.keys() & calls.keys()}
    hits = {name: count for name, count in hits.items() if count or calls[name]}
    return Comparison(calls, hits, notices, len(sites))
