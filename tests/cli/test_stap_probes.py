"""The probes of `sonde stap`, kept to a target or over a recording. tests/guest has those of the kernel."""
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import PROGRAMS, wait_for
from support.scripts import (COUNT_SEEKS, check_functions, check_reference, check_system_calls,
                             live_references, seeks, stap)

root = pytest.mark.needs("root", "tracefs")
uprobes = pytest.mark.needs("root", "uprobes")


@pytest.fixture
def target(build):
    return build("script_target.c", "-O2", "-g", "-fomit-frame-pointer", "-pthread")


def refusal(sonde, script, *options):
    return sonde.fails("stap", "--target-only", "-e", script, *options)


@uprobes
@pytest.mark.parametrize("script", live_references("user_*"), ids=lambda path: path.stem)
def test_a_script_prints_what_systemtap_prints(sonde, build, script):
    check_reference(sonde, script, build("script_target.c"))


@root
def test_system_calls_have_their_arguments(sonde, target):
    check_system_calls(sonde, target)


@root
@pytest.mark.threads
def test_threads_and_children_are_followed_and_strangers_are_not(sonde, target):
    with subprocess.Popen(["sh", "-c", f"while [ ! -e done ]; do {target} family 100; done"]):
        try:
            assert stap(sonde, COUNT_SEEKS, target, "family", 20000) == seeks(20000)
        finally:
            Path("done").touch()


@root
def test_every_system_call_at_once(sonde, target):
    script = """global named, any
                probe syscall.* { named[name] += strlen(argstr) >= 0 } probe syscall_any { any[name]++ }
                probe syscall.*.return { if (name == "lseek" && retstr != "-9 (EBADF)") println(retstr) }
                probe end { println(named["lseek"], " ", any["lseek"], " ", named["exit_group"]) }"""
    assert stap(sonde, script, target, "family", 50) == ["150 150 2"]


@root
def test_a_running_process_is_joined_and_its_end_ends_the_run(sonde, target):
    with subprocess.Popen([target, "wait", "300"], stdin=subprocess.PIPE) as process:
        script = """global calls probe timer.ms(1) { if (!calls++) println("ready") }
                    probe syscall.lseek { if (offset == 299) println(execname(), " ", pid() == target()) }"""
        running = sonde.start("stap", "--target-only", "-x", process.pid, "-o", "printed", "-e", script)
        wait_for(lambda: Path("printed").exists() and "ready" in Path("printed").read_text())
    running.wait()
    assert Path("printed").read_text() == f"ready\n{target.name[:15]} 1\n"


@uprobes
def test_the_children_that_a_running_process_already_has_are_joined(sonde, target):
    script = f"""global ticks, calls, entries probe timer.ms(1) {{ if (!ticks++) println("ready") }}
                 probe syscall.lseek {{ if (fildes == -5) calls += target_set_pid(pid()) && pid() != target() }}
                 probe process("{target}").function("seek") {{ entries++ }}
                 probe end {{ println(calls, " ", entries) }}"""
    with subprocess.Popen(["sh", "-c", f"{target} wait 300; true"], stdin=subprocess.PIPE) as shell:
        children = Path(f"/proc/{shell.pid}/task/{shell.pid}/children")
        wait_for(lambda: any(Path(f"/proc/{pid}/exe").samefile(target) for pid in children.read_text().split()))
        running = sonde.start("stap", "--target-only", "-x", shell.pid, "-o", "printed", "-e", script)
        wait_for(lambda: Path("printed").exists() and "ready" in Path("printed").read_text())
    running.wait()
    assert Path("printed").read_text() == "ready\n300 1\n"


@uprobes
@pytest.mark.parametrize("flags", [("-O0",), ("-O2", "-fcf-protection"), ("-O2", "-no-pie")])
def test_functions_and_their_returns(sonde, build, flags):
    program = shutil.copy(build("script_target.c", "-g", "-pthread", *flags), os.getcwd())
    check_functions(sonde, program)
    assert program not in Path("/sys/kernel/tracing/uprobe_events").read_text()


@uprobes
def test_markers_statements_and_pretty_printing(sonde, build):
    program = build("script_target.c", "-g", "-pthread", "-O0")
    line = next(number for number, text in enumerate((PROGRAMS / "script_target.c").read_text().splitlines(), 1)
                if "the statement" in text)
    script = f"""
        probe process.provider("shop").mark("s*") {{ println($$name, " ", $arg1, " ", $arg2) }}
        probe process.statement("*@script_target.c:{line}") {{
            println($$locals); println($order$); println($order->place$, $order->sizes$, $order->next$$)
            println(@cast($order->next, "struct order")->id, @var("served"), @defined($order->nothing),
                    @choose_defined($nothing, $item), &$order->price - $order)
            try {{ println($order->next->next->id) }} catch (why) {{ println(why) }}
            exit() }}"""
    assert [re.sub(r"0x7f\w+", "ADDRESS", line) for line in stap(sonde, script, program, "orders")] == [
        "sold -2 10", "total=0xfffffffffffffffe",
        '{.id=1, .price=-2, .name="tea", .flags=5, .change=-3, .next=ADDRESS, .sizes=[...], .place={...}}',
        "{.row=4, .shelf='z'}[10, 11, 12, 13, 0, ...]"
        "{.id=9, .price=0, .name=\"\", .flags=0, .change=0, .next=0x0, .sizes=[0, ...], "
        ".place={.row=0, .shelf='\\000'}}",
        "98008", "user read fault at 0x0"]


