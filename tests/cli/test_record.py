"""`sonde record` on a program that knows its own answer, read back by perf."""
import os
import re
import resource
import shlex
import signal
import stat
import time
from collections import Counter
from pathlib import Path

import pytest

from support import wait_for
from support.recorder import BURST, EVERY_FAULT, Controlled, attrs, leaves, one_cpu, order, samples


def attached(run, puppet):
    process = run.start(puppet)
    order(process, "first 1")
    return process


@pytest.mark.quick
@pytest.mark.threads
def test_a_command_is_recorded_with_its_threads_and_children(sonde, perf, puppet):
    result = sonde("record", *EVERY_FAULT, puppet, "first", 1000, "child", 300, "thread", 200)
    found = samples(perf)
    counts = Counter(sample.frames[0] for sample in found)
    assert (counts["first"], counts["second"]) == (1000, 500)
    assert {sample.comm for sample in found} == {"puppet"}
    assert result.stdout == "first 0\nchild 0\nthread 0\n"
    assert re.fullmatch(rf"\[ sonde record: .* perf.data \({len(found)} samples\) \]\n", result.stderr)
    assert list(attrs(perf)) == ["page-faults:u"]
    assert stat.S_IMODE(os.stat("perf.data").st_mode) == 0o600


def test_no_inherit_keeps_to_the_first_thread(sonde, perf, puppet):
    sonde("record", *EVERY_FAULT, "--no-inherit", puppet, "first", 100, "child", 30, "thread", 20)
    counts = leaves(perf)
    assert (counts["first"], counts["second"]) == (100, 0)


@pytest.mark.threads
@pytest.mark.parametrize("options", [["-g"], ["--call-graph", "dwarf,16384"], ["-g", "-z"], ["-g", "--keep-stacks"]])
def test_stacks_reach_main_without_frame_pointers(sonde, unprivileged, perf, puppet, options):
    for tool in sonde, unprivileged:
        tool("record", "-e", "page-faults:u", "-c", 20, *options, puppet, "first", 20 * BURST // 2,
             preexec_fn=one_cpu)
        stacks = [sample.frames for sample in samples(perf) if sample.frames[:1] == ["first"]]
        assert len(stacks) == BURST // 2
        assert all(stack[:3] == ["first", "obey", "main"] and stack[-1] == "_start" for stack in stacks)
        assert ("STACK_USER" in attrs(perf)["page-faults:u"]) == ("--keep-stacks" in options)


@pytest.mark.threads
def test_a_pile_of_stacks_is_unwound_side_by_side_and_stays_in_order(sonde, perf, puppet):
    recorder = Controlled(sonde, *EVERY_FAULT, "--call-graph", "dwarf,1024", puppet,
                          env={"SONDE_THREADS": 4, "SONDE_STACKS": "dump"})
    order(recorder.process, "first 1")
    recorder.process.send_signal(signal.SIGSTOP)
    for _ in range(5):
        order(recorder.process, "first 100")
        order(recorder.process, "child 100")
    recorder.process.send_signal(signal.SIGCONT)
    recorder.finish()
    found = [sample.frames for sample in samples(perf) if sample.frames[0] in ("first", "second")]
    assert [stack[0] for stack in found] == ["first"] + (["first"] * 100 + ["second"] * 100) * 5
    assert all("main" in stack for stack in found)


@pytest.mark.needs("kernel")
def test_kernel_frames_lie_above_the_user_stack(sonde, perf, puppet):
    sonde("record", "-g", "-e", "context-switches", "-c", 1, puppet, "nap", 5)
    stack = next(sample.frames for sample in samples(perf) if "do_nanosleep" in sample.frames)
    assert stack.index("do_nanosleep") < stack.index("nap") < stack.index("main")


def test_frame_pointer_chains(sonde, perf, build):
    sonde("record", *EVERY_FAULT, "--call-graph", "fp,2", build("puppet.c", "-O0"), "first", 50)
    assert [sample.frames for sample in samples(perf)].count(["first", "obey"]) == 50


