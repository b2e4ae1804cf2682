"""The JDKs that the tests run, and the stacks of their recordings."""
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.conda import conda_prefix

# "system" is the one on PATH, and a number is conda-forge's.
JDKS = os.environ.get("SONDE_JDKS", "system 25").split()


def java_home(name):
    if name == "system":
        return Path(shutil.which("javac") or pytest.skip("javac is not installed")).resolve().parents[1]
    return conda_prefix(f"openjdk={name}", "--no-deps") / "lib/jvm"


@dataclass
class Stack:
    comm: str
    time: int  # in nanoseconds
    frames: list  # of (function, module), innermost first

    @property
    def names(self):
        return [name for name, _ in self.frames]

    @property
    def methods(self):
        """As (name, line)."""
        return [(name, int(module.rpartition(":")[2] or 0) if ":" in module else 0)
                for name, module in self.frames if re.search(r"\.java(:\d+)?$", module)]

    @property
    def is_sound(self):
        """Whole, with a name for each frame in generated code."""
        return not any(name.startswith("[cut: ") or "/perf-" in module for name, module in self.frames)


def java_stacks(sonde, data="perf.data"):
    text = sonde("script", "--frames", "all", "--no-inline", "--ns", "-F", "comm,time,ip,sym,dso", "-i", data).stdout
    stacks = []
    for sample in text.strip("\n").split("\n\n"):
        head, *lines = sample.split("\n")
        comm, seconds, nanoseconds = re.match(r"\s*(.*?)\s+(\d+)\.(\d+):", head).groups()
        frames = [re.fullmatch(r"\s*\w+ (.*) \((.*)\)", line).groups() for line in lines]
        stacks.append(Stack(comm, int(seconds + nanoseconds), frames))
    return stacks
