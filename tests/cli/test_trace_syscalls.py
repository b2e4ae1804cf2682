"""`sonde trace` on system calls."""
import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from support import wait_for
from support.tracing import counts, hits, rows

pytestmark = pytest.mark.needs("root", "tracefs")
MISSING = [f"missing-{n}" for n in range(100)] + ["missing-long".ljust(3000, "/"), "missing-untouched",
                                                  "missing-in-thread", "missing-in-child"]


@pytest.fixture
def program(build):
    return build("file_calls.c", "-static")


@pytest.mark.threads
def test_paths_are_those_of_the_moment_of_the_call(sonde, program):
    found = hits(sonde, "-e", "open*", "--failure", "--", program, status=7)
    assert [hit["filename"] for hit in found] == MISSING
    assert {(hit["event"], hit["ret"], hit["errno"]) for hit in found} == {("openat", -2, "ENOENT")}


@pytest.mark.quick
def test_text_reads_as_perfs_does(sonde, program):
    text = sonde("trace", "--", program, status=7).stdout
    assert all(re.match(r" *\d+\.\d{3} \(( *\d+\.\d{3} ms| +)\): (file_calls|exe)/\d+ \w+\(.*\) = ", line)
               for line in text.splitlines())
    for call in ['openat(dfd: CWD, filename: "missing-7", flags: RDONLY, mode: 0) = -1 ENOENT (No such file or',
                 'openat(dfd: CWD, filename: "made", flags: RDWR|CREAT|CLOEXEC, mode: 0640) = 3',
                 "count: 18) = 18", r'newname: "moved \"\x1b") = 0',
                 f"prot: READ, flags: PRIVATE, fd: 3<{os.getcwd()}/",
                 "sig: USR1) = 0", 'execve(filename: "/proc/self/exe", ', "exit_group(error_code: 7) = ?"]:
        assert call in text


def test_counts_and_errors_agree_with_strace(sonde, run, program, tmp_path):
    ours, errors = Counter(), Counter()
    for row in rows(sonde, "-s", "--", program, status=7):
        ours[row["syscall"]] += row["count"]
        errors[row["syscall"]] += row["errors"]
    run("strace", "-fc", "-U", "name,calls,errors", "-o", "counts", program, status=7)
    theirs = [(line + " 0").split() for line in (tmp_path / "counts").read_text().splitlines()[2:-2]]
    # Whether a thread has to wait for another depends on the scheduler.
    assert {name: (ours[name], errors[name]) for name in ours if name != "futex"} == {
        row[0]: (int(row[1]), int(row[2])) for row in theirs if row[0] != "futex"}


def test_the_summary_has_a_table_for_each_thread(sonde, program):
    text = sonde("trace", "-s", "--", program, status=7).stdout
    assert len(re.findall(r"file_calls \(\d+\), \d+ calls", text)) == 3
    assert re.search(r"\n +openat +103 +102( +\d+\.\d{3}){4} +\d+\.\d\d%\n", text)
    assert "missing-7" not in text and "missing-7" in sonde("trace", "-S", "--", program, status=7).stdout


def test_the_summary_joins_the_threads_on_request(sonde, program):
    sonde("trace", "record", "--", program, status=7)

    def summary(*options):
        return sonde("trace", "-i", "perf.data", "-s", *options).stdout

    def calls(text):
        return [(name, int(count)) for name, count in re.findall(r"^   (\w+) +(\d+) ", text, re.M)]

    each, total = summary("--summary-mode=thread", "--no-bpf-summary"), summary("--summary-mode", "Total")
    assert each == summary() and len(calls(total)) < len(calls(each))
    assert sorted(calls(total)) == sorted((name, sum(count for other, count in calls(each) if other == name))
                                          for name in dict(calls(each)))
    assert f"\n total, {sum(count for _, count in calls(each))} calls, 100.0%\n" in total
    assert "the nearest is: --cgroup" in sonde.fails("trace", "-s", "--summary-mode=cgroup", "true")
    named = sonde("trace", "-i", "perf.data", "-e", "openat", "--comm", "--sort-events").stdout
    assert sonde("trace", "-i", "perf.data", "-e", "openat", "--no-comm").stdout == named.replace(" file_calls/", " ")
    assert " file_calls/" in named


def test_lists_select_calls_and_mix_with_events(sonde, program):
    def names(*options):
        return set(counts(sonde, "event", *options, "--", program, status=7))

    assert names("-e", "Write, exit_group,sched:sched_process_fork") == {"write", "exit_group",
                                                                         "sched:sched_process_fork"}
    others = names("-e", "!open*,write")
    assert "mmap" in others and not others & {"openat", "write"}
    assert "nearest system call is 'openat'" in sonde.fails("trace", "-e", "opennat", "true")


def test_durations_filters_and_stacks(sonde, program):
    slow = hits(sonde, "-g", "-e", "*sleep", "--slower-than", "29ms", "--", program, status=7)
    assert [hit["event"] for hit in slow] == ["clock_nanosleep"] and "main" in slow[0]["stack"]
    assert slow[0]["duration"] >= 30e6
    assert counts(sonde, "filename", "--filter", 'filename ~ "*-in-*"', "--", program, status=7) == {
        "missing-in-thread": 1, "missing-in-child": 1}
    assert "rename" in counts(sonde, "sym", "-e", "rename*", "--", program, status=7)
    assert rows(sonde, "-e", "write", "--by", "count", "--sum", "ret", "--", program, status=7) == [
        {"field.count": 18, "count": 1, "sum": 18}]


def test_an_exec_shows_its_path_also_in_a_new_pid_namespace(sonde, run, program):
    command = ["trace", "--json", "-e", "execve", "--", "unshare", "-pf", program]
    assert f'"filename": "{program}"' in run("unshare", "-pf", "--mount-proc", sonde.path, *command, status=7).stdout


def test_a_call_that_is_still_blocked_is_shown_at_the_end(sonde):
    os.mkfifo("fifo")
    tracer = sonde.start("trace", "--json", "-e", "openat", "--filter", "filename == fifo", "--",
                         "sh", "-c", "cat fifo >/dev/null 2>&1 & echo $! >&2; read -r _")
    reader = Path("/proc", tracer.stderr.readline().strip())
    wait_for(lambda: (reader / "wchan").read_text() in ("wait_for_partner", "fifo_open"))
    hit = json.loads(tracer.communicate("\n")[0])
    assert (hit["filename"], hit["ret"], hit["duration"]) == ("fifo", None, None)


def test_without_privilege_the_refusal_names_the_gate(unprivileged):
    assert re.search("tracefs|tracing|perf_event_paranoid", unprivileged.fails("trace", "true"))
