"""Recording whole CPUs, cgroups and users, under each perf_event_paranoid, and with hardware counters."""
import re

import pytest

from support.recorder import attrs, folded, leaves, samples, weight

FAULTS = "-e page-faults:u -c 1"


def set_paranoid(guest, level):
    guest.sh(f"echo {level} >/proc/sys/kernel/perf_event_paranoid")


def test_all_cpus_with_kernel_frames_and_what_already_ran(guest):
    puppet = guest.build("puppet.c")
    guest.sh(f"""
        {puppet} first 1 spin 100000 >started &
        until [ -s started ]; do sleep 0.1; done
        {guest.sonde.path} record -a -g -F 200 -- {puppet} first 3000
        kill $!
    """)
    stacks = folded(guest.sonde)
    assert weight(stacks, "puppet", "main", "obey", "spin") > 0
    assert weight(stacks, "puppet", "main", "first", "do_syscall_64") > 0
    assert any("do_syscall_64" in sample.frames and "main" in sample.frames for sample in samples(guest.perf))


def test_chosen_cpus(guest):
    puppet = guest.build("puppet.c")
    guest.sh(f"{guest.sonde.path} record -C 1 {FAULTS} sh -c "
             f"'taskset 1 {puppet} first 50; taskset 2 {puppet} second 70'")
    counts = leaves(guest.perf)
    assert (counts["first"], counts["second"]) == (0, 70)


def test_cgroups_apply_to_the_events_before_them(guest):
    puppet = guest.build("puppet.c")
    guest.sh(f"""
        grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        mkdir -p /sys/fs/cgroup/inner
        {guest.sonde.path} record -c 1 -e page-faults/name=in/u -G inner -a -e page-faults/name=all/u sh -c '
            {puppet} first 50; echo $$ >/sys/fs/cgroup/inner/cgroup.procs; {puppet} second 70'
    """)
    inside, everywhere = leaves(guest.perf, event="in"), leaves(guest.perf, event="all")
    assert (inside["first"], inside["second"], everywhere["first"], everywhere["second"]) == (0, 70, 50, 70)
    assert "cgroup 'none'" in guest.sonde.fails("record", "-e", "cpu-clock", "-G", "none", "true")


def test_a_user_records_their_own_processes(guest):
    puppet = guest.build("puppet.c")
    guest.unprivileged.other("sh")("-c", f"""
        mkfifo orders done
        {puppet} <orders >done &
        exec 3>orders 4<done
        echo first 1 >&3; read x <&4
        {guest.sonde.path} record -u 1000 {FAULTS} sh -c 'echo second 40 >&3; read x <&4'
    """)
    assert leaves(guest.perf)["second"] == 40
    assert "not permitted" in guest.unprivileged.fails("record", "-u", 0, "true")


def test_each_paranoid_level_allows_what_it_may(guest):
    puppet, user = guest.build("puppet.c"), guest.unprivileged
    set_paranoid(guest, 3)
    assert "perf_event_paranoid=2" in user.fails("record", "true")
    set_paranoid(guest, 2)
    user("record", "-g", "-F", 200, puppet, "spin", 200)
    assert list(attrs(guest.perf)) == ["cpu-clock:u"]
    assert weight(folded(user), "main", "spin") > 0
    assert "perf_event_paranoid=1" in user.fails("record", "-e", "context-switches", "true")
    assert "perf_event_paranoid=0" in user.fails("record", "-a", "true")
    set_paranoid(guest, 1)
    user("record", "-e", "context-switches", "-c", 1, puppet, "nap", 5)
    assert samples(user)
    assert "perf_event_paranoid=0" in user.fails("record", "-C", 0, "true")
    set_paranoid(guest, 0)
    user("record", "-a", *FAULTS.split(), puppet, "first", 30)
    assert leaves(user)["first"] == 30


def test_hidden_kernel_addresses_do_not_stop_a_recording(guest):
    guest.sh("echo 2 >/proc/sys/kernel/kptr_restrict")
    try:
        guest.sonde("record", "-g", "-F", 200, guest.build("puppet.c"), "first", 1000)
        assert weight(folded(guest.sonde), "main", "first") > 0
    finally:
        guest.sh("echo 0 >/proc/sys/kernel/kptr_restrict")