def test_frequency_gives_periods_that_add_up_to_the_cpu_time(sonde, perf, puppet):
    sonde("record", "-e", "task-clock", "-F", 2000, puppet, "spin", 200)
    periods = list(map(int, perf("script", "-F", "period").stdout.split()))
    assert set(periods) == {500_000}
    assert 120e6 < sum(periods) < 400e6


def test_the_default_event_is_cycles_or_else_the_clock_said_once(sonde, perf):
    errors = sonde("record", "true").stderr
    assert all("cycles" in name or "cpu-clock" in name for name in attrs(perf))
    if "cpu-clock" in next(iter(attrs(perf))):
        assert errors.count("cpu-clock") == 1
    assert sonde("record", "-q", "true").stderr == ""


@pytest.mark.parametrize("output", ["-o -", "-z -o -", "-o /dev/stdout"])
def test_a_pipe_carries_the_data_and_not_the_commands_output(sonde, perf, puppet, output):
    result = sonde("record", *EVERY_FAULT, *output.split(), puppet, "first", 100, text=False)
    assert "first 0" in result.stderr and not os.path.exists("perf.data")
    names = perf("script", "-i", "-", "-F", "ip,sym", input=result.stdout).stdout.split()
    assert names.count("first") == 100


def test_a_current_perf_reads_it(sonde, perf_new, puppet):
    sonde("record", "-g", "-e", "page-faults:u", "-c", 10, puppet, "first", 200, preexec_fn=one_cpu)
    assert sum(sample.frames[:3] == ["first", "obey", "main"] for sample in samples(perf_new)) == 20


def test_samply_reads_it(sonde, perf, samply, run, puppet):
    sonde("record", "-g", "-e", "page-faults:u", "-c", 10, puppet, "first", 200, preexec_fn=one_cpu)
    samply("import", "-s", "-o", "out.json", "perf.data")
    threads = run.json("cat", "out.json")["threads"]
    assert sum(thread["samples"]["length"] for thread in threads) == len(samples(perf)) >= 20


def test_sampled_fields(sonde, perf, puppet):
    before = time.clock_gettime(time.CLOCK_BOOTTIME)
    sonde("record", *EVERY_FAULT, "-d", "-k", "boottime", "--sample-cpu", "--user-regs", "-I", "-W", "-g",
          "--code-page-size", puppet, "first", 5)
    rows = [line.split() for line in perf("script", "-G", "-F", "cpu,time,addr,ip,sym").stdout.splitlines()]
    rows = [row for row in rows if row[-1] == "first"]
    assert rows and len({row[2] for row in rows}) == 1 and int(rows[0][2], 16) % 4096 == 0
    assert before < float(rows[0][1].rstrip(":")) < time.clock_gettime(time.CLOCK_BOOTTIME)
    assert "clockid: 7" in attrs(perf)["page-faults:u"]
    assert "[stack]" in perf("script", "--show-mmap-events", "-F", "comm").stdout


def test_switch_events(sonde, perf, puppet):
    sonde("record", "-e", "cpu-clock", "--switch-events", puppet, "nap", 2, "nap", 2)
    assert len(re.findall(r"SWITCH OUT *$", perf("script", "--show-switch-events").stdout, re.M)) >= 2


def test_the_command_line_repeats_the_recording(sonde):
    arguments = ["record", "-e", "cpu-clock/name='a.b:c=d,e'/", "sh", "-c", ": '$x' \"y z\" *", ""]
    sonde(*arguments)
    line = re.search(r"# cmdline : (.*)", sonde("report", "--header-only").stdout).group(1)
    assert shlex.split(line)[1:] == arguments


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("exit 130", 130), ("kill -USR1 $$", 138)])
def test_the_commands_status_is_passed_on(sonde, script, status):
    sonde("record", "sh", "-c", script, status=status)


def test_the_command_starts_with_our_signals_limits_and_descriptors(sonde, run):
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd"
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 1000))}
    assert sonde("record", "-g", "sh", "-c", script, **limited).stdout == run("sh", "-c", script, **limited).stdout


@pytest.mark.threads
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_file_and_ends_the_command(sonde, perf, puppet, how):
    recorder = Controlled(sonde, *EVERY_FAULT, puppet, "first", 100, "nap", 1_000_000)
    assert recorder.process.stdout.readline() == "first 0\n"
    recorder.finish(how)
    assert leaves(perf)["first"] == 100
    assert not os.path.exists(f"/proc/{samples(perf)[0].pid}")


