"""Other people's recordings, from $SONDE_CORPUS."""
import re
from collections import Counter

import pytest

from support import corpus_manifest
from support.report import totals

each_recording = pytest.mark.parametrize("row", [pytest.param(row, id=row["file"]) for row in corpus_manifest()])


def count(text):
    return int(re.search(r"SAMPLE events: +(\d+)", text)[1])


@each_recording
def test_every_sample_is_read_and_survives_a_copy(sonde, perf, row):
    wanted = int(row["samples"])
    result = sonde("report", "--stats", "--header", "-i", row["path"])
    assert count(result.stdout) == wanted
    assert ("AUX data" in result.stderr) == ("aux" in row["features"].split(","))
    if "sample_read" not in row["features"]:
        assert len(sonde("script", "-F", "period", "-i", row["path"]).stdout.split()) == wanted
    sonde("repair", "-i", row["path"], "-o", "copy.data")
    assert count(perf("report", "--stats", "-i", "copy.data").stdout) == wanted


@each_recording
@pytest.mark.unsanitized
def test_totals_by_comm_and_dso_agree_with_perf(sonde, perf, row):
    # perf reads a copy of the files that it refuses, or whose hardware trace it would make samples of.
    theirs = row["path"]
    if "aux" in row["features"] or perf("report", "--stats", "-f", "-i", theirs, status=None).returncode:
        sonde("repair", "-i", theirs, "-o", theirs := "copy.data")
    ours = totals(sonde, row["path"], "pid,dso", "--no-branch-stack")
    assert ours
    expected = totals(perf, theirs, "pid,dso", "--no-branch-stack")

    def by(counted, part):
        result = Counter()
        for (task, dso), period in counted.items():
            tid, comm = task.split(":", 1)
            result[part(tid, comm, dso)] += period
        return result
    assert by(ours, lambda tid, comm, dso: (tid, dso)) == by(expected, lambda tid, comm, dso: (tid, dso))
    # perf forgets a thread's name when it exits, and calls its last samples ":TID".
    forgotten = sum(period for (task, _), period in expected.items() if "::" in task)
    by_comm = totals(sonde, row["path"], "comm", "--no-branch-stack")
    their_comms = totals(perf, theirs, "comm", "--no-branch-stack", "-w", "20,20")
    named = Counter({comm: period for comm, period in their_comms.items() if not comm.startswith(":")})
    assert not named - by_comm and sum((by_comm - named).values()) <= forgotten
