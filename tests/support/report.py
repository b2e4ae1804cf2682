"""Reads the text report of sonde or perf, and makes up recordings whose totals are known."""
import random
import re
from collections import Counter
from dataclasses import dataclass

from support.perfdata import KERNEL, Recording

BASE = 0xffffffff81000000
FUNCTION_SIZE = 0x100


def rows(text, separator="\t"):
    """The cells of each row of `report -t SEPARATOR -g none`."""
    return [[cell.strip() for cell in line.split(separator)]
            for line in text.splitlines() if line.strip() and not line.startswith("#")]


def totals(tool, data, keys, *options, field="period"):
    """{key values: total} by `tool report`, over all events."""
    result = Counter()
    for number, *values in rows(tool("report", "--stdio", "-f", "-i", data, "-t", "\t", "-g", "none", "--no-children",
                                     "--no-group", "-F", f"{field},{keys}", "-s", keys, *options).stdout):
        result[values[0] if len(values) == 1 else tuple(values)] += int(number)
    return result


def folded_stacks(sonde, data, *options):
    """(frames from the command to the leaf, weight) for each line of the folded export."""
    lines = sonde("export", "--format", "folded", "-i", data, "-o", "-", *options).stdout.splitlines()
    return [(tuple(stack.split(";")), int(weight)) for stack, weight in (line.rsplit(" ", 1) for line in lines)]


def body(text):
    """A report's lines without the comments, the blank lines at its ends, and the padding."""
    return "\n".join(line.rstrip() for line in text.splitlines() if not line.startswith("#")).strip("\n")


@dataclass
class Sample:
    comm: str
    stack: tuple  # function names, root first
    period: int
    event: int = 0
    cpu: int = 0


class KernelProfile:
    """A recording of kernel stacks, which a symbol list names, so that it needs no binary."""

    def __init__(self, names, *events):
        self.names = list(names)
        self.recording = Recording(*events)
        self.recording.mmap(-1, BASE, 0x1000000, "[kernel.kallsyms]_text", offset=BASE)
        self.samples = []
        self.pids = {}

    def address(self, name):
        return BASE + FUNCTION_SIZE * (self.names.index(name) + 1) + 0x10

    def add(self, comm, stack, period=1, event=0, cpu=0, **more):
        """Sample number N is taken at N + 1 seconds."""
        if comm not in self.pids:
            self.pids[comm] = 100 + len(self.pids)
            self.recording.comm(self.pids[comm], comm)
        stack = tuple(stack.split() if isinstance(stack, str) else stack)
        self.samples.append(Sample(comm, stack, period, event, cpu))
        chain = [self.address(name) for name in reversed(stack)]
        self.recording.sample(self.pids[comm], chain[0], time=len(self.samples) * 10**9, period=period, event=event,
                              cpu=cpu, callchain=[KERNEL, *chain], **more)
        if len(self.samples) % 500 == 0:
            self.recording.round()
        return self

    def write(self, path):
        """Returns the arguments that read it."""
        symbols = path.with_suffix(".kallsyms")
        symbols.write_text("".join(f"{BASE + FUNCTION_SIZE * index:x} T {name}\n"
                                   for index, name in enumerate(["_text", *self.names, "_etext"])))
        self.recording.features[21] = self.recording.words([10**9, len(self.samples) * 10**9])
        self.recording.write(path)
        return "-i", path, "--kallsyms", symbols


def random_profile(seed, count, *events, recursion=True):
    rng = random.Random(seed)
    profile = KernelProfile([f"f{index}" for index in range(9)], *events)
    for _ in range(count):
        if recursion:
            stack = rng.choices(profile.names, weights=range(9, 0, -1), k=rng.randint(1, 7))
        else:
            stack = sorted(rng.sample(profile.names, rng.randint(1, 5)))
        profile.add(rng.choice(["one", "one", "two", "three"]), stack, rng.randint(1, 10**6),
                    rng.randrange(max(len(events), 1)), rng.randrange(4))
    return profile


def words(text):
    """The lines of body() as lists of words. perf marks the kernel's callers as user code, so marks are left out."""
    return [line.split() for line in re.sub(r"\[[.k]\] ", "", body(text)).splitlines() if line]
