"""The comparison with the kernel's CPU time, where it needs a machine of its own."""
import re

from support.cpu_time import gaps, shares
from support.recorder import samples


def test_whole_cpus_take_over_and_record_only_the_target(each_x86_guest):
    guest = each_x86_guest
    work = guest.build("cpu_work.c")
    guest.sh(f"""
        cp {work} bystander
        ./bystander spin 600000 &
        {guest.sonde.path} record -g -F 100 -- {work} short 500
        killall bystander
    """)
    assert {sample.comm for sample in samples(guest.sonde)} == {work.name}
    found = shares(guest.sonde)
    assert found["in_thread"] > found["in_main"] / 3 > 0


def test_a_cpu_that_comes_online(each_x86_guest):
    guest = each_x86_guest
    work = guest.build("cpu_work.c")
    script = f"{work} spin 300; echo 1 >/sys/devices/system/cpu/cpu1/online; taskset 2 {work} late spin 800"
    for target in ([], ["-a"]):
        guest.sh("echo 0 >/sys/devices/system/cpu/cpu1/online")
        try:
            result = guest.sonde("record", *target, "-F", "200", "--", "sh", "-c", script)
        finally:
            guest.sh("echo 1 >/sys/devices/system/cpu/cpu1/online")
        assert "on a CPU that came online" in result.stderr
        assert gaps(guest.sonde)["[not sampled: CPU came online]"] > 25
    again = guest.sonde("record", "-F", "200", "--", "sh", "-c", script)
    found = shares(guest.sonde)
    assert "came online" not in again.stderr and found["after_exec"] > found["before_exec"]


def test_a_whole_cpu_that_goes_and_comes_back(guest):
    switch = "/sys/devices/system/cpu/cpu1/online"
    # Readings are far apart where each takes as long as in an emulator.
    script = f"echo 0 >{switch}; sleep 5; echo 1 >{switch}; taskset 2 {guest.build('cpu_work.c')} spin 800"
    assert "on a CPU that came online" in guest.sonde("record", "-a", "-F", "200", "--", "sh", "-c", script).stderr


def test_throttling(guest):
    command = ["record", "-c", "500000", "--", guest.build("cpu_work.c"), "spin", "600"]
    guest.sh("cd /proc/sys/kernel; echo 99 >perf_cpu_time_max_percent; echo 250 >perf_event_max_sample_rate")
    assert "raise kernel.perf_event_max_sample_rate" in guest.sonde(*command).stderr
    assert gaps(guest.sonde)["[not sampled: throttled]"] > 30
    guest.sh("echo 100000 >/proc/sys/kernel/perf_event_max_sample_rate")
    assert "throttled" not in guest.sonde(*command).stderr


def test_a_cgroup_and_all_cpus_have_the_kernels_figure(guest):
    work = guest.build("cpu_work.c")
    guest.sh(f"""
        grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        mkdir -p /sys/fs/cgroup/timed
        {guest.sonde.path} record -o all.data -a -F 200 -- \\
            {guest.sonde.path} record -o group.data -F 200 -e cpu-clock -G timed -- sh -c \\
            '{work} spin 1000; echo $$ >/sys/fs/cgroup/timed/cgroup.procs; exec {work} spin 500'
        rmdir /sys/fs/cgroup/timed
    """)
    seconds = {name: guest.sonde.json("report", "--health", "--json", "-i", name)["cpu_time"]["kernel"] / 1e9
               for name in ("all.data", "group.data")}
    assert 0.5 <= seconds["group.data"] < 1.2 < seconds["all.data"]


def test_a_setuid_program_is_followed(each_x86_guest):
    guest = each_x86_guest
    work = guest.build("cpu_work.c")
    guest.sh(f"cp {work} setuid; chown tester setuid; chmod u+s setuid")
    guest.sonde("record", "-F", "200", "--", work, "spin", "200", "exec", "./setuid", "late", "spin", "1000")
    found = shares(guest.sonde)
    assert found["after_exec"] > 2 * found["before_exec"] > 0


def test_samples_that_the_copier_displaced(guest):
    command = ["record", "-g", "-F", "300", "-e", "cpu-clock", "-e", "syscalls:sys_enter_read", "--", "dd",
               "if=/dev/zero", "of=/dev/null", "bs=1", "count=100000"]
    assert "while eBPF copied other events' stacks (set SONDE_STACKS=dump)" in guest.sonde(*command).stderr
    assert gaps(guest.sonde)["[not sampled: copying stacks]"] > 5
    assert "eBPF copied" not in guest.sonde(*command, env={"SONDE_STACKS": "dump"}).stderr


