"""Makes up recordings of an interpreted program, from docs/internals/file-format.md alone."""
import shutil
import subprocess
from pathlib import Path

from support.perfdata import USER, Recording

RUNTIME = "Python"
LIBRARIES = {"vm": "libpython3.99.so", "z": "libz.so", "app": "app"}
BLOCKED = 0x50deba1700000000
SOURCE = """\
import zlib
def pack(data):
    size = len(data)
    return zlib.compress(data)
def score(items):
    total = 0
    for item in items:
        total += item * item  # the hot line
    return sorted(items)
def main():
    pack(b"")
    score([])
main()
"""
FIRST_LINES = {"<module>": 1, "pack": 2, "score": 5, "main": 10}


def uleb(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + uleb(number >> 7)


def entry(kind, *fields):
    body = b"".join(uleb(field) if isinstance(field, int) else field.encode() + b"\0" for field in fields)
    return uleb(kind) + uleb(len(body)) + body


class Interpreted:
    """A frame is "LIBRARY/symbol", "function:line" in job.py, "function@file:line" or "[label]"."""

    def __init__(self, library, runtime=RUNTIME):
        self.recording, self.runtime, self.functions, self.time = Recording(), runtime, {}, 0
        self.script = Path("job.py").resolve()
        self.script.write_text(SOURCE)
        listing = subprocess.run(["nm", "-D", "--defined-only", library], text=True, capture_output=True).stdout
        self.symbols = {name: int(address, 16) for address, _, name in map(str.split, listing.splitlines())}
        self.recording.comm(100, "job")
        self.bases = {key: (number + 1) << 32 for number, key in enumerate(LIBRARIES)}
        for key, name in LIBRARIES.items():
            shutil.copy(library, name)
            self.recording.mmap(100, self.bases[key], 1 << 20, Path(name).resolve())

    def put(self, *entries):
        body = b"SONDEFUN" + b"".join(entries)
        self.recording.record(65, body.ljust(max(72, len(body) + -len(body) % 8), b"\0"))

    def address(self, frame):
        if frame == "[blocked]":
            return BLOCKED
        key, _, symbol = frame.partition("/")
        if key in self.bases:
            return self.bases[key] + self.symbols[symbol] + 2
        function, _, line = frame.rpartition(":") if frame[0] != "[" else (frame, "", "0")
        name, _, file = function.partition("@")
        if function not in self.functions:
            self.functions[function] = 0x6000000000000000 + ((len(self.functions) + 1) * 7919 << 18)
            path = "" if frame[0] == "[" else file or str(self.script)
            self.put(entry(1, self.functions[function], FIRST_LINES.get(function, 0), self.runtime, name, path))
        return self.functions[function] + int(line)

    def add(self, stack, count=1):
        """The root comes first."""
        frames = stack.split(";") if isinstance(stack, str) else stack
        chain = [self.address(frame) for frame in reversed(frames)]
        sampled = next((address for address in chain if address >> 61 != 3), 1)
        for _ in range(count):
            self.time += 10**6
            self.recording.sample(100, sampled, time=self.time, period=10**6, callchain=[USER, *chain])
        return self

    def write(self, path="perf.data", **options):
        return self.recording.write(Path(path), **options)


TOP = "vm/start_runtime;vm/run_loop;<module>:13;"


def job(library, packing=30):
    """100 samples, by default: 55 in score, 30 in pack, 10 in main, and 5 before any of them."""
    return (Interpreted(library)
            .add(TOP + "main:12;score:8", 45)
            .add(TOP + "main:12;score:9;vm/call_builtin;vm/sort_items", 10)
            .add(TOP + "vm/call_builtin;vm/run_loop;main:11;pack:4;vm/call_builtin;z/deflate;z/longest_match", packing)
            .add(TOP + "main:11", 10)
            .add("vm/start_runtime", 5))