@uprobes
def test_addresses_are_computed_in_the_kernel_as_in_the_handler(sonde, target):
    generator = random.Random(19)

    def expression(depth):
        if not depth:
            return generator.choice(["$item", "$order->price", "$order->change", str(generator.randint(-9, 9))])
        if generator.random() < 0.2:
            return f"({generator.choice('-~!')}({expression(depth - 1)}))"
        operator = generator.choice("+ - * / % << >> >>> & | ^ == != < <= > >=".split())
        right = f"({expression(depth - 1)} | 1)" if operator in "/%" else expression(depth - 1)
        return f"({expression(depth - 1)} {operator} {right})"

    body = "".join(f"i = {expression(3)} & 3; println($order->sizes[i] - i)\n" for _ in range(60))
    assert stap(sonde, f'probe process.function("serve") {{ {body} }}', target, "orders") == ["10"] * 180


@uprobes
def test_stacks_are_whole_and_keep_their_names_after_the_process(sonde, target):
    script = """global deepest probe process.function("descend") { if (!$depth) {
                    print_ubacktrace_brief(); deepest = ubacktrace(); println(usymname(uaddr())) } }
                probe end { print(sprint_ustack(deepest)) }"""
    names = [line.split("+")[0] for line in stap(sonde, script, target, "orders")]
    stack = names[:len(names) // 2]
    assert stack[:5] == ["descend"] * 5 and "main" in stack and stack[-1] == "_start"
    assert names == stack + ["descend"] + stack


@uprobes
def test_a_librarys_function_and_a_counter(sonde, target):
    script = """probe perf.sw.page_faults.process.counter("faults") {}
                probe process.library("libc.so*").function("madvise") { println(long_arg(2) / mem_page_size()) }
                probe process.function("touch").return { println((@perf("faults") - @entry(@perf("faults"))) / 100) }"""
    assert stap(sonde, script, target, "touch", 700) == ["700", "7"]


@uprobes
def test_the_result_of_an_allocator_that_ends_in_a_tail_call(sonde, target):
    script = """probe process.library("libc.so*").function("calloc").return { if (@entry(ulong_arg(1)) == 4321)
                    block = returnval() }
                probe process.library("libc.so*").function("free") { if (block && pointer_arg(1) == block)
                    println(pexecname()) }
                global block"""
    assert stap(sonde, script, target, "allocate", 4321) == ["sonde"]


@root
def test_tracepoints_have_arguments_and_fields(sonde, target):
    script = """probe kernel.trace("sched_process_fork") {
                    println($parent->pid == tid(), $child->pid == $child_pid, task_pid($child) == target()) }
                probe kernel.trace("sched:sched_process_exit") { if (tid() == target())
                    println(task_execname(task_current()) == execname(), ppid() == stp_pid(), euid()) }
                probe syscall.exit_group { if (!status) println(cmdline_args(1, -1, "+")) }"""
    assert stap(sonde, script, target, "family", 1) == ["111", "110", "family+1", "110"]


def test_tasks_begin_and_end(sonde, target):
    script = """global seen probe process.begin, process.end, process.thread.begin, process.thread.end { seen[pp()]++ }
                probe process("/bin/sh").begin { println("never") }
                probe end { foreach (point+ in seen) println(point, " ", seen[point]) }"""
    assert stap(sonde, script, target, "family", 1) == [
        "process.begin 2", "process.end 2", "process.thread.begin 1", "process.thread.end 1"]


def test_an_ordinary_user_has_counters_and_timers(unprivileged, target):
    script = """global faults probe perf.sw.page_faults.sample(1) { if (usymname(uaddr()) == "touch") faults++ }
                probe end { println(faults, " ", uid() != 0) }"""
    assert stap(unprivileged, script, target, "touch", 300, options=()) == ["300 1"]
    script = """global at probe timer.profile { if (user_mode()) at[probefunc(), usymname(ustack(1))]++ }
                probe end { foreach ([leaf, caller] in at- limit 1) println(leaf, " ", caller) }"""
    assert stap(unprivileged, script, target, "spin", options=()) == ["spin main"]
    assert "needs root" in refusal(unprivileged, "probe timer.profile { println(task_current()) }", "-c", "true")


def test_timers_run_at_their_own_times(sonde):
    script = """global first, ticks probe timer.ms(3) { if (!ticks++) first = gettimeofday_us()
                printf("%d,", gettimeofday_us() - first); if (ticks == 4) exit() }"""
    assert stap(sonde, script) == ["0,3000,6000,9000,"]


@root
def test_hits_that_a_stopped_sonde_missed_are_counted(sonde, target):
    script = "global calls probe syscall.lseek { calls++ } probe end { println(calls) } probe error { println(-1) }"
    arguments = ["stap", "--target-only", "-e", script, "-c",
                 f"sh -c 'kill -STOP $PPID; {target} family 100000; kill -CONT $PPID'"]
    failed = sonde(*arguments, status=1)
    assert failed.stdout == "-1\n" and "hits were lost, and the limit is 100" in failed.stderr
    accepted = sonde(*arguments, "-D", "MAXSKIPPED=1000000")
    assert int(accepted.stdout) + int(re.search(r"(\d+) hits were lost", accepted.stderr)[1]) == 300000


@root
def test_hits_that_a_recording_lost_fail_the_run(sonde, target):
    data = "perf.data"
    sonde("record", "-m", "1", "-e", "raw_syscalls:sys_enter", "--", target, "family", "100000")
    script = "global calls probe syscall.lseek { calls++ } probe end { println(calls) } probe error { println(-1) }"
    assert "hits were lost, and the limit is" in sonde.fails("stap", "-i", data, "-e", script)
    accepted = sonde("stap", "-i", data, "-D", "MAXSKIPPED=1000000", "-e", script)
    lost = int(re.search(r"(\d+) hits were lost", accepted.stderr)[1])
    assert 300000 <= int(accepted.stdout) + lost < 301000


@root
@pytest.mark.parametrize("recorder", ["sonde", "perf"])
def test_a_recording_gives_what_a_live_run_does(request, sonde, target, recording, recorder):
    data = recording("-e", "raw_syscalls:*,sched:sched_process_fork", "--", target, "family", "500",
                     tool=request.getfixturevalue(recorder))
    pid, _ = stap(sonde, 'probe kernel.trace("sched_process_fork") { println($parent->pid) }', options=("-i", data))
    assert stap(sonde, COUNT_SEEKS, options=("-i", data, "-x", pid)) == seeks(500)
    script = """global sum probe syscall.lseek.return { if (retval == -9) sum += @entry($arg2) }
                probe end { println(sum) }"""
    assert stap(sonde, script, options=("-i", data)) == [str(3 * 500 * 499 // 2)]
    for script, reason in [("probe syscall.openat { println(filename) }", "<input>:1:7: probe syscall.openat: a rec"),
                           ('probe kernel.trace("sched_process_fork") { print_backtrace() }', "without stacks"),
                           ('probe kernel.trace("sched_switch") {}', "has no such event")]:
        assert reason in sonde.fails("stap", "-i", data, "-e", script)


@uprobes
def test_recorded_probes(sonde, target, recording):
    data = recording("-g", "--probe", "descend depth", "--probe", "descend%return $retval", "--probe",
                     "serve reply:string", "--", target, "orders")
    script = """probe process.function("serve") { println(user_string($reply), " ", usymname(ustack(1))) }
                probe process.function("descend").return { printf("%d:%d,", $depth, $return) }"""
    assert stap(sonde, script, options=("-i", data)) == ["waiting main"] * 3 + ["0:0,1:1,2:3,3:6,4:10,"]


def test_listing(sonde, target):
    listed = sonde("stap", "--target-only", "-L", f'process("{target}").function("s[ep]r*").return').stdout
    assert re.sub(r"@[^\"]*script_target.c:\d+", "", listed).splitlines()[0] == (
        f'process("{target}").function("serve").return $return:long int $order:struct order* $item:int $reply:char*')
    assert len(listed.splitlines()) == 2
    assert "syscall.openat\n" in sonde("stap", "--target-only", "-l", "syscall.open*").stdout


@pytest.mark.parametrize("script, reason", [
    ('probe process.function("serv") {}', "serve"),
    ('probe process.function("serve") { println($order->prize) }', "did you mean 'price'"),
    ('probe process.function("serve") { println($itme) }', "did you mean 'item'"),
    ('probe process.function("serve") { println($return) }', "only a .return probe"),
    ('probe process.function("serve").callees {}', ".callees is not supported"),
    ('probe process.statement("*@script_target.c:1") {}', ".nearest"),
    ('probe process("no-such-program").begin {}', "cannot find the program"),
    ("probe timer.s(0) {}", "out of range"),
    ("probe timer.s(1) { print_backtrace() }", "no stack"),
    ('probe procfs("x").read {}', "needs a kernel module"),
])
def test_refusals_give_their_reasons(sonde, target, script, reason):
    assert reason in refusal(sonde, script, "-c", f"{target} orders")


def test_probes_need_a_target(sonde):
    assert "give -c or -x" in refusal(sonde, "probe timer.profile {}")


@pytest.mark.needs("root", "uprobes")
def test_an_entry_and_the_statements_at_it_run_in_the_scripts_order(sonde, build):
    program = build(["kernel_work.c", "kernel_work_net.c", "kernel_work_rare.c"], "-static",
                    "-fno-optimize-sibling-calls")
    script = """global seen
        probe process.function("inner").call { seen .= "c" }
        probe process.statement("inner@*:*") { seen .= "s" }
        probe process.function("inner").return { println(seen); seen = "" }"""
    assert [re.sub("s+", "s", line) for line in stap(sonde, script, program, 0, "functions")] == ["cs"] * 3
