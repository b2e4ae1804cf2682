"""Files of other shapes, tracepoints as text, and the exports."""
import re
from pathlib import Path

from checks import (assert_near, assert_same, same_lines, same_matches, same_report, same_samples_as_samply,
                    same_script)
from harness import PERF, SONDE, compared, need_root, row, run, side_by_side
from recordings import count_samples, recording

SAMPLY = "; samply's work is a Firefox import"
same_build_ids = same_matches("build-ids", r"^[0-9a-f]{16,}")


def against_samply(path, form, **options):
    return compared({"sonde": [SONDE, "export", "--format", form, "-i", path, "-o", f"out.{form}"],
                     "samply": ["samply", "import", "-s", "-o", "out.json", path]},
                    check=same_samples_as_samply(form), **options)


def export(form):
    return against_samply(recording("node-1m"), form)


def same_injected(ours, theirs):
    """perf also names files that no sample needs."""
    ids = [set(re.findall(r"^[0-9a-f]{16,}", run(PERF, "buildid-list", "-i", path), re.M)) for path in (ours, theirs)]
    assert_near("of the peer's build-ids", len(ids[0] & ids[1]), len(ids[1]), 0.75, 1)
    assert_same("counts of samples", count_samples(ours)[0], count_samples(theirs)[0])


@row("export-pprof", "pprof export, node, {samples} samples" + SAMPLY, target="3x")
def _():
    return export("pprof")


@row("export-firefox", "Firefox export of that" + SAMPLY, target="3x")
def _():
    return export("firefox")


@row("export-svg", "SVG export of that" + SAMPLY, target="3x")
def _():
    return export("svg")


@row("script-tracepoints", "`script`, 1.2 M tracepoint hits", target="5x")
def _():
    need_root()
    run(SONDE, "record", "-m", "32M", "-e", "raw_syscalls:*", "-o", "hits.data", "--",
        "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=300000")
    return side_by_side("script", "-i", Path("hits.data").resolve(), check=same_script)


@row("report-compressed", "Flat report, node, {samples} samples, compressed", target="2x")
def _():
    run(SONDE, "repair", "-z", "-i", recording("node"), "-o", "packed.data")
    return side_by_side("report", "--stdio", "--no-children", "-g", "none", "-i", Path("packed.data").resolve(),
                        check=same_report)


@row("stats", "`report --stats`, node, {samples} samples", target="2x")
def _():
    return side_by_side("report", "--stats", "-i", recording("node-1m"), check=same_lines)


@row("buildid-list", "`buildid-list`, node, {samples} samples", target="2x")
def _():
    return side_by_side("buildid-list", "-i", recording("node"), check=same_build_ids)


@row("inject", "`inject -b` on that", target="2x")
def _():
    return side_by_side("inject", "-b", "-i", recording("node"), "-o", "injected.data", check=same_injected)
