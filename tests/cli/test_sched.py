"""`sched`, on a simulated scheduler that knows its own figures, against perf, and on a real target."""
import re
import shutil
import struct

import pytest

from support.perfdata import Recording
from support.scheduler import (Machine, assert_agrees_with_the_kernel, assert_same_lines, busy_machine, latency_rows,
                               table_lines)


def milliseconds(ns):
    """As timehist cuts it."""
    return f"{ns // 10**6}.{ns // 1000 % 1000:03}"


def turns(text):
    """(task, wait, delay, run) for each line of timehist."""
    return re.findall(r"^ *[\d.]+ \[\d+\]  (.*?) +([\d.]+) +([\d.]+) +([\d.]+)\b", text, re.M)


@pytest.mark.parametrize("command", [
    "latency", "latency -p", "latency --sort runtime", "latency -p -s switch,max",
    "timehist", "timehist -wMnP --state --show-prio", "timehist -Vw", "timehist -I", "timehist -w -p 103,106",
    "timehist -t 104", "timehist -C 1,3", "timehist --prio 100-110",
    "timehist -sM", "timehist -s --state", "timehist -IsM", "timehist -sM -C 2", "timehist -sM -p 103",
    "map", "map -v", "map --compact", "map --cpus 1", "map --task-name worker1",
])
def test_the_output_is_perfs(sonde, perf_new, command):
    busy_machine(3000, seed=1).write("perf.data")
    arguments = "sched", *command.split(), "-i", "perf.data"
    assert_same_lines(sonde(*arguments).stdout, perf_new(*arguments).stdout,
                      ordered=not re.match(r"timehist -I?s", command))


@pytest.mark.quick
@pytest.mark.threads
@pytest.mark.parametrize("seed, hidden, layout", [(1, 0, {}), (2, 0, {"pipe": True}), (3, 0, {"compressed": 2}),
                                                  (4, 70000, {})])
def test_the_figures_are_the_schedulers_own(sonde, seed, hidden, layout):
    """Threads end here and their ids are used again. With `hidden`, they are in a pid namespace."""
    machine = busy_machine(20000, seed, exits=True, hidden=hidden)
    machine.write("perf.data", **layout)
    ran = [thread for thread in machine.threads if thread.runs]
    assert len({thread.tid for thread in ran}) < len(ran)

    latency = sonde("sched", "latency", "-p", "-i", "perf.data")
    rows = re.findall(r"^  (.*?):(\d+) *\| *([\d.]+) ms \| *(\d+) \| avg: *([\d.]+) ms \| max: *([\d.]+)",
                      latency.stdout, re.M)
    expected = [(t.name, str(t.tid), f"{sum(t.runs) / 1e6:.3f}", str(len(t.delays)),
                 f"{sum(t.delays) // len(t.delays) / 1e6:.3f}", f"{max(t.delays) / 1e6:.3f}") for t in ran]
    assert sorted(row for row in rows if float(row[2])) == sorted(row for row in expected if float(row[2]))
    assert not latency.stderr

    summary = sonde("sched", "timehist", "-s", "-i", "perf.data").stdout
    rows = re.findall(r"^ *(.*)\[(\d+)[/\d]*\] +\d+ +(\d+) +([\d.]+) +([\d.]+) +[\d.]+ +([\d.]+) +[\d.]+ +(\d+)$",
                      summary, re.M)
    assert sorted(rows) == sorted((t.name, str(t.tid), str(len(t.runs)), milliseconds(sum(t.runs)),
                                   milliseconds(min(t.runs)), milliseconds(max(t.runs)), str(t.migrations))
                                  for t in ran)


def two_turns(lose=None):
    """`app` waits 2 ms for a CPU and runs for 3, sleeps for 10, waits for 4 and runs for 5."""
    machine = Machine(cpus=2)
    app = machine.add(100, 100, "app")
    for sleep, delay, run in (0, 2, 3), (10, 4, 5):
        machine.now += sleep * 10**6
        machine.wake(1, app)
        machine.now += delay * 10**6
        machine.switch(0, "R", app)
        if lose and sleep:
            machine.rings[0].pop()
            lose(machine)
        machine.now += run * 10**6
        machine.switch(0, "S")
    return machine


def test_a_time_range_cuts_the_runs_and_not_what_led_to_them(sonde):
    two_turns().write("perf.data")
    assert turns(sonde("sched", "timehist", "-p", "100", "--time", "1000.004,1000.020").stdout) == [
        ("app[100]", "0.000", "2.000", "1.000"), ("app[100]", "14.000", "4.000", "0.999")]
    assert "(100.00%)" in sonde("sched", "timehist", "-s", "--time", "1000.008,1000.010").stdout


def test_latency_counts_only_the_chosen_cpus(sonde):
    two_turns().write("perf.data")
    assert latency_rows(sonde("sched", "lat", "-C", "0").stdout) == {"app:100": (8, 2, 3, 4)}
    assert latency_rows(sonde("sched", "-f", "-i", "perf.data", "lat", "-C", "1").stdout) == {}


@pytest.mark.parametrize("is_told", [False, True])
def test_a_turn_whose_start_is_missing_is_not_timed(sonde, is_told):
    two_turns(lambda machine: is_told and machine.recording.lost(1, time=machine.now)).write("perf.data")
    result = sonde("sched", "timehist", "-p", "100")
    assert turns(result.stdout) == [("app[100]", "0.000", "2.000", "3.000"), ("app[100]", "0.000", "0.000", "0.000")]
    assert ("lost 1 events on cpu 0" in result.stdout) == is_told
    assert ("lost" if is_told else "1 of 3 turns on a CPU are not timed") in result.stderr


