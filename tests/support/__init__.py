"""Helpers that the tests import. The fixtures are in conftest.py, and docs/internals/testing.md shows their use."""
import csv
import os
import time
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PROGRAMS = TOP / "tests" / "programs"
SANITIZER = os.environ.get("SONDE_SANITIZER", "")  # "address", "thread" or empty

# The tests run in a private HOME, while compilers and build scripts need the real one.
OUTER_ENVIRONMENT = dict(os.environ)


def wait_for(condition, what="the condition", timeout=120):
    """Polls until `condition()` is true, and returns its value. Use it wherever a sleep would be a guess."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def corpus_manifest():
    """The rows of $SONDE_CORPUS/MANIFEST.tsv, each with its file as "path". Empty without a corpus."""
    if not os.environ.get("SONDE_CORPUS"):
        return []
    corpus = Path(os.environ["SONDE_CORPUS"]).resolve()
    with open(corpus / "MANIFEST.tsv", newline="") as manifest:
        return [{**row, "path": corpus / row["file"]} for row in csv.DictReader(manifest, delimiter="\t")]
