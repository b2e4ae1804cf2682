"""What `trace` takes from perf: page faults, limits on stacks, and perf's meanings under a link named perf."""
import os
import re
from pathlib import Path

import pytest

from support.tracing import counts, hits

PAGES = 50
needs_tracing = pytest.mark.needs("root", "tracefs")


@pytest.fixture
def program(build):
    return build("touch_pages.c")


@pytest.fixture
def as_perf(sonde, tmp_path):
    (tmp_path / "perf").symlink_to(sonde.path)
    return sonde.other(tmp_path / "perf")


def faults(text):
    """(function, mapping, kind) of each line. perf leaves out an offset's mapping if it is unknown."""
    return re.findall(r" minfault \[(\w+)(?:\+0x\w+)?\] => (?:(\S+)@)?0x\w+ \((..)\)", text)


def test_faults_have_their_code_and_their_mapping(unprivileged, program):
    found = hits(unprivileged, "--pf", "min", "--pf=MIN", "--", program, PAGES)
    touched = [hit for hit in found if hit["sym"] == "touch"]
    assert [hit["addr"] - touched[0]["addr"] for hit in touched] == [page * os.sysconf("SC_PAGESIZE")
                                                                     for page in range(PAGES)]
    assert {(hit["event"], hit["mapping"], hit["executable"]) for hit in touched} == {("minfault", "//anon", 0)}
    assert all(hit["code"].startswith("touch+0x") for hit in touched)
    fetches = [hit for hit in found if hit["ip"] == hit["addr"]]
    assert fetches and all(hit["executable"] and hit["offset"] < os.path.getsize(hit["mapping"]) for hit in fetches
                           if hit["mapping"].startswith("/"))


@needs_tracing
def test_the_lines_of_faults_are_perfs(sonde, perf, as_perf, program):
    sonde("trace", "record", "--pf", "all", "-e", "exit_group", program, PAGES)
    theirs = perf("trace", "-F", "min", "-i", "perf.data").stderr
    for ours in (as_perf("trace", "-F", "min", program, PAGES).stderr,
                 as_perf("trace", "-F=all", "-i", "perf.data").stderr, sonde("trace", "-i", "perf.data").stdout):
        touched = [fault for fault in faults(ours) if fault[0] == "touch"]
        assert touched == [fault for fault in faults(theirs) if fault[0] == "touch"] == [touched[0]] * PAGES


@needs_tracing
def test_faults_come_without_system_calls_unless_those_are_asked_for(sonde, program):
    assert set(counts(sonde, "event", "--pf", "all", "--", program, 1)) - {"majfault"} == {"minfault"}
    assert set(counts(sonde, "event", "--pf", "--", program, 1)) <= {"majfault"}
    assert {"minfault", "madvise"} <= set(counts(sonde, "event", "--pf", "min", "--syscalls", "--", program, 1))


def test_stacks_are_cut_and_chosen_by_their_depth(sonde, program):
    sonde("record", "-g", "-e", "page-faults:u", "-c", 1, "-m", "32M", program, 10)
    whole = [hit["stack"] for hit in hits(sonde, "-i", "perf.data")]
    assert [hit["stack"][:1] for hit in hits(sonde, "-i", "perf.data", "--max-stack", 1)] == [
        stack[:1] for stack in whole]
    [depth] = {len(stack) for stack in whole if stack[0] == "touch"}

    def touched(*options):
        return [hit["stack"] for hit in hits(sonde, "-i", "perf.data", *options) if hit["sym"] == "touch"]

    assert touched("--max-stack", 2) == [["touch", "main"]] * 10
    assert len(touched("--min-stack", depth)) == 10
    assert touched("--min-stack", depth + 1) == []


@needs_tracing
def test_a_limit_on_stacks_asks_for_them(sonde, program):
    [call] = hits(sonde, "-e", "madvise", "--max-stack", 2, "--", program, 1)
    assert call["stack"][1:] == ["main"]
    assert len(hits(sonde, "-e", "madvise", "--min-stack", 3, "--", program, 1)) == 1
    assert hits(sonde, "-e", "madvise", "--min-stack", 30, "--", program, 1) == []


@needs_tracing
def test_duration_is_a_threshold_under_the_name_perf(sonde, as_perf):
    command = ["-e", "clock_nanosleep", "sh", "-c", "sleep 0.05; echo done"]
    result = as_perf("trace", "--duration", 0.01, *command)
    assert result.stdout == "done\n" and result.stderr.count("clock_nanosleep(") == 1
    assert as_perf("trace", "--duration", 1000000, *command).stderr == ""
    summary = as_perf("trace", "--duration", 0.01, "-s", *command).stderr
    assert re.search(r"clock_nanosleep +1 ", summary) and "clock_nanosleep(" not in summary
    sonde("trace", "--duration", 0.01, "sleep", "infinity")


@needs_tracing
def test_a_filter_is_for_the_last_event_under_the_name_perf(sonde, as_perf):
    options = ["-e", "sched:sched_process_exec", "-e", "sched:sched_process_exit", "--filter", "pid == 0", "true"]
    assert counts(as_perf, "event", *options) == {"sched:sched_process_exec": 1}
    assert counts(sonde, "event", *options) == {}


def test_perfs_output_goes_to_the_named_file(as_perf, program):
    assert as_perf("trace", "-F", "min", "-q", "-o", "text", program, 1).stderr == ""
    assert ("touch", "//anon", "d.") in faults(Path("text").read_text())


@pytest.mark.parametrize("line, words", [
    ("--pf some true", "all, min or maj"), ("--min-stack 3 --max-stack 2 --pf min true", "leaves no hit"),
    ("-i perf.data --pf", "trace record --pf"), ("-i perf.data --min-stack 2", "record with -g"),
    ("-i perf.data -G a", "cannot change a recording"), ("-F 99 true", "all, min or maj"),
])
def test_refusals(sonde, as_perf, line, words):
    sonde("record", "true")
    assert words in as_perf.fails("trace", *line.split())
