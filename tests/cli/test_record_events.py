"""Each event's own parameters, groups and filters take effect in recordings; and the flight recorder."""
import glob
import os
import re
import shutil
import signal

import pytest

from support import wait_for
from support.recorder import EVERY_FAULT, Controlled, attrs, folded, leaves, one_cpu, order, samples, weight


def faults(*terms):
    return [word for name, more in terms for word in ("-e", f"page-faults/name={name},{more}/u".replace(",/", "/"))]


def test_rates_override_the_option_for_one_event(sonde, perf, puppet):
    sonde("record", "-c", 10, *faults(("a", "period=100"), ("b", "")), "-e", "cpu-clock/freq=123,name=c/",
          puppet, "first", 1000, preexec_fn=one_cpu)
    assert (leaves(perf, event="a")["first"], leaves(perf, event="b")["first"]) == (10, 100)
    assert "sample_freq }: 123," in attrs(perf)["c"] and "freq: 1" in attrs(perf)["c"]


def test_stack_parameters(sonde, puppet):
    sonde("record", "-g", "-c", 100, *faults(("whole", ""), ("none", "call-graph=no"), ("two", "max-stack=2"),
                                             ("short", "stack-size=8")), puppet, "first", 500, preexec_fn=one_cpu)
    stacks = {sample.event: sample.frames for sample in samples(sonde) if sample.frames[0] == "first"}
    assert stacks["whole"][:3] == ["first", "obey", "main"]
    assert stacks["none"] == ["first"]
    assert [frame for frame in stacks["two"] if not frame.startswith("[cut")] == ["first", "obey"]
    assert "main" not in stacks["short"]


def test_a_call_graph_for_one_event_only(sonde, perf, puppet):
    sonde("record", "-c", 100, *faults(("a", ""), ("b", "call-graph=dwarf")), puppet, "first", 500)
    stacks = {sample.event: sample.frames for sample in samples(perf) if sample.frames[0] == "first"}
    assert stacks["a"] == ["first"] and "main" in stacks["b"]


def test_inheritance_parameters(sonde, perf, puppet):
    for option, terms in ([], (("a", ""), ("b", "no-inherit"))), (["--no-inherit"], (("a", "inherit"), ("b", ""))):
        sonde("record", "-c", 1, *option, *faults(*terms), puppet, "child", 20)
        assert (leaves(perf, event="a")["second"], leaves(perf, event="b")["second"]) == (20, 0)


@pytest.mark.parametrize("others", [(), (("timed", ""),)])
def test_samples_without_a_time_resolve_in_file_order(sonde, perf, puppet, others):
    shutil.copy(puppet, "other")
    sonde("record", "-c", 1, *faults(("untimed", "time=0"), *others), "sh", "-c",
          '"$0" first 20; exec ./other second 30', puppet)
    assert "TIME" not in attrs(perf)["untimed"]
    found = [(sample.comm, sample.frames[0]) for sample in samples(sonde) if sample.event == "untimed"]
    assert (found.count(("puppet", "first")), found.count(("other", "second"))) == (20, 30)


def test_branches_can_be_turned_off_for_one_event(sonde, perf):
    sonde("record", "-b", "-e", "cpu-clock/branch_type=no,name=a/", "true")
    assert "BRANCH" not in attrs(perf)["a"]
    assert "branch" in sonde.fails("record", "-e", "cpu-clock/branch_type=any/", "true")


@pytest.mark.parametrize("stacks", [[], ["-g"]])
def test_leader_sampling_reads_the_group(sonde, perf, puppet, stacks):
    sonde("record", *stacks, "-e", "{page-faults/period=100,name=a/,minor-faults/name=b/}:uS", "--no-inherit",
          puppet, "first", 1000, preexec_fn=one_cpu)
    assert perf("evlist", "-g").stdout.strip() == "{a,b}"
    for tool in sonde, perf:
        rows = [line.split() for line in tool("script", "-G", "-F", "period,event,ip,sym").stdout.splitlines()]
        members = [int(row[0]) for row in rows if row[1] == "b:" and row[-1] == "first"]
        assert len(members) == 10 and set(members[1:]) == {100}


def test_systemtap_points_keep_their_spelling_rate_and_counters(sonde, perf, puppet):
    point, counter = "perf.sw.page_faults.sample(100)", 'perf.sw.page_faults_min.counter("minor")'
    sonde("record", "-e", point, "-e", counter, "--no-inherit", puppet, "first", 1000, preexec_fn=one_cpu)
    first, second = attrs(perf).items()
    assert first[0].startswith(point) and "sample_freq" not in second[1]
    assert leaves(sonde, event=first[0])["first"] == leaves(sonde, event=second[0])["first"] == 10
    sonde("record", "-e", "perf.sw.cpu_clock", "true")
    assert "sample_freq }: 1000000," in next(iter(attrs(perf).values()))


