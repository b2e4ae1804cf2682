"""`stat` on workloads that know their own counts."""
import os
import re
import resource
import signal
import statistics

import pytest

from support import wait_for
from support.events import csv_counts, json_counts

pytestmark = pytest.mark.needs("events")
CALLS = "syscalls:sys_enter_getppid"


@pytest.fixture
def counted(build):
    return build("counted.c", "-no-pie")


@pytest.fixture
def writes(run, counted):
    """An event that counts the workload's writes exactly. Unlike a tracepoint, it closes at once."""
    address = re.search(r"(\w+) B watched", run("nm", counted).stdout)[1]
    return f"mem:0x{address}/8:w:u"


def count(tool, *args, **options):
    return csv_counts(tool("stat", "-x,", *args, **options).stderr)


def waiting(run, *command, **options):
    process = run.start(*command, **options)
    assert process.stdout.readline() == "ready\n"
    return process


def start_attached(sonde, *args, **options):
    """Starts stat, and returns once it counts: its command is let go only then."""
    return waiting(sonde, "stat", *args, "--", "sh", "-c", "echo ready; read line; true", **options)


def finish(stat, workload):
    workload.communicate("\n")
    errors = stat.communicate("\n")[1]
    assert stat.returncode == 0, errors
    return errors


@pytest.mark.quick
def test_default_table(sonde):
    result = sonde("stat", "sh", "-c", "echo out; exit 7", status=7)
    assert result.stdout == "out\n"
    for pattern in ("stats for 'sh -c echo out; exit 7':", r"msec task-clock.*# +[\d.]+ CPUs utilized",
                    r"\d+ +page-faults.*/sec", "cycles", "seconds time elapsed", "seconds user", "seconds sys"):
        assert re.search(pattern, result.stderr), pattern


@pytest.mark.needs("tracefs", "kernel")
def test_counts_agree_with_the_workload_and_perf(sonde, perf, counted, writes):
    args = ["-e", f"{CALLS},faults,{writes}", counted, "faults", 5000, "calls", 1234, "writes", 77]
    ours, theirs = count(sonde, *args), count(perf, *args)
    for counts in (ours, theirs):
        calls, _, written = counts.values()
        assert (calls.value, written.value) == (1234, 77)
    assert 5000 < ours["faults"].value == pytest.approx(theirs["faults"].value, abs=15)


@pytest.mark.needs("tracefs", "kernel")
def test_filter(sonde):
    event = "syscalls:sys_enter_write"
    dd = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1234", "count=50", "status=none"]
    assert count(sonde, "-e", event, "--filter", "count == 1234", *dd)[event].value == 50
    assert count(sonde, "-e", event, "--filter", "count == 1234", "--filter", "fd == 9", *dd)[event].value == 0
    assert "no_field" in sonde.fails("stat", "-e", event, "--filter", "no_field == 1", "true")


@pytest.mark.needs("uprobes")
def test_a_probe_for_the_run(sonde, build):
    [row] = count(sonde, "--probe", "calls", build("counted.c", "-O0"), "calls", 1, "fork", 3, "calls", 1).values()
    assert row.value == 4 and "calls" in row.name


def test_children_are_counted_unless_told_otherwise(sonde, counted, writes):
    workload = [counted, "writes", 5, "fork", 3, "writes", 10]
    own = writes.removesuffix(":u") + "/no-inherit,name=own/u"
    counts = count(sonde, "-e", writes, "-e", own, *workload)
    assert (counts[writes].value, counts["own"].value) == (35, 5)
    assert count(sonde, "-i", "-e", writes, *workload)[writes].value == 5


