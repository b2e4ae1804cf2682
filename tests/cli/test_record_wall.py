"""`record --wall`: time on and off the CPU adds up to the time that the program measured itself."""
import re
import time
from pathlib import Path

import pytest

from support import OUTER_ENVIRONMENT, PROGRAMS, wait_for
from support.recorder import Controlled, folded, order, samples, weight

UNSEEN = "[blocked: stack needs privilege]"


def measured(output, name):
    return sum(int(line.split()[1]) for line in output.splitlines() if line.startswith(name))


@pytest.mark.needs("kernel")
@pytest.mark.threads
def test_work_and_sleep_get_their_shares(sonde, perf, puppet):
    result = sonde("record", "--wall", puppet, *["spin", 100, "nap", 300] * 2)
    stacks = folded(sonde)
    assert weight(stacks, "main", "nap") == pytest.approx(measured(result.stdout, "nap"), rel=0.05)
    assert weight(stacks, "main", "nap", "[blocked]") >= 0.98 * 600e6
    assert weight(stacks, "main", "spin") == pytest.approx(measured(result.stdout, "spin"), rel=0.25)
    assert weight(stacks, "spin", "[blocked]") < 20e6
    assert {sample.event for sample in samples(perf)} == {"wall-clock"}
    assert "[blocked]" in sonde("report", "--stdio").stdout


@pytest.mark.needs("kernel")
def test_time_spent_runnable_is_apart(sonde, puppet):
    result = sonde("record", "--wall", "sh", "-c", 'cpu=$(cut -d" " -f39 /proc/self/stat); '
                   'for i in 1 2 3; do taskset -c $cpu "$0" spin 60 & done; wait', puppet)
    stacks = folded(sonde)
    waited = measured(result.stdout, "spin") - 180e6
    assert weight(stacks, "spin", "[runnable]") == pytest.approx(waited, rel=0.1, abs=40e6)
    assert weight(stacks, "spin", "[blocked]") < 20e6


@pytest.mark.parametrize("user", ["sonde", "unprivileged"])
def test_the_wait_for_a_cpu_after_a_wake_up_is_runnable(request, build, user):
    sonde = request.getfixturevalue(user)
    result = sonde("record", "--wall", build("crowded_sleeper.c", "-pthread"))
    lifetime, queued = map(int, result.stdout.split())
    stacks = folded(sonde)
    # The thread has its parent's name until it first runs.
    unnamed = weight({stack: ns for stack, ns in stacks.items() if len(stack) == 2}, "crowded_sleeper", "[runnable]")
    assert 0.95 * queued - unnamed <= weight(stacks, "sleeper", "[runnable]") <= 1.05 * queued
    assert 0.99 * lifetime - unnamed <= weight(stacks, "sleeper") <= 1.01 * lifetime
    assert "includes the wait" not in sonde("report", "--stdio").stderr


def test_a_pipe_says_that_its_wake_ups_are_apart(sonde):
    pipe = sonde("record", "--wall", "-o", "-", "sleep", 0.05, text=False).stdout
    assert "includes the wait" not in sonde("report", "--stdio", "-i", "-", input=pipe).stderr


def test_without_privilege_waits_are_per_thread(unprivileged, puppet):
    result = unprivileged("record", "--wall", puppet, "spin", 50, "nap", 150)
    stacks = folded(unprivileged)
    if not weight(stacks, "nap", "[blocked]"):
        assert weight(stacks, "puppet", UNSEEN) >= 0.98 * 150e6
        assert "CAP_PERFMON" in result.stderr
    assert sum(stacks.values()) >= 0.9 * (measured(result.stdout, "spin") + measured(result.stdout, "nap"))


@pytest.mark.needs("root")
def test_threads_that_never_run_are_shown_where_they_wait(sonde, run, puppet):
    target = run.start(puppet)
    order(target, "threads 3")
    wait_for(lambda: run("sh", "-c", f"cat /proc/{target.pid}/task/*/stat").stdout.count(") S ") == 4)
    start = time.monotonic_ns()
    sonde("record", "--wall", "-p", target.pid, "sleep", 0.2)
    elapsed = time.monotonic_ns() - start
    stacks = folded(sonde)
    assert 200e6 <= weight(stacks, "main", "[blocked]") <= elapsed
    assert weight(stacks, "await_order", "[blocked]") == 3 * weight(stacks, "main", "[blocked]")


def test_a_sleeping_process_is_profiled_over_the_time_that_it_slept(sonde, run):
    sleeper = run.start("sleep", 600)
    wait_for(lambda: Path(f"/proc/{sleeper.pid}/stat").read_text().split()[1:3] == ["(sleep)", "S"])
    assert "no samples" not in sonde("record", "--wall", "-p", sleeper.pid, "sleep", 0.1).stderr
    summary = sonde("profile", "--wall", "-p", sleeper.pid, "--duration", 0.3).stdout
    waited, elapsed = map(float, re.search(r"([\d.]+) s over ([\d.]+) s", summary).groups())
    assert waited >= 0.29 and elapsed == pytest.approx(waited, abs=0.011)


def test_waits_count_only_while_events_are_on(sonde, puppet):
    recorder = Controlled(sonde, "--wall", "-D", -1, puppet)
    order(recorder.process, "nap 300")
    start = time.monotonic_ns()
    recorder.tell("enable")
    napped = order(recorder.process, "nap 100")
    recorder.tell("disable")
    recorder.tell("ping")
    elapsed = time.monotonic_ns() - start
    order(recorder.process, "nap 300")
    recorder.finish()
    assert 0.9 * napped <= sum(folded(sonde).values()) <= elapsed + 2e6


@pytest.mark.needs("root")
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_sleeper_with_frame_pointers_has_a_whole_stack(sonde, run, build, level):
    sleeper = run.start(build("framed_sleeper.c", level, "-fno-omit-frame-pointer"))
    sleeper.stdout.readline()
    wait_for(lambda: Path(f"/proc/{sleeper.pid}/stat").read_text().split()[2] == "S")
    sonde("record", "--wall", "-p", sleeper.pid, "--", "sleep", "0.05")
    stacks = sonde("export", "--format", "folded").stdout
    assert ";_start;" in stacks and ";main;outer;inner;" in stacks and "[cut" not in stacks


@pytest.mark.needs("kernel")
def test_an_idle_go_thread_is_not_charged_to_a_goroutine(sonde, run):
    run("go", "build", "-o", "app", PROGRAMS / "parked_goroutines.go", env=OUTER_ENVIRONMENT)
    assert "most of all in [idle Go thread]" in sonde("profile", "--wall", "./app").stdout
    stacks = folded(sonde)
    assert weight(stacks, "[idle Go thread]", "runtime.schedule") >= 290e6
    assert weight(stacks, "main.waitInKernel") >= 195e6
    assert not [stack for stack in stacks if "[blocked]" in stack and "runtime.schedule" in stack
                and stack[1:3] != ("[idle Go thread]", "runtime.schedule")]
    assert "the waits of goroutines are not seen" in sonde("report", "--stdio").stderr


@pytest.mark.needs("kernel")
def test_the_verdict_says_that_an_event_loop_hides_waits(sonde):
    sonde("record", "--wall", "node", "-e", "setTimeout(() => {}, 300)")
    assert "callbacks and promises are not seen" in sonde("report", "--stdio").stderr
    sonde("record", "--wall", "sleep", 0.05)
    assert "are not seen" not in sonde("report", "--stdio").stderr
