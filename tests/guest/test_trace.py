"""`sonde trace` on older kernels, on arm64, on the whole machine and on the kernel's own functions."""
import re

from support import OUTER_ENVIRONMENT, PROGRAMS
from support.tracing import assert_paths_are_those_of_proc, assert_within_bounds, counts, hits, rows


def test_system_calls_have_their_names_and_paths(each_guest):
    found = hits(each_guest.sonde, "-e", "openat", "--failure", each_guest.build("file_calls.c", "-static"), status=7)
    assert len(found) == 104
    assert [hit["filename"] for hit in found[-3:]] == ["missing-untouched", "missing-in-thread", "missing-in-child"]


def test_a_recorded_trace_has_them_too(each_guest):
    each_guest.sonde("trace", "record", each_guest.build("file_calls.c", "-static"), status=7)
    found = hits(each_guest.sonde, "-i", "perf.data", "-e", "openat", "--failure")
    assert len(found) == 104 and found[-1]["filename"] == "missing-in-child"


def test_descriptors_and_exec_are_spelled_out(each_guest):
    each_guest.sonde("trace", "record", each_guest.build("descriptor_calls.c", "-static"))
    assert_paths_are_those_of_proc(hits(each_guest.sonde, "-i", "perf.data", "-e", "lseek"),
                                   each_guest.run("cat", "expected").stdout)
    assert hits(each_guest.sonde, "-i", "perf.data", "-e", "execve")[-1]["argv"].startswith("renamed 'two words' ''")


def test_tail_calls_are_followed(each_guest):
    program = each_guest.build("timed_spans.c", "-DNO_MARKERS")
    for function, calls in ("only_jumps", 8), ("even", 36):
        found = rows(each_guest.sonde, "--latency", f"{function} n", "--by", "n", "--", program, function)
        assert sum(row["count"] for row in found) == calls
        assert_within_bounds(found, each_guest.run("cat", "bounds").stdout)


def test_goroutines_are_timed_on_arm64(arm64_guest, run, tmp_path):
    run("go", "build", "-o", tmp_path / "app", PROGRAMS / "timed_goroutines.go",
        env={**OUTER_ENVIRONMENT, "GOARCH": "arm64"})
    arm64_guest.put(tmp_path / "app")
    found = rows(arm64_guest.sonde, "--latency", "main.serve n", "--by", "n", "--", tmp_path / "app")
    assert len(found) == 40
    assert_within_bounds(found, arm64_guest.run("cat", "bounds").stdout)


def test_a_span_of_the_scheduler_pairs_across_tasks(guest):
    found = rows(guest.sonde, "-a", "--latency", "sched:sched_switch", "--until", "sched:sched_switch", "--match",
                 "prev_pid=next_pid", "--by", "prev_comm,end_next_comm", "--", "sleep", "0.3")
    row, = (row for row in found if row["prev_comm"] == "sleep")
    assert row["end_next_comm"] == "sleep" and row["max"] > 2e8


def test_a_kernel_function_is_timed_by_its_result(guest):
    dd = ["--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1234", "count=25"]
    assert counts(guest.sonde, "$retval", "--latency", "vfs_read", *dd)[1234] == 25


def test_probes_and_latency_on_arm64(arm64_guest):
    orders = arm64_guest.build("orders.c")
    found = rows(arm64_guest.sonde, "--latency", "handle order->kind", "--by", "kind", "--", orders, 42)
    assert {row["kind"]: row["count"] for row in found} == {0: 11, 1: 11, 2: 10, 3: 10}


def test_the_whole_machine_is_traced_without_the_tracer_itself(guest):
    text = guest.sh("""
        mkfifo go
        (read -r _ <go; cat outsider || :; echo >go) 2>/dev/null &
        sonde trace -a -- sh -c 'echo >go; read -r _ <go'
    """).stdout
    assert re.search(r'openat\(dfd: CWD, filename: "outsider".* = -1 ENOENT', text)
    assert not re.search(r"sonde/\d+ (write|poll|ppoll|futex)\(", text)


def test_a_kernel_function_is_probed_and_timed(guest):
    dd = ["--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1234", "count=25"]
    assert counts(guest.sonde, "size", "--probe", "vfs_read size=count", *dd)[1234] == 25
    row, = rows(guest.sonde, "--latency", "vfs_read size=count", "--filter", "size == 1234", *dd)
    assert row["count"] == 25 and row["min"] > 0
    assert guest.run("cat", "/sys/kernel/tracing/kprobe_events").stdout == ""


def test_a_cgroup_confines_the_events_before_it_under_the_name_perf(guest):
    program = guest.build("counted.c")
    guest.sh("ln -s /usr/local/bin/sonde perf; cd /sys/fs/cgroup; echo +pids >cgroup.subtree_control; mkdir -p traced")
    script = f"{program} calls 7; echo 0 >/sys/fs/cgroup/traced/cgroup.procs; exec {program} calls 100"
    enter, leave = "syscalls:sys_enter_getppid", "syscalls:sys_exit_getppid"
    found = counts(guest.sonde.other("./perf"), "event", "-e", enter, "-G", "traced", "-e", leave, "sh", "-c", script)
    assert found[enter] == 100 and found[leave] >= 107
