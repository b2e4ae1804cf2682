"""What the support for Python and Java costs the programs that have neither."""
import re
import shlex
import shutil
from pathlib import Path

from checks import assert_same
from harness import SONDE, TOP, need, row, run, timed
from recordings import COMPILE, recording

PEER = "built without runtimes"


def lean_build():
    """The same objects, linked with an empty list of runtimes."""
    source, lean = Path("runtime.c").resolve(), Path("lean").resolve()
    source.write_text(re.sub(r"(#define RUNTIME\(name\)) .*", r"\1", (TOP / "src/runtime/runtime.c").read_text()))
    link = shlex.split(run("ninja", "-C", SONDE.parent, "-t", "commands", "sonde").splitlines()[-1])
    at = link.index("-o")
    run(*link[:at], "-O2", "-D_GNU_SOURCE", f"-I{TOP}/src", source, "-o", lean, *link[at + 2:], cwd=SONDE.parent)
    return lean


def both(*args, same_output=False, **options):
    # Only sonde's own runs get an empty cache from the harness, so both are given the same, warm one.
    shutil.copy(SONDE, "sonde")
    builds = {"sonde": "./sonde", PEER: lean_build()}
    if same_output:
        assert_same("outputs", *(run(build, *args) for build in builds.values()))
    return {name: timed(build, *args, **options) for name, build in builds.items()}


@row("native-start", "`record -g true`", target="no slower")
def _():
    return both("record", "-g", "--", "true", runs=15)


@row("native-record", "`record -g` of a clang compile", target="no slower")
def _():
    need(COMPILE[0])
    return both("record", "-g", "--", *COMPILE, cap=60, runs=3)


@row("native-report", "Folded export, clang, stack dumps of 64 KB", target="no slower")
def _():
    return both("export", "--format", "folded", "-i", recording("clang"), "-o", "-", same_output=True, runs=15)