def test_repeat_gives_the_mean_and_its_error(sonde, counted, writes, tmp_path):
    script = f"n=$(($(cat n) + 100)); echo $n >n; exec {counted} writes $n"
    (tmp_path / "n").write_text("0")
    [row] = json_counts(sonde("stat", "-j", "-r", 4, "-e", writes, "--pre", "echo >>pre", "--post", "echo >>post",
                              "sh", "-c", script).stderr)
    assert row["value"] == 250
    assert row["variance"] == pytest.approx(100 * statistics.stdev([100, 200, 300, 400]) / 2 / 250, abs=0.01)
    assert (tmp_path / "pre").read_text() == (tmp_path / "post").read_text() == "\n" * 4
    text = sonde("stat", "-n", "-r", 3, "--table", "true").stderr
    assert "(3 runs)" in text and len(re.findall(r"\([+-][\d.]+\) #", text)) == 3 and " +- " in text


def test_intervals_add_up_to_the_summary(sonde, counted, writes):
    script = f"{counted} writes 10; sleep 0.1; {counted} writes 20"
    lines = sonde("stat", "-x,", "-I", 10, "--summary", "-e", writes, "sh", "-c", script).stderr.splitlines()
    *intervals, summary = [line.split(",") for line in lines]
    assert sum(int(row[1]) for row in intervals if row[1].isdigit()) == 30
    assert [float(row[0]) for row in intervals] == sorted(float(row[0]) for row in intervals)
    assert (summary[0].strip(), summary[1]) == ("summary", "30")


def test_interval_count_and_timeout_end_the_command(sonde):
    rows = json_counts(sonde("stat", "-j", "-I", 5, "--interval-count", 3, "-e", "faults", "sleep", 600).stderr)
    assert len(rows) == 3 and rows[-1]["interval"] >= 0.015
    assert count(sonde, "--timeout", 50, "-e", "duration_time", "sleep", 600)["duration_time"].value >= 50e6


def test_delay_and_control(sonde, counted, writes, tmp_path):
    assert count(sonde, "-D", 600000, "-e", writes, counted, "writes", 9)[writes].value == "<not counted>"
    for name in ("control", "ack"):
        os.mkfifo(tmp_path / name)
    script = f"""{counted} writes 1; echo enable >control; read a <ack
                 {counted} writes 20; echo disable >control; read a <ack; {counted} writes 300"""
    assert count(sonde, "-D", -1, "--control", "fifo:control,ack", "-e", writes, "sh", "-c", script)[writes].value == 20


@pytest.mark.needs("tracefs", "kernel")
def test_per_thread(sonde, run, counted):
    workload = waiting(run, counted, "threads", 3, "wait", 1, "calls", 7)
    stat = start_attached(sonde, "-j", "--per-thread", "-e", CALLS, "-p", workload.pid)
    rows = json_counts(finish(stat, workload))
    assert [row["value"] for row in rows] == [100, 100, 100, 7]
    assert rows[-1]["thread"] == f"counted-{workload.pid}"


@pytest.mark.unsanitized
def test_many_threads_under_a_low_descriptor_limit(sonde, run, counted):
    workload = waiting(run, counted, "threads", 2000, "wait", 1)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    stat = start_attached(sonde, "-j", "--per-thread", "-e", "task-clock", "-p", workload.pid,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard)))
    assert sum(row["event-runtime"] > 0 for row in json_counts(finish(stat, workload))) == 2001


def test_process_confines_a_probe_point(sonde, run, counted):
    point = f'perf.sw.page_faults.process("{counted}")'
    mine, other = waiting(run, counted, "wait", 1, "faults", 3000), waiting(run, "sh", "-c", "echo ready; read a; ls")
    stat = start_attached(sonde, "-j", "--per-thread", "-e", point, "-p", f"{mine.pid},{other.pid}")
    other.communicate("\n")
    [row] = json_counts(finish(stat, mine))
    assert row["thread"] == f"counted-{mine.pid}" and 3000 <= row["value"] < 3100
    assert "another program" in sonde.fails("stat", "-e", point, "true")


def test_an_interrupt_prints_the_counts(sonde, run, counted, tmp_path):
    workload = waiting(run, counted, "wait", 1)
    stat = sonde.start("stat", "-I", 5, "--summary", "-e", "faults", "-o", "counts", "-p", workload.pid)
    wait_for(lambda: (tmp_path / "counts").exists() and "faults" in (tmp_path / "counts").read_text())
    stat.send_signal(signal.SIGINT)
    stat.communicate()
    assert f"stats for process id '{workload.pid}'" in (tmp_path / "counts").read_text()


