"""Annotation, on the python3-dbg recording."""
from harness import row, side_by_side
from recordings import recording

ANNOTATE = ("annotate", "--stdio", "-l")


@row("annotate-one", "`annotate -l` of the interpreter loop", target="4x")
def _():
    return side_by_side(*ANNOTATE, "-i", recording("python"), "_PyEval_EvalFrameDefault")


@row("annotate-all", "`annotate -l` of every symbol", target="100x")
def _():
    return side_by_side(*ANNOTATE, "--skip-missing", "-i", recording("python"), cap=20)
