"""Annotation, on the python3-dbg recording."""
from checks import same_hot_instructions
from harness import PERF, row, side_by_side
from recordings import recording

ANNOTATE = ("annotate", "--stdio", "-l")


@row("annotate-one", "`annotate -l` of the interpreter loop", target="4x")
def _():
    return side_by_side(*ANNOTATE, "-i", recording("python"), "_PyEval_EvalFrameDefault", check=same_hot_instructions)


@row("annotate-all", "`annotate -l` of every symbol", target="100x")
def _():
    args = "--skip-missing", "-i", recording("python")
    hottest = PERF, *ANNOTATE, *args, "_PyEval_EvalFrameDefault"
    return side_by_side(*ANNOTATE, *args, check=same_hot_instructions, stand_in=hottest, cap=20)