def test_a_process_point_samples_only_that_program(sonde, perf, puppet):
    shutil.copy(puppet, "other")
    sonde("record", "-e", 'perf.sw.page_faults.sample(1).process("./other")', "sh", "-c",
          '"$0" first 20; ./other second 30 child 5', puppet)
    assert {sample.comm for sample in samples(perf)} == {"other"}
    assert leaves(perf)["second"] == 35


@pytest.mark.needs("tracefs")
def test_tracepoints_and_filters(sonde, perf, puppet):
    sonde("record", "-e", "syscalls:sys_enter_write", "--filter", "count >= 90 && fd != 1", puppet, "calls", 100)
    counts = re.findall(r"count(?:: |=)(\w+)", perf("script").stdout)
    assert [int(count, 0) for count in counts] == list(range(90, 100))
    assert "no_field" in sonde.fails("record", "-e", "syscalls:sys_enter_write", "--filter", "no_field == 1", "true")


def test_a_breakpoint_samples_every_hit(sonde, perf, run, build):
    program = build("puppet.c", "-no-pie")
    address = re.search(r"(\w+) t first", run("nm", program).stdout).group(1)
    sonde("record", "-e", f"mem:0x{address}:x", program, *["first", 1] * 7)
    assert leaves(perf) == {"first": 7}


def test_a_kernel_event_without_privilege_is_true_or_refused(unprivileged, perf, puppet):
    result = unprivileged("record", "-e", "context-switches", "-c", 1, puppet, "nap", 2, status=None)
    assert samples(perf) if result.returncode == 0 else "perf_event_paranoid" in result.stderr


def series():
    return sorted(glob.glob("perf.data.2*"))


def snapshot(recorder):
    count = len(series())
    recorder.process.send_signal(signal.SIGUSR2)
    wait_for(lambda: len(series()) > count)
    return series()[-1]


@pytest.mark.threads
def test_snapshots_hold_the_latest_samples_with_names_and_stacks(sonde, perf, puppet):
    recorder = Controlled(sonde, "-e", "page-faults:u", "-c", 10, "--call-graph", "dwarf,4096", "--overwrite",
                          "--switch-output", "-m", 1, puppet)
    enough = 1000 * os.cpu_count()
    for texts, latest in ((f"first {enough}", f"second {enough}"), "second"), (("first 100",), "first"):
        for text in texts:
            order(recorder.process, text)
        found = samples(perf, snapshot(recorder))
        assert {(sample.comm, *sample.frames[:3]) for sample in found} == {("puppet", latest, "obey", "main")}
        assert len(found) < enough / 10
    recorder.finish()
    assert len(series()) == 3 and not os.path.exists("perf.data")


def test_overwrite_is_chosen_for_each_event(sonde, perf, puppet):
    count = 20_000 * os.cpu_count()
    for option, terms in ([], (("a", "overwrite"), ("b", ""))), (["--overwrite"], (("a", ""), ("b", "no-overwrite"))):
        sonde("record", "-c", 1, *option, *faults(*terms), puppet, "first", 100, "second", count)
        text = sonde("script", "-F", "event,ip,sym").stdout
        found = {(event, name): len(re.findall(rf"{event}: +\w+ {name}$", text, re.M))
                 for event in "ab" for name in ("first", "second")}
        assert (found["a", "first"], found["b", "first"], found["b", "second"]) == (0, 100, count)
        assert 0 < found["a", "second"] < count


@pytest.mark.parametrize("when", ["20K", "50ms"])
def test_a_series_of_files_holds_every_sample_once(sonde, perf, puppet, when):
    recorder = Controlled(sonde, *EVERY_FAULT, f"--switch-output={when}", puppet)
    for count in 1, 2:
        order(recorder.process, "first 1000")
        wait_for(lambda: len(series()) >= count)
    recorder.finish()
    assert len(series()) >= 3
    assert sum(weight(folded(sonde, path), "puppet", "first") for path in series()) == 2000


def test_only_the_last_files_are_kept(sonde, puppet):
    recorder = Controlled(sonde, *EVERY_FAULT, "--switch-output", "--switch-max-files", 2, puppet)
    names = []
    for _ in range(3):
        recorder.tell("snapshot")
        names.append(re.search(r"wrote (\S+)", recorder.process.stderr.readline()).group(1))
    recorder.finish()
    assert len(series()) == 2 and series()[0] == names[-1]


def test_a_size_limit_ends_the_recording(sonde, perf, puppet):
    sonde("record", *EVERY_FAULT, "--max-size", "100K", puppet, "first", 10_000, "nap", 1_000_000)
    assert leaves(perf)["first"] > 2000
