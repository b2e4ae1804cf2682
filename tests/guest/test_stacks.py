"""Unwinding and the stack copier on other kernels, and on arm64."""
import pytest

from support.stacks import (FOREIGN_STACKS, MAIN, NO_FRAME_POINTERS, assert_foreign_stacks, assert_same_chains,
                            assert_true_stacks, ending_in, share, stacks)

CLOCK = ("-e", "cpu-clock", "-F", "200")
NO_TABLES = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def record(guest, options, *arguments):
    guest.sonde("record", "-g", *options, "--", guest.build("stack_shapes.c", *NO_FRAME_POINTERS), *arguments)
    return stacks(guest.sonde)


@pytest.mark.parametrize("shape", ["threads", "alternate", "coroutine"])
def test_copied_stacks_are_whole(each_guest, shape):
    assert_true_stacks(record(each_guest, CLOCK, shape, 200), shape, least=1)
    assert "eBPF, up to" in each_guest.sonde("report", "--stdio", "--health").stdout


@pytest.mark.parametrize("shape", FOREIGN_STACKS)
def test_foreign_frames(each_guest, shape):
    program = each_guest.build("foreign_frames.c", "-DROUNDS=50000000")
    each_guest.sonde("record", "-g", *CLOCK, "--", program, shape)
    assert_foreign_stacks(stacks(each_guest.sonde), shape)


def test_tracepoint_with_a_filter(each_guest):
    found = record(each_guest, ("-e", "syscalls:sys_enter_write", "--filter", "count == 3"), "writers", 100)
    assert sum(found.values()) == 100
    assert share(found, rf"{MAIN};writers;three_parts;write_some;.*write.*") == 1


def test_kprobe_on_all_cpus(each_guest):
    each_guest.sh("echo 'p:test/write ksys_write' >/sys/kernel/tracing/kprobe_events")
    found = record(each_guest, ("-a", "-e", "test:write"), "writers", 50)
    assert sum(weight for stack, weight in found.items()
               if stack.startswith("_start;") and ";write_some;" in stack) == 100


def test_tracepoint_in_a_cgroup(guest):
    program = guest.build("stack_shapes.c", *NO_FRAME_POINTERS)
    guest.sh("""
        grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        mkdir -p /sys/fs/cgroup/copied
        sonde record -g -e syscalls:sys_enter_write -G copied -- \\
            sh -c '$0 writers 20; echo $$ >/sys/fs/cgroup/copied/cgroup.procs; exec $0 writers 30' $1""", program)
    assert sum(weight for stack, weight in stacks(guest.sonde).items()
               if stack.startswith("_start;") and ";write_some;" in stack) == 60


def test_hardware_event(arm64_guest):
    spinning = ending_in(record(arm64_guest, ("-e", "cycles", "-c", "500000"), "turns_300k", 200), "spin")
    one, three = (share(spinning, rf"{MAIN};turns_300k;{caller};frame_300k;spin")
                  for caller in ("one_part", "three_parts"))
    assert one + three == pytest.approx(1) and 0.2 < one < 0.3


@pytest.mark.parametrize("shape, flags", [("deep", NO_FRAME_POINTERS), ("jit", ())], ids=["deep", "jit"])
def test_arm64_with_the_kernels_dump(arm64_guest, shape, flags):
    arm64_guest.unprivileged("record", "-g", *CLOCK, "--", arm64_guest.build("stack_shapes.c", *flags), shape, 100)
    assert_true_stacks(stacks(arm64_guest.sonde), shape)


@pytest.mark.parametrize("flags", [("-mbranch-protection=standard",), NO_TABLES], ids=["tables", "no-tables"])
def test_arm64_at_every_instruction(arm64_guest, flags):
    program = arm64_guest.build("every_frame.c", *flags)
    arm64_guest.run("touch", program)  # the guest's clock lags, and these recordings have no build-ids
    arm64_guest.run(arm64_guest.build("single_step.c"), "dumps.data", "truth.data", program)
    # glibc's tables are wrong at the first instruction of _start, and at the last of lazy binding.
    assert_same_chains(arm64_guest.sonde, "dumps.data", "truth.data", most_cut=2)


def test_user_memory_is_never_read_into_vmalloc_space(guest):
    """Some kernels before 6.4 lock that space to check the read. kmalloc's memory lies below it."""
    program = guest.build("stack_shapes.c", *NO_FRAME_POINTERS)
    lowest, *destinations = guest.sh("""
        echo 1 >/proc/sys/kernel/kptr_restrict
        head -c 18 /proc/vmallocinfo; echo
        cd /sys/kernel/tracing
        echo 'p:reads copy_from_user_nofault to=$arg1' >kprobe_events
        echo 1 >events/kprobes/reads/enable
        sonde record -g -e cpu-clock -F 50 -e syscalls:sys_enter_write -o /tmp/reads.data -- \\
            sh -c '$0 alternate 100; $0 coroutine 100; $0 writers 2' $1 >/dev/null
        echo 0 >events/kprobes/reads/enable
        sed -n 's/.* to=//p' trace | sort -u
        echo >trace""", program).stdout.split()
    assert destinations and max(int(address, 16) for address in destinations) < int(lowest, 16)
