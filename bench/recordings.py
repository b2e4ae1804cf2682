"""The recordings that analysis rows read. perf makes each at its first use, and it is kept."""
import mmap
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import harness
from harness import CACHE, RECORDINGS_READ, WORKLOADS, environment, need

NODE = ["node", "--perf-basic-prof", WORKLOADS / "serve.js", "3600"]
PYTHON = ["python3-dbg", WORKLOADS / "interpret.py", "3600"]
COMPILE = ["clang++", "-std=c++17", "-O2", "-c", WORKLOADS / "compile.cc", "-o", "/dev/null"]

# name: (perf record's options, the workload). A size ends a recording, so that load does not shorten it.
RECIPES = {
    "node": ("-e cpu-clock -F 10000 -g --max-size 90M", NODE),
    "node-1m": ("-e cpu-clock -F 20000 -g --max-size 400M", NODE),
    "node-10m": ("-e cpu-clock -F 50000 -g --max-size 4000M", NODE),
    "python": ("-e cpu-clock -F 4000 --call-graph dwarf --max-size 330M", PYTHON),
    "clang": ("-e cpu-clock -F 1000 --call-graph dwarf,65528", COMPILE),
}


def make(path, options, workload):
    need(harness.PERF, workload[0])
    print(f"recording {path}", file=sys.stderr)
    work = path.with_suffix(".partial")
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    earlier_maps = set(Path("/tmp").glob("perf-*.map"))
    done = subprocess.run([harness.PERF, "record", "-o", "perf.data", "-m", "32M", *options.split(), "--", *workload],
                          cwd=work, env=environment(CACHE), capture_output=True, text=True)
    if "Captured and wrote" not in done.stderr:
        raise RuntimeError(f"perf record failed\n{done.stderr}")
    # A JIT's names are in /tmp, which does not last as long as this cache.
    for jit_map in set(Path("/tmp").glob("perf-*.map")) - earlier_maps:
        shutil.copy(jit_map, f"{path}.{jit_map.name}")
    (work / "perf.data").rename(path)
    shutil.rmtree(work)


def recording(name, options=None, workload=None):
    """The path of a recording in RECIPES, or of another that is made with these options and workload."""
    path = CACHE / f"{name}.data"
    if not path.exists():
        make(path, *((options, workload) if workload else RECIPES[name]))
    for saved in CACHE.glob(f"{path.name}.perf-*.map"):
        shutil.copy(saved, Path("/tmp", saved.name.removeprefix(f"{path.name}.")))
    with open(path, "rb", buffering=0) as file:  # into the page cache, so that no tool pays for the disk
        while file.read(1 << 20):
            pass
    RECORDINGS_READ.append(path)
    return path


def count_samples(path):
    """Returns how many samples an uncompressed recording holds and how many it lost, without asking any tool."""
    sample_record, lost_record = 9, 2
    samples = lost = 0
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        offset, size = struct.unpack_from("=QQ", data, 40)
        end = offset + size
        while offset < end:
            kind, _, length = struct.unpack_from("=IHH", data, offset)
            samples += kind == sample_record
            if kind == lost_record:
                lost += struct.unpack_from("=Q", data, offset + 16)[0]
            offset += length
    return samples, lost


def nothing_lost(path="perf.data"):
    """A tool that drops samples must not pass for a cheap one. Returns how many there are."""
    samples, lost = count_samples(path)
    assert samples and not lost, f"{path} has {samples} samples, and lost {lost}"
    return samples
