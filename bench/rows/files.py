"""Files of other shapes, tracepoints as text, and the exports."""
import functools
from pathlib import Path

from harness import SONDE, need_root, row, run, side_by_side, timed
from recordings import recording


def export(form):
    path = recording("node-1m")
    return {"sonde": timed(SONDE, "export", "--format", form, "-i", path, "-o", f"out.{form}"),
            "samply": samply_import(path)}


@functools.cache
def samply_import(path):
    return timed("samply", "import", "-s", "-o", "out.json", path)


@row("export-pprof", "pprof export, node, 1 M samples", target="3x")
def _():
    return export("pprof")


@row("export-firefox", "Firefox export of that", target="3x")
def _():
    return export("firefox")


@row("export-svg", "SVG export of that", target="3x")
def _():
    return export("svg")


@row("script-tracepoints", "`script`, 1.2 M tracepoint hits", target="5x")
def _():
    need_root()
    run(SONDE, "record", "-q", "-m", "32M", "-e", "raw_syscalls:*", "-o", "hits.data", "--",
        "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=300000")
    return side_by_side("script", "-i", Path("hits.data").resolve())


@row("report-compressed", "Flat report, node, 220 k samples, compressed", target="2x")
def _():
    run(SONDE, "repair", "-z", "-i", recording("node"), "-o", "packed.data")
    return side_by_side("report", "--stdio", "--no-children", "-g", "none", "-i", Path("packed.data").resolve())


@row("stats", "`report --stats`, node, 1 M samples", target="2x")
def _():
    return side_by_side("report", "--stats", "-i", recording("node-1m"))


@row("buildid-list", "`buildid-list`, node, 220 k samples", target="2x")
def _():
    return side_by_side("buildid-list", "-i", recording("node"))


@row("inject", "`inject -b` on that", target="2x")
def _():
    return side_by_side("inject", "-b", "-i", recording("node"), "-o", "injected.data")