def test_output_files(sonde, tmp_path):
    path = tmp_path / "counts"
    assert sonde("stat", "-e", "faults", "-o", path, "true").stderr == ""
    sonde("stat", "-e", "faults", "-o", path, "--append", "true")
    assert "no-such-program" in sonde.fails("stat", "-o", path, "no-such-program")
    assert path.read_text().count("# started on") == 2
    assert "faults" in sonde("stat", "-e", "faults", "--log-fd", 1, "true").stdout
    assert "No space left" in sonde.fails("stat", "-e", "faults", "-o", "/dev/full", "true")


def test_derived_figures(sonde, counted):
    rows = json_counts(sonde("stat", "-j", "-e", "task-clock,faults,duration_time", counted, "faults", 2000).stderr)
    clock, faults, duration = rows
    assert clock["metric-value"] == pytest.approx(clock["value"] * 1e6 / duration["value"], rel=1e-3)
    multiple = {"/sec": 1, "K/sec": 1e3, "M/sec": 1e6}[faults["metric-unit"]]
    assert faults["metric-value"] * multiple == pytest.approx(faults["value"] / clock["value"] * 1e3, rel=1e-3)
    titles, values = sonde("stat", "-x,", "--metric-only", "-e", "task-clock,faults", "true").stderr.splitlines()
    *values, last = values.split(",")
    assert titles.startswith("CPUs utilized,faults") and all(float(value) > 0 for value in values) and not last


def test_a_user_never_gets_a_false_zero(unprivileged, counted):
    result = unprivileged("stat", "-x,", "sh", "-c", "sleep 0.01; sleep 0.01")
    counts = {name.removesuffix(":u"): row.value for name, row in csv_counts(result.stderr).items()}
    assert counts["page-faults"] > 0
    if counts["context-switches"] == "<not permitted>":
        assert "perf_event_paranoid=1" in result.stderr
    else:
        assert counts["context-switches"] > 0


def test_a_decimal_comma_locale_changes_only_the_table(sonde, run, counted, tmp_path):
    (tmp_path / "numbers").write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n')
    run("localedef", "-c", "-i", "./numbers", "-f", "ANSI_X3.4-1968", "./comma", status=None)
    env = {"LOCPATH": tmp_path, "LC_ALL": "comma", "ASAN_OPTIONS": "detect_leaks=0"}  # glibc leaks LOCPATH
    args = ["-e", "task-clock,faults", counted, "faults", 2000]
    assert re.search(r"\d,\d\d msec.*\n +2\.\d\d\d ", sonde("stat", *args, env=env).stderr)
    assert re.search(r"\n +2\d\d\d ", sonde("stat", "--no-big-num", *args, env=env).stderr)
    assert len(count(sonde, *args, env=env)) == len(json_counts(sonde("stat", "-j", *args, env=env).stderr)) == 2


def test_names_stay_text(sonde):
    name = 'a\x1b[2J"b\\'
    assert json_counts(sonde("stat", "-j", "-e", f"faults/name='{name}'/u", "true").stderr)[0]["event"] == name
    assert "\x1b" not in sonde("stat", "-e", f"faults/name='{name}'/", "true", name).stderr


@pytest.mark.parametrize("args, message", [
    ("-A true", "-a or -C"),
    ("--per-thread true", "-p"),
    ("-A --per-core true", "only one"),
    ("-r -1 true", "-r"),
    ("-I 0 true", "milliseconds"),
    ("--interval-count 2 true", "-I"),
    ("-j -x, true", "exclude"),
    ("--smi-cost true", "--smi-cost"),
    ("--pre false true", "--pre"),
    ("--cputype big true", "big"),
])
def test_refusals(sonde, args, message):
    assert message in sonde.fails("stat", *args.split())
