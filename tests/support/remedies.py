"""Meeting a warning, and seeing it go."""
import re
import shutil
from pathlib import Path

import pytest

UNNAMED, NO_LINES, CUT = "unnamed code", "no line information", "do not reach their root"
UNNAMED_JIT = rf"{UNNAMED}, mostly in \[JIT\]"
TRIES = 3


class Profiler:
    """Runs `sonde profile`.

    A recorder that is starved of CPU time rightly warns of what it then missed. So `warns` and `cures` try again.
    That hides no fault: each flaw in these tests is in most of the samples, every time.
    """

    def __init__(self, sonde):
        self.sonde = sonde

    def __call__(self, *command, options=(), **more):
        """All that it says."""
        result = self.sonde("profile", "-e", "cpu-clock:u", "-F", 1000, *options, "--", *command, **more)
        remove_jit_files(self.sonde)
        return result.stdout + result.stderr

    def _until(self, is_right, command, more):
        for _ in range(TRIES):
            said = self(*command, **more)
            if is_right(said):
                return said
        pytest.fail(f"{command} gave\n{said}")

    def warns(self, warning, *command, **more):
        """What it says, from the pattern `warning` on."""
        said = self._until(lambda said: re.search(warning, said), command, more)
        return said[re.search(warning, said).start():]

    def cures(self, warning, *command, showing="", **more):
        """All that it says, which has the text `showing` and not the pattern `warning`."""
        return self._until(lambda said: showing in said and not re.search(warning, said), command, more)


def remove_jit_files(sonde):
    for pid in set(sonde("script", "-F", "pid", "-G").stdout.split()):
        for name in f"perf-{pid}.map", f"perfinfo-{pid}.map", f"jit-{pid}.dump":
            Path("/tmp", name).unlink(missing_ok=True)


def unnamed_jit_share(sonde):
    """The part of the samples that is in generated code without a name, whatever else is unnamed."""
    health = sonde.json("report", "--health", "--json")
    return sum(each["samples"] for each in health["unnamed"] if "[JIT]" in each["module"]) / health["samples"]


def flags_after(words, text):
    """The options or settings that follow some words."""
    return re.search(re.escape(words) + r"((?: -[\w:+=.-]*\w| \S+=-?\w+)+)", text)[1].split()


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")