def test_samples_in_a_module_are_its_own(guest):
    guest.sh(f"""
        insmod /lib/modules/$(uname -r)/kernel/drivers/net/dummy.ko* numdummies=0
        echo p:setup dummy:dummy_setup >/sys/kernel/tracing/kprobe_events
        {guest.sonde.path} record -e kprobes:setup ip link add d0 type dummy
        {guest.sonde.path} script -F ip,sym,dso >ours
        perf script -F ip,sym,dso >theirs
        echo >/sys/kernel/tracing/kprobe_events
        rmmod dummy
    """)
    for name in "ours", "theirs":
        assert re.search(r"dummy_setup \(.*dummy", guest.get(name).read_text())


def test_leader_sampling_follows_children_or_says_that_it_cannot(each_x86_guest):
    guest = each_x86_guest
    result = guest.sonde("record", "-e", "{page-faults/period=10,name=a/,minor-faults/name=b/}:uS",
                         guest.build("puppet.c"), "first", 200, "child", 200)
    counts = leaves(guest.sonde, event="b")
    assert counts["first"] >= 18
    assert counts["second"] >= 18 or "6.12" in result.stderr


def test_our_own_hits_can_be_left_out(guest):
    guest.sonde("record", "-a", "-e", "syscalls:sys_enter_write", "--exclude-perf", guest.build("puppet.c"), "calls", 5)
    names = {sample.comm for sample in samples(guest.perf)}
    assert "puppet" in names and "sonde" not in names


def test_a_full_disk(guest):
    guest.sh("mkdir small; mount -t tmpfs -o size=128k none small")
    try:
        errors = guest.sonde.fails("record", *FAULTS.split(), "-o", "small/x", guest.build("puppet.c"), "first", 10**9)
        assert "No space left" in errors
        assert leaves(guest.sonde, "small/x")["first"] > 2000
    finally:
        guest.sh("umount small")


def test_wall_time_on_all_cpus(guest):
    result = guest.sonde("record", "-a", "--wall", "-F", 100, guest.build("puppet.c"), "nap", 300)
    napped = int(result.stdout.split()[1])
    assert weight(folded(guest.sonde), "puppet", "main", "nap") == pytest.approx(napped, rel=0.2)


def test_arm64_samples_cycles_with_whole_stacks(arm64_guest):
    guest = arm64_guest
    puppet = guest.build("puppet.c", "-fomit-frame-pointer")
    assert "cpu-clock" not in guest.unprivileged("record", "-g", "-F", 1000, puppet, "spin", 100).stderr
    assert next(iter(attrs(guest.perf))).startswith("cycles")
    stacks = folded(guest.sonde)
    assert weight(stacks, "_start", "main", "obey", "spin") == weight(stacks, "spin") > 0.9 * sum(stacks.values())


def test_arm64_groups_and_multiplexing(arm64_guest):
    guest, puppet = arm64_guest, arm64_guest.build("puppet.c")
    guest.sonde("record", "-c", 1_000_000, "-e", "{cycles,instructions}:S", "--no-inherit", puppet, "spin", 50)
    assert leaves(guest.perf, event="cycles")["spin"] == leaves(guest.perf, event="instructions")["spin"] > 40
    many = ",".join(["instructions"] * 10)
    assert "never be scheduled" in guest.sonde.fails("record", "-e", f"{{{many}}}", "true")
    errors = guest.sonde("record", "-c", 1_000_000, "-e", f"{{{many}}}:W", puppet, "spin", 100).stderr
    assert "had a counter only" in errors
    assert "record fewer events" in guest.sonde("report", "--stdio").stderr
    fewer = guest.sonde("record", "-c", 1_000_000, "-e", "instructions,instructions", puppet, "spin", 100).stderr
    assert "had a counter only" not in fewer


def test_a_kernel_that_reports_no_exited_thread_gives_no_wrong_count(guest):
    record = "record", "-s", "-e", "page-faults:u", "-c", 1, guest.build("puppet.c"), "first", 100
    for orders, rows in ([], 1), (["thread", 200], 0):
        said = guest.sonde(*record, *orders).stderr
        report = guest.perf("report", "-T", "--stdio", "-i", "perf.data").stdout
        counts = re.findall(r"^ *\d+ +\d+ +(\d+)$", report, re.M)
        assert counts == re.findall(r"(\d+) samples\)", said)[:rows]
        assert ("no count for 1 new thread" in said) == bool(orders)