@pytest.mark.parametrize("start, length", [(0, 999), (99_999 * 10**9, 99_999_999_000),
                                           (10**17, 10**11), (10**18, 10**18)])
def test_times_of_any_size_are_printed_whole(sonde, start, length):
    machine = Machine(cpus=1)
    machine.now = start
    machine.switch(0, "R", machine.add(100, 100, "app"))
    machine.now += length - 14
    machine.switch(0, "S")
    machine.write("perf.data")
    seconds = f"{machine.now // 10**9}.{machine.now // 1000 % 10**6:06}"
    assert table_lines(sonde("sched", "timehist").stdout)[-1].split() == [
        seconds, "[0000]", "app[100]", "0.000", "0.000", milliseconds(length)]
    assert f" {seconds} secs" in table_lines(sonde("sched", "map").stdout)[-1]


@pytest.mark.parametrize("command", ["latency", "timehist -wnS", "map"])
def test_names_stay_text(sonde, command):
    machine = Machine(cpus=1)
    thread = machine.add(100, 100, "a\033[2J\nb")
    machine.wake(0, thread)
    machine.switch(0, "R", thread)
    machine.switch(0, "S")
    machine.write("perf.data")
    text = sonde("sched", *command.split()).stdout
    assert "\033" not in text and r"a\x1b[2J\x0ab" in text


def test_the_map_highlights_and_matches_parts_of_names(sonde):
    two_turns().write("perf.data")
    assert "\033" not in sonde("sched", "map", "--color-pids", "100").stdout
    assert "\033[34m*A0 " in sonde("sched", "map", "--color-pids", "100", "--color", "always").stdout
    assert "\033[41m*.  " in sonde("sched", "map", "--color-cpus", "0", "--color", "always").stdout
    assert sonde("sched", "map", "--task-name", "pp").stdout == ""
    assert re.findall(r"\*(\S+)", sonde("sched", "map", "--task-name", "x,pp", "--fuzzy-name").stdout) == [
        "A0", "-", "A0", "-"]


@pytest.mark.quick
def test_what_cannot_be_done_is_refused(sonde):
    Recording().write("perf.data")
    assert re.search(r"no sched:sched_switch.*\n.*sonde sched record", sonde.fails("sched", "latency"))
    assert "'sched replay' is a command of perf" in sonde.fails("sched", "replay", "-r", "2")
    assert "'sched stats' is a command of perf" in sonde.fails("sched", "stats", "report")
    assert "expected one of record|latency" in sonde.fails("sched")
    assert "--repeat is not an option" in sonde.fails("sched", "map", "--repeat", 2)
    assert "expected avg, max" in sonde.fails("sched", "latency", "--sort", "slow")
    assert "needs a command" in sonde.fails("sched", "record", "--target-only", "--dry-run")
    assert "leave out -c" in sonde.fails("sched", "record", "--target-only", "-c", "10", "true")

    machine = two_turns()
    damaged = bytearray(machine.rings[0][0])
    struct.pack_into("<I", damaged, 40, 2**31 - 1)
    machine.rings[0][0] = bytes(damaged)
    machine.write("perf.data")
    assert "on CPU 2147483647" in sonde.fails("sched", "map")


@pytest.mark.needs("root", "tracefs")
@pytest.mark.parametrize("in_container", [False, True])
def test_a_target_is_recorded_by_itself(sonde, run, build, in_container):
    program = build("taking_turns.c", "-pthread")
    container = ["unshare", "--pid", "--fork", "--mount-proc"] * in_container
    if container and run(*container, "true", status=None).returncode:
        pytest.skip("cannot make a pid namespace")
    told = run(*container, sonde.path, "sched", "record", "--target-only", "-g", "--", program, "50").stdout
    latency = sonde("sched", "latency", "-p")
    assert_agrees_with_the_kernel(latency.stdout, told)
    assert {task.split(":")[0] for task in latency_rows(latency.stdout)} == {"ping", "pong", "spinner", program.name}
    assert not latency.stderr

    lines = sonde("sched", "timehist", "-w", "--max-stack", "30").stdout
    sleeps = re.findall(r"  pong\[.*pipe_read.* <- await_turn\S* <- pong", lines)
    wakeups = re.findall(r"  ping\[\d+/\d+\] +awakened: pong\[", lines)
    assert 1 <= len(wakeups) <= 50 and abs(len(sleeps) - len(wakeups)) <= 25
    assert re.search(r"\*A0 .*\n.*\*", sonde("sched", "map").stdout)
    assert "sched:sched_waking" in sonde("sched", "script").stdout
    assert "whole CPUs" in sonde.fails("sched", "timehist", "-I")


@pytest.mark.needs("root", "tracefs")
def test_a_waker_outside_the_target_is_named_and_its_stack_is_not_taken(sonde, run, tmp_path):
    shutil.copy("/bin/sh", "outsider")
    run("mkfifo", "questions", "answers")
    run.start("./outsider", "-c",
              "exec <questions >answers; while read line; do sleep 0.01; echo; done; read x <answers")
    sonde("sched", "record", "--target-only", "-g", "--", "sh", "-c",
          "exec >questions <answers; for i in 1 2 3 4 5 6 7 8 9; do echo; read line; done")
    assert re.search(r"  outsider\[\d+\] +awakened: sh\[", sonde("sched", "timehist", "-w").stdout)
    assert [task.split(":")[0] for task in latency_rows(sonde("sched", "latency").stdout)] == ["sh"]
    hits = sonde("script", "--comms", "outsider").stdout
    assert "sched_waking" in hits and "\t" not in hits