def test_the_old_file_is_kept_and_a_failed_start_leaves_it_alone(sonde):
    sonde.fails("record", "no-such-program")
    assert not os.listdir()
    Path("perf.data").write_text("precious")
    assert "no-such-program" in sonde.fails("record", "no-such-program")
    sonde.fails("record", "-e", "no-such-event", "true")
    sonde.fails("record", "-p", 2**22 + 1)
    assert os.listdir() == ["perf.data"] and Path("perf.data").read_text() == "precious"
    sonde("record", "true")
    assert Path("perf.data.old").read_text() == "precious"


def test_an_unwritable_file_is_refused_before_the_command_runs(sonde):
    assert "missing/x" in sonde.fails("record", "-o", "missing/x", "touch", "ran")
    assert not os.listdir()


@pytest.mark.parametrize("arguments, words", [
    ("-F 0", "1 or more"), ("-F 9 -c 9", "-F and -c"), ("-m 0", "one page"), ("-m 3G", "2G"), ("-k sundial", "tai"),
    ("-z99", "22"), ("-D soon", "milliseconds"), ("-D 20-10", "rising"), ("-C 9999", "not online"),
    ("-p abc", "not a process id"), ("-u no-such-user", "does not exist"), ("--control fd:99", "not open"),
    ("--control fifo:none", "mkfifo"), ("--switch-output=5", "100M"), ("--switch-output -o -", "pipe"),
    ("--kcore", "does not support"), ("-e duration_time", "sonde stat"), ("-e cpu-clock -b", "branch"),
    ("-e cpu-clock --call-graph lbr", "hardware event"), ("-F 99999999 --strict-freq", "max_sample_rate"),
])
def test_bad_options_name_their_cause(sonde, arguments, words):
    assert words in sonde.fails("record", *arguments.split(), "true")
    assert not os.listdir()


@pytest.mark.threads
def test_attaching_to_a_process_names_what_it_had_mapped(sonde, perf, run, puppet):
    target = attached(run, puppet)
    order(target, "threads 3")
    recorder = Controlled(sonde, "-e", "page-faults:u", "-c", 1, "-g", "-p", target.pid)
    for text in "first 10", "each 2", "child 4":
        order(target, text)
    target.stdin.close()
    recorder.finish(None)
    found = samples(perf)
    assert sum(sample.frames[:3] == ["first", "obey", "main"] for sample in found) == 10
    assert sum(sample.frames[0] == "second" for sample in found) == 10
    assert {sample.comm for sample in found} == {"puppet"}


def test_attaching_to_a_thread_leaves_the_others_out(sonde, perf, run, puppet):
    target = attached(run, puppet)
    order(target, "threads 3")
    tid = max(set(map(int, os.listdir(f"/proc/{target.pid}/task"))) - {target.pid})
    recorder = Controlled(sonde, *EVERY_FAULT, "-t", tid)
    order(target, "first 10")
    order(target, "each 20")
    recorder.finish(None)
    assert {sample.tid for sample in samples(perf)} == {tid}
    assert leaves(perf)["second"] == 20


def test_a_command_beside_a_target_only_sets_the_time(sonde, perf, run, puppet):
    target = attached(run, puppet)
    sonde("record", *EVERY_FAULT, "-p", target.pid, puppet, "first", 10)
    assert leaves(perf)["first"] == 0 and target.poll() is None


@pytest.mark.needs("root")
def test_a_users_processes(sonde, unprivileged, perf, run, puppet):
    theirs, ours = attached(unprivileged.other(None), puppet), attached(run, puppet)
    recorder = Controlled(sonde, *EVERY_FAULT, "-u", unprivileged.uid)
    order(theirs, "first 30")
    order(ours, "second 30")
    recorder.finish()
    assert (leaves(perf)["first"], leaves(perf)["second"]) == (30, 0)
    assert "another user" in unprivileged.fails("record", "-p", ours.pid)