def test_cycles_are_compared_too(arm64_guest):
    guest = arm64_guest
    work = guest.build("cpu_work.c")
    guest.sh(f"cp {work} setuid; chown 65533 setuid; chmod u+s setuid")
    guest.sonde("record", "-o", "root.data", "--", work, "spin", "100", "exec", "./setuid", "late", "spin", "300")
    found = shares(guest.sonde, "-i", "root.data")
    assert gaps(guest.sonde, "-i", "root.data") == {} and 2 < found["after_exec"] / found["before_exec"] < 4
    guest.sh("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    guest.unprivileged("record", "--", work, "spin", "100", "exec", "./setuid", "late", "spin", "300")
    assert 65 < gaps(guest.sonde)["[not sampled: setuid program]"] < 85
    guest.sonde("record", "-o", "short.data", "--", work, "short", "2000")
    found = shares(guest.sonde, "-i", "short.data")
    assert 0.4 < found["in_thread"] / (found["in_thread"] + found["in_main"]) < 0.6


def test_a_thread_that_mostly_switches(guest):
    """A switch is charged to the thread that comes next. So it takes turns with one that has 300 events to stop."""
    work = guest.build("cpu_work.c")
    partner = guest.sh(f"""
        echo 1 >/proc/sys/kernel/perf_event_paranoid
        mkfifo started
        taskset 1 sonde stat -e {",".join(["cpu-clock"] * 300)} -- {work} ready switch 600000 >started 2>/dev/null &
        read -r line <started
        echo $!
    """).stdout.strip()
    command = ["-F", "300", "--", "taskset", "1", work, "switch", "1000"]
    guest.unprivileged("record", *command)
    assert "[not sampled: switching and exiting]" in gaps(guest.sonde)
    assert "record with -a" in guest.sonde("report", "--health").stdout
    guest.sonde("record", "-a", *command)
    assert "[not sampled: switching and exiting]" not in gaps(guest.sonde)
    guest.run("kill", partner)


def test_the_samples_of_a_whole_host_have_their_cgroups_in_every_file(guest):
    work, container = guest.build("cpu_work.c"), "system.slice/docker-" + "ab" * 32 + ".scope"
    guest.sh(f"""
        grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup
        groups=/sys/fs/cgroup
        echo +pids >$groups/cgroup.subtree_control
        mkdir -p $groups/system.slice/web.service
        cp {work} web; cp {work} boxed
        {guest.sonde.path} record -o host.data -a -g -F 200 --all-cgroups --switch-output -- sh -c "
            sh -c 'echo 0 >$groups/system.slice/web.service/cgroup.procs; exec ./web spin 300'
            kill -USR2 \\$PPID
            until [ -e host.data.2* ]; do sleep 0.1; done
            mkdir $groups/{container}
            sh -c 'echo 0 >$groups/{container}/cgroup.procs; exec ./boxed spin 600'
            rmdir $groups/{container}
            sh -c 'echo 0 >$groups/system.slice/web.service/cgroup.procs; exec ./web spin 300'"
        rmdir $groups/system.slice/web.service $groups/system.slice
        set -- host.data.2*
        mv $1 first.data; mv $2 second.data
    """)

    def places(path):
        report = guest.sonde("report", "--stdio", "--no-children", "-g", "none", "--sort", "comm,cgroup", "-i", path)
        return set(re.findall(r"% +(web|boxed) +(\S+)", report.stdout))

    assert places("first.data") == {("web", "/system.slice/web.service")}
    assert places("second.data") == {("web", "/system.slice/web.service"), ("boxed", "/" + container)}
    lines = guest.sonde("script", "-G", "-F", "comm,cgroup", "-i", "second.data").stdout
    assert set(re.findall(r"(web|boxed) +(\S+)", lines)) == places("second.data")


def test_top_names_a_cgroup_that_is_made_while_it_runs(guest):
    work = guest.build("cpu_work.c")
    guest.sh(f"""
        grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control
        cp {work} early; cp {work} late
    """)
    table = guest.sonde("top", "--stdio", "-d", 1000, "-F", 200, "--sort", "comm,cgroup", "sh", "-c",
                        "./early spin 300; mkdir /sys/fs/cgroup/new; echo 0 >/sys/fs/cgroup/new/cgroup.procs;"
                        "exec ./late spin 300").stdout
    guest.sh("rmdir /sys/fs/cgroup/new")
    assert set(re.findall(r"% +(early|late) +(\S+)", table)) == {("early", "/"), ("late", "/new")}
