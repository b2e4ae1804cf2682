"""Reading perf's recordings."""
from harness import SONDE, row, side_by_side, timed
from recordings import count_samples, recording

FLAT = ("report", "--stdio", "--no-children", "-g", "none")


@row("report-flat", "Flat report, node, 1 M samples with `-g`", target="10x")
def _():
    return side_by_side(*FLAT, "-i", recording("node-1m"))


@row("report-tree", "Default call tree, node, 220 k samples", target="30x")
def _():
    return side_by_side("report", "--stdio", "-i", recording("node"), cap=30)


@row("script-node", "`script --no-inline`, node, 220 k samples", target="20x")
def _():
    return side_by_side("script", "--no-inline", "-i", recording("node"))


@row("script-python", "`script --no-inline`, python3-dbg, 41 k stack dumps", target="10x")
def _():
    return side_by_side("script", "--no-inline", "-i", recording("python"))


@row("script-python-inline", "`script` with inlines on that", target="10x")
def _():
    return side_by_side("script", "-i", recording("python"))


@row("script-clang", "`script --no-inline`, clang, stack dumps of 64 KB", target="5x")
def _():
    return side_by_side("script", "--no-inline", "--max-stack", "1000", "-i", recording("clang"), cap=15)


def folded(name):
    path = recording(name)
    return {"sonde": timed(SONDE, "export", "--format", "folded", "-i", path, "-o", "out.folded"),
            "samply": timed("samply", "import", "-s", "--unstable-presymbolicate", "-o", "out.json", path)}


@row("folded-node", "Folded export, node, 220 k samples", target="3x")
def _():
    return folded("node")


@row("folded-python", "Folded export, python3-dbg, 41 k stack dumps", target="3x")
def _():
    return folded("python")


@row("memory-10m", "Default call tree, node, 10 M samples", target="under 300 MB")
def _():
    path = recording("node-10m")
    return {"sonde": f"{timed(SONDE, 'report', '--stdio', '-i', path, cap=60)} ({count_samples(path)[0]:,} samples)"}
