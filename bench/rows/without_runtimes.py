"""What the support for Python and Java costs the programs that have neither."""
import functools
import re
import shutil

from harness import CACHE, SONDE, TOP, need, row, run, timed
from recordings import COMPILE, recording

PEER = "built without runtimes"


@functools.cache
def lean_build():
    """This source with an empty list of runtimes."""
    tree = CACHE / "without-runtimes"
    for part in "src", "packaging", "tests/unit", "tests/fuzz":
        shutil.copytree(TOP / part, tree / part, dirs_exist_ok=True)
    for path in TOP.glob("meson*"):
        shutil.copy2(path, tree)
    source = tree / "src/runtime/runtime.c"
    source.write_text(re.sub(r"(#define RUNTIME\(name\)) .*", r"\1", source.read_text()))
    if not (tree / "build").exists():
        run("meson", "setup", tree / "build", tree)
    run("ninja", "-C", tree / "build", "sonde")
    return tree / "build/sonde"


def both(*args, **options):
    # Only sonde's own runs get an empty cache from the harness, so both are given the same, warm one.
    shutil.copy(SONDE, "sonde")
    return {"sonde": timed("./sonde", *args, **options), PEER: timed(lean_build(), *args, **options)}


@row("native-start", "`record -g true`", target="no slower")
def _():
    return both("record", "-g", "--", "true", runs=15)


@row("native-record", "`record -g` of a clang compile", target="no slower")
def _():
    need(COMPILE[0])
    return both("record", "-g", "--", *COMPILE, cap=60, runs=3)


@row("native-report", "Folded export, clang, stack dumps of 64 KB", target="no slower")
def _():
    return both("export", "--format", "folded", "-i", recording("clang"), runs=15)
