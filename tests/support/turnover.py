"""Drives tests/programs/turnover.c, and weighs the tool that watches it. The benchmark uses this too."""
import os
import re
from collections import namedtuple
from pathlib import Path

Footprint = namedtuple("Footprint", "memory descriptors cache")


def order(turnover, kind, count):
    """Returns how many calls of getppid() its processes have made."""
    turnover.stdin.write(f"{kind} {count}\n")
    turnover.stdin.flush()
    return int(turnover.stdout.readline())


def folder_size(folder):
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                size += os.stat(f"{parent}/{name}").st_size
            except FileNotFoundError:  # evicted meanwhile
                pass
    return size


def footprint(pid, cache):
    """Memory is in bytes, without mapped files."""
    memory = int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10
    return Footprint(memory, len(os.listdir(f"/proc/{pid}/fd")), folder_size(cache))
