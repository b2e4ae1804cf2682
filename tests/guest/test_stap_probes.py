"""The probes of `sonde stap` in the kernel, on the whole machine, and on older kernels."""
import pytest

from support.kernel_work import without_debug_package
from support.scripts import (COUNT_SEEKS, check_functions, check_reference, check_system_calls,
                             live_references, seeks, stap)

READ = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1234", "count=3"]
FUNCTIONS = """
    probe kernel.function("vfs_read") { if ($count == 1234)
        println(ppfunc(), " ", execname(), " ", kernel_string($file->f_path->dentry->d_name->name)) }
    probe kernel.function("vfs_read").return { if ($count == 1234)
        println($return, " ", @entry($file)->f_inode->i_rdev & 255, " ",
                gettimeofday_ns() > @entry(gettimeofday_ns())) }
    probe kprobe.function("ksys_write") { if (ulong_arg(3) == 1234)
        println("write ", int_arg(1), " ", symdata(addr()) =~ "^ksys_write.0x[048]/", addr() == stack(0)) }"""
READS = ["vfs_read dd zero", "1234 5 1", "write 1 11"] * 3


def target_in(guest):
    return guest.build("script_target.c", "-O2", "-g", "-DNO_MARKERS", "-static", "-pthread")


def check_primitives(guest):
    program = target_in(guest)
    check_system_calls(guest.sonde, program, options=())
    check_functions(guest.sonde, program)
    assert stap(guest.sonde, COUNT_SEEKS, program, "family", 2000) == seeks(2000)
    assert stap(guest.sonde, FUNCTIONS, *READ, options=()) == READS
    assert guest.sh("cat /sys/kernel/tracing/kprobe_events /sys/kernel/tracing/uprobe_events").stdout == ""


def test_primitives(each_guest):
    check_primitives(each_guest)


def test_primitives_by_btf_on_the_oldest_kernel(guest_5_10):
    check_primitives(guest_5_10)


def test_scripts_print_what_systemtap_prints(guest):
    program = guest.build("script_target.c", "-DNO_MARKERS", "-static", name="script_target")
    with without_debug_package(guest):
        for script in live_references("kernel_*"):
            check_reference(guest.sonde, script, program, options=())


def test_the_whole_machine_but_not_sonde(guest):
    script = """global writers, idle, ticks
        probe syscall.write, kernel.function("vfs_write") { writers[execname()]++ }
        probe kernel.trace("sched_switch") { if (!$prev->pid) idle[execname() == kernel_string($prev->comm)]++ }
        probe timer.ms(20) { println(++ticks) }
        probe end { println(["sonde"] in writers, ["stranger"] in writers, [1] in idle, [0] in idle) }"""
    guest.sh("printf '#!/bin/sh\\nwhile :; do echo >/dev/null; sleep 0.05; done' >stranger; chmod +x stranger;"
             "./stranger >/dev/null 2>&1 &")
    assert stap(guest.sonde, script, options=("-T", "1"))[-1] == "0110"


@pytest.mark.parametrize("machine", ["guest", "guest_6_12", "guest_5_10", "arm64_guest"])
def test_what_interrupts_sonde_is_not_its_own_activity(request, machine):
    """sonde is kept busy until a tick has come through each kind of probe. On x86 the statements are breakpoints."""
    guest = request.getfixturevalue(machine)
    addresses = guest.sh("grep -w 'run_posix_cpu_timers\\|ksys_write' /proc/kallsyms | sort -k3 | cut -c-16").stdout
    after_patch_space = {"guest_6_12": 9, "arm64_guest": 8}.get(machine, 5)
    own, inner = (int(address, 16) + after_patch_space for address in addresses.split())
    script = f"""global seen
        probe kprobe.function("update_process_times") {{ if (pid() == stp_pid()) seen["bare"] = 1 }}
        probe kprobe.function("account_process_tick") {{ if (task_pid(task_current()) == stp_pid()) seen["read"] = 1 }}
        probe kernel.statement({inner:#x}) {{ if (pid() == stp_pid()) seen["inner"] = 1 }}
        probe kernel.trace("rcu_utilization") {{
            if (pid() == stp_pid()) seen[isinstr(kernel_string($s), "context switch") ? "own" : "tracepoint"] = 1 }}
        probe kprobe.function("vfs_write"), kernel.statement({own:#x}) {{ if (pid() == stp_pid()) seen["own"] = 1 }}
        probe timer.ms(20) {{ for (i = 0; i < 90000; i++) ; kinds = 0; foreach (kind in seen) kinds++
                              println(kinds); if (kinds >= 4) exit() }}
        probe end {{ foreach (kind+ in seen) printf("%s ", kind) }}"""
    optimize = "[ ! -e /proc/sys/debug/kprobes-optimization ] || echo $1 >/proc/sys/debug/kprobes-optimization"
    guest.sh(optimize, 0)
    try:
        with without_debug_package(guest):
            printed = stap(guest.sonde, script, options=("-T", "60", "-D", "MAXSKIPPED=10000"))
    finally:
        guest.sh(optimize, 1)
    assert printed[-1].split() == ["bare", "inner", "read", "tracepoint"]