@pytest.mark.unsanitized
def test_attaching_to_2000_threads_that_come_and_go(sonde, perf, run, puppet):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    count = min(2000, hard // (2 * os.cpu_count()) - 100)
    target = attached(run, puppet)
    order(target, "churn 2")
    order(target, f"threads {count}")
    recorder = Controlled(sonde, *EVERY_FAULT, "-p", target.pid,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard)))
    order(target, "each 3")
    recorder.finish()
    per_thread = Counter(sample.tid for sample in samples(perf) if sample.frames == ["second"])
    assert Counter(per_thread.values()) == {3: count}


@pytest.mark.unsanitized
def test_threads_born_while_attaching_are_not_sampled_twice(sonde, run, puppet):
    count = min(1000, resource.getrlimit(resource.RLIMIT_NOFILE)[1] // (2 * os.cpu_count()) - 100)
    for _ in range(3):
        target = attached(run, puppet)
        print(f"threads {count}", file=target.stdin, flush=True)
        recorder = Controlled(sonde, *EVERY_FAULT, "-p", target.pid)
        target.stdout.readline()
        order(target, "each 3")
        recorder.finish()
        per_thread = Counter(sample.tid for sample in samples(sonde) if sample.frames == ["second"])
        assert max(per_thread.values()) == 3


def test_a_delay_leaves_the_start_out(sonde, perf, puppet):
    recorder = Controlled(sonde, *EVERY_FAULT, "-D", 100_000, puppet)
    order(recorder.process, "first 10")
    recorder.finish()
    assert samples(sonde) == []
    recorder = Controlled(sonde, *EVERY_FAULT, "-D", 20, puppet)
    wait_for(lambda: recorder.process.stderr.readline() == "Events enabled\n")
    order(recorder.process, "second 10")
    recorder.finish()
    assert leaves(perf)["second"] == 10


@pytest.mark.threads
def test_control_switches_regions_on_and_off(sonde, perf, puppet):
    recorder = Controlled(sonde, "-e", "page-faults/name=a/u,page-faults/name=b/u", "-c", 1, "-D", -1, puppet)
    for command, text in [("ping", "first 1"), ("enable", "second 2"), ("disable", "first 4"),
                          (" Enable a\r", "second 8"), ("enable", "child 16"), ("disable a", "second 32")]:
        recorder.tell(command)
        order(recorder.process, text)
    recorder.tell("stop")
    recorder.finish(None)
    assert (leaves(perf, event="a")["second"], leaves(perf, event="b")["second"]) == (2 + 8 + 16, 2 + 16 + 32)
    assert leaves(perf)["first"] == 0


def test_control_by_fifos_as_a_shell_script_uses_it(sonde, perf, puppet):
    os.mkfifo("ctl")
    os.mkfifo("ack")
    script = '"$0" first 5; echo enable >ctl; read x <ack; "$0" second 7; echo disable >ctl; read x <ack; "$0" first 5'
    sonde("record", *EVERY_FAULT, "-D", -1, "--control", "fifo:ctl,ack", "bash", "-c", script, puppet)
    assert (leaves(perf)["first"], leaves(perf)["second"]) == (0, 7)


@pytest.mark.parametrize("line", [
    "-q '-F 99' -g",  # 0x
    "-F 997 --call-graph dwarf,64000 -g -z",  # cargo-flamegraph
    "--call-graph dwarf,8192 --aio -z -m 8M --sample-cpu --switch-events",  # hotspot
])
def test_the_command_lines_of_tools_that_drive_perf(sonde, perf, puppet, line):
    sonde("record", *shlex.split(line), "-o", "out", "--", puppet, "spin", 80)
    assert any(sample.frames[:3] == ["spin", "obey", "main"] for sample in samples(perf, "out"))


def test_the_control_channel_lists_the_events(sonde, puppet):
    recorder = Controlled(sonde, "-e", "page-faults/name=mine/u", "-c", 7, puppet)
    recorder.tell("evlist")
    recorder.tell("evlist -v")
    plain, verbose = [line for line in recorder.finish().splitlines() if line.startswith("mine")]
    assert plain == "mine" and re.search(r"sample_freq \}: 7\b", verbose)
