"""Reading perf's recordings."""
import os
from pathlib import Path

from checks import same_call_tree, same_matches, same_report, same_script, same_totals
from harness import PERF, SONDE, compiled, output_of, row, side_by_side, timed
from recordings import recording
from rows.files import SAMPLY, against_samply

FLAT = ("report", "--stdio", "--no-children", "-g", "none")


@row("report-flat", "Flat report, node, {samples} samples with `-g`", target="15x")
def _():
    return side_by_side(*FLAT, "-i", recording("node-1m"), check=same_report)


@row("report-tree", "Default call tree, node, {samples} samples", target="120x")
def _():
    args = "report", "--stdio", "-i", recording("node")
    return side_by_side(*args, check=same_call_tree, stand_in=(PERF, *args, "--no-inline"), cap=30)


@row("report-parent", "`report -p --no-inline`, node, {samples} samples with `-g`", target="10x")
def _():
    return side_by_side(*FLAT, "--no-inline", "--sort", "parent", "-p", "^Builtins_", "-i", recording("node-1m"),
                        check=same_report)


@row("report-latency", "`report --latency`, fifty threads at a time, {samples} samples with `-g`", target="10x")
def _():
    forever = ["sh", "-c", 'while "$0"; do :; done', compiled("threads.c")]
    data = recording("latency", "--latency -e cpu-clock -F 20000 -g --max-size 100M", forever)
    return side_by_side(*FLAT, "--latency", "-i", data, check=same_report)


@row("script-node", "`script --no-inline`, node, {samples} samples", target="50x")
def _():
    return side_by_side("script", "--no-inline", "-i", recording("node"), check=same_script)


@row("script-python", "`script --no-inline`, python3-dbg, {samples} stack dumps", target="30x")
def _():
    return side_by_side("script", "--no-inline", "-i", recording("python"), check=same_script)


@row("script-python-inline", "`script` with inlines on that", target="10x")
def _():
    return side_by_side("script", "-i", recording("python"), check=same_script)


@row("script-clang", "`script --no-inline`, clang, {samples} stack dumps of 64 KB", target="8x")
def _():
    return side_by_side("script", "--no-inline", "--max-stack", "1000", "-i", recording("clang"), check=same_script,
                        cap=15)


@row("script-dump", "`script -D --no-inline`, node, {samples} samples", target="10x")
def _():
    return side_by_side("script", "-D", "--no-inline", "-i", recording("node"),
                        check=same_matches("samples", r"^.*PERF_RECORD_SAMPLE.*$"))


@row("data-convert", "`data convert --to-json`, node, {samples} samples", target="10x")
def _():
    return side_by_side("data", "convert", "-f", "-i", recording("node"), "--to-json", os.devnull,
                        check=same_matches("samples and frames", r'"(?:timestamp|ip)": "?\w+'))


@row("firefox-node", "Firefox export, node, {samples} samples" + SAMPLY, target="3x")
def _():
    return against_samply(recording("node"), "firefox")


@row("folded-node", "Folded export of that" + SAMPLY, target="3x")
def _():
    return against_samply(recording("node"), "folded")


@row("folded-python", "Folded export, python3-dbg, {samples} stack dumps" + SAMPLY, target="3x")
def _():
    return against_samply(recording("python"), "folded")


@row("folded-clang", "Folded export, clang, {samples} stack dumps of 64 KB" + SAMPLY, target="3x")
def _():
    return against_samply(recording("clang"), "folded")


@row("memory-10m", "Default call tree, node, {samples} samples", target="under 300 MB")
def _():
    data = "-i", recording("node-10m")
    tree = SONDE, "report", "--stdio", *data
    # perf's tree of so many would take minutes.
    same_totals(output_of(tree, Path("ours")), output_of((PERF, *FLAT, *data), Path("theirs")))
    return {"sonde": timed(*tree, cap=60)}