def test_stacks_statements_and_globals(each_x86_guest):
    guest = each_x86_guest
    limit = guest.run("cat", "/proc/sys/kernel/pid_max").stdout.strip()
    script = """
        probe begin { println(@var("pid_max@kernel/pid.c")) }
        probe kernel.statement("vfs_read@fs/read_write.c+4").nearest { if ($count == 1234) {
            println(symname(addr()), " ", caller() =~ "^ksys_read 0x", " ", modname(stack(1)), " ", ubacktrace() != "")
            exit() } }"""
    assert stap(guest.sonde, script, *READ) == [limit, "vfs_read 1 kernel 1"]
    listed = guest.sonde("stap", "-L", 'kernel.function("vfs_read")').stdout
    assert "fs/read_write.c:" in listed and "$file:struct file* $buf:char* $count:size_t" in listed


def test_watchpoints_and_timers_that_read_the_kernel(guest):
    script = """global changes, first
        probe kernel.data("jiffies_64").length(8).write { changes++ }
        probe timer.ms(100) { if (!first) first = @var("jiffies_64")
                              else if (@var("jiffies_64") > first) { println(changes > 0); exit() } }"""
    assert stap(guest.sonde, script, options=("-T", "20")) == ["1"]


def test_wildcards_and_a_library_that_sonde_runs_too(guest):
    script = """global calls, depth, allocators
        probe kernel.function("ksys_*").call { if (pid() == target()) { calls[ppfunc()]++; depth++ } }
        probe kernel.function("ksys_*").return { if (pid() == target() && depth) depth-- }
        probe process("/lib/x86_64-linux-gnu/libc.so.6").function("malloc") { allocators[execname()] = ubacktrace() }
        probe end { println(calls["ksys_lseek"], " ", depth, " ", ["sonde"] in allocators) }"""
    assert stap(guest.sonde, script, target_in(guest), "files", options=()) == ["1 0 0"]


def test_modules(guest):
    guest.sh("insmod /lib/modules/$(uname -r)/kernel/drivers/net/dummy.ko*")
    script = """probe module("dumm*").function("dummy_change_carrier") {
                    println(probemod(), " ", kernel_string($dev->name), " ", $new_carrier, " ", $numdummies) }"""
    try:
        assert stap(guest.sonde, script, "sh", "-c", "ip link set dummy0 up; echo 0 >/sys/class/net/dummy0/carrier") \
            == ["dummy dummy0 0 1"]
    finally:
        guest.sh("rmmod dummy")


def test_hardware_counters(arm64_guest):
    script = """global samples
        probe perf.hw.instructions.process.counter("done") {}
        probe perf.hw.cpu_cycles.sample(100000) { samples[user_mode() ? usymname(uaddr()) : ""]++ }
        probe process.function("spin").return { println(@perf("done") - @entry(@perf("done")) > 1000000) }
        probe end { foreach (name in samples- limit 1) println(name) }"""
    assert stap(arm64_guest.sonde, script, target_in(arm64_guest), "spin") == ["1", "spin"]


def test_the_children_that_a_running_process_already_has_are_of_the_target(guest):
    script = """global ticks, calls probe timer.ms(10) { if (!ticks++) println("ready") }
                probe syscall.lseek { if (fildes == -5) calls[target_set_pid(pid())]++ }
                probe end { println(calls[1], " ", calls[0]) }"""
    done = guest.sh("""mkfifo go
                       sh -c '(touch born; exec "$0" wait 300 <go); true' "$1" &
                       target=$!
                       until [ -e born ]; do sleep 0.1; done
                       "$2" stap -x $target -o printed -e "$3" &
                       until grep -qs ready printed; do sleep 0.1; done
                       echo | "$1" wait 7
                       echo >go
                       wait
                       cat printed""", target_in(guest), guest.sonde.path, script)
    assert done.stdout == "ready\n300 7\n"
