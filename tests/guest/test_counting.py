"""`stat` and `doctor` on real kernels: whole CPUs, cgroups, permissions and a hardware PMU."""
import pytest

from support.events import csv_counts, json_counts, mock_sysfs, write_tree

CALLS = "syscalls:sys_enter_getppid"


def stat(tool, *args, **options):
    return json_counts(tool("stat", "-j", *args, **options).stderr)


def on_each_cpu(guest, action, first, second):
    program = guest.build("counted.c")
    return "sh", "-c", f"taskset 1 {program} {action} {first}; taskset 2 {program} {action} {second}"


def test_cpus_and_their_sums(guest):
    workload = on_each_cpu(guest, "calls", 1000, 5000)

    def counts(key, *args):
        """The shell makes a call or two of its own."""
        return [(row.get(key), round(row["value"], -2)) for row in stat(guest.sonde, "-e", CALLS, *args, *workload)]

    assert counts("cpu", "-a") == [(None, 6000)]
    assert counts("cpu", "-C", 1) == [(None, 5000)]
    assert counts("cpu", "-a", "-A") == [("0", 1000), ("1", 5000)]
    assert [value for _, value in counts("core", "-a", "--per-core")] == [1000, 5000]
    assert counts("node", "-a", "--per-node") == [("N0", 6000)]
    [clock] = stat(guest.sonde, "-a", "-e", "cpu-clock", "sleep", 0.5)
    assert clock["metric-value"] == pytest.approx(2, rel=0.3)


def test_threads_on_chosen_cpus_are_not_scaled(guest):
    workload = on_each_cpu(guest, "calls", 1000, 5000)[-1]
    script = f"""mkfifo go done; sh -c 'read a <go; {workload}; echo >done' &
                 sonde stat -j -e {CALLS} -C 1 -p $! sh -c 'echo >go; read a <done'"""
    [row] = json_counts(guest.sh(script).stderr)
    assert (row["value"], row["pcnt-running"]) == (5000, 100)


def test_sockets_and_csv_columns_are_perfs(guest):
    for option in ("-A", "--per-core", "--per-die", "--per-socket", "--per-node"):
        ours, theirs = ([line.split(",") for line in tool("stat", "-x,", "-a", option, "-e", "major-faults", "true")
                         .stderr.splitlines()] for tool in (guest.sonde, guest.perf))
        labels = 1 if option == "-A" else 2
        assert [(row[:labels], len(row)) for row in ours] == [(row[:labels], len(row)) for row in theirs]


def test_uncore_units_and_kinds_of_core_are_summed(guest, tmp_path):
    """Each mock PMU is the software one on a single CPU, so that it really counts page faults."""
    pmu = {"type": 1, "format": {"event": "config:0-7"}}
    events = {"pages": "event=2", "pages.scale": "0.00390625", "pages.unit": "MiB"}
    env = mock_sysfs(tmp_path / "sys", {
        "uncore_mem_0": {**pmu, "cpumask": 0, "events": events},
        "uncore_mem_1": {**pmu, "cpumask": 1, "events": events},
        "cpu_core": {**pmu, "cpus": 0}, "cpu_atom": {**pmu, "cpus": 1}})
    write_tree(tmp_path / "sys/devices/system/cpu", {
        f"cpu{cpu}": {"topology": {"physical_package_id": 1 - cpu}} for cpu in (0, 1)})
    guest.put(tmp_path / "sys")
    workload = on_each_cpu(guest, "faults", 5120, 15360)

    def counts(*args, key="event"):
        return [(row[key], row["value"]) for row in stat(guest.sonde, *args, *workload, env=env)]

    def near(value):
        return pytest.approx(value, rel=0.1)

    assert counts("-e", "mem/pages/") == [("mem/pages/", near(80))]
    assert counts("-e", "pages", "--no-merge") == [("uncore_mem_0/pages/", near(20)), ("uncore_mem_1/pages/", near(60))]
    assert counts("-e", "pages", "--per-socket", key="socket") == [("S0", near(60)), ("S1", near(20))]
    assert counts("-a", "-e", "cpu/event=2/") == [("cpu/event=2/", near(20480))]
    assert counts("-a", "-e", "cpu/event=2/", "--cputype", "atom") == [("cpu_atom/event=2/", near(15360))]


def test_cgroups(guest):
    program = guest.build("counted.c")
    guest.sh("cd /sys/fs/cgroup; echo +pids >cgroup.subtree_control; mkdir -p count_a count_b")
    script = (f"{program} calls 7; echo 0 >/sys/fs/cgroup/count_a/cgroup.procs; {program} calls 100;"
              f"echo 0 >/sys/fs/cgroup/count_b/cgroup.procs; {program} calls 2000")
    for args in (["-e", CALLS, "-e", CALLS, "-G", "count_a,count_b"], ["-e", CALLS, "--for-each-cgroup", "count_.*"]):
        rows = stat(guest.sonde, "-a", *args, "sh", "-c", script)
        assert [(row["cgroup"], row["value"]) for row in rows] == [("count_a", 100), ("count_b", 2000)]


def test_running_processes_are_found_by_their_program(guest):
    program = guest.build("counted.c")
    script = f"""mkfifo go; {program} wait 1 faults 3000 <go >ready & exec 3>go; until [ -s ready ]; do sleep 0.1; done
                 sonde stat -j -a -e 'perf.sw.page_faults.process("{program}")' \\
                     sh -c "echo >&3; ls -R /sys/bus >/dev/null; while test -e /proc/$!/exe; do :; done"
              """
    [row] = json_counts(guest.sh(script).stderr)
    assert 3000 <= row["value"] < 3100


@pytest.mark.parametrize("level, own, kernel, cpus", [
    (4, False, False, False), (3, False, False, False), (2, True, False, False), (1, True, True, False),
    (0, True, True, True)])
def test_paranoid_levels(guest, level, own, kernel, cpus):
    guest.sh(f"echo {level} >/proc/sys/kernel/perf_event_paranoid")
    user = guest.unprivileged
    doctor = {finding["topic"]: finding["ok"] for finding in user.json("doctor", "-j", status=int(not own))}
    assert (doctor["own processes"], doctor["kernel"], doctor["whole CPUs"]) == (own, kernel, cpus)
    if own:
        result = user("stat", "-x,", "-e", "cs,faults", "sleep", 0.1)
        switches, faults = csv_counts(result.stderr).values()
        assert faults.value > 0 and faults.name == ("faults" if kernel else "faults:u")
        assert switches.value > 0 if kernel else switches.value == "<not permitted>"
        assert ("perf_event_paranoid=1" in result.stderr) != kernel
        assert "another user's" in user.fails("stat", "-e", "faults", "-p", 1, "true")
    else:
        assert "perf_event_paranoid=2" in user.fails("stat", "true")
    if cpus:
        user("stat", "-a", "true")
    else:
        assert "perf_event_paranoid=0" in user.fails("stat", "-a", "true")


def test_doctor_knows_probes_and_hidden_symbols(guest):
    def doctor(tool):
        return {finding["topic"]: finding for finding in tool.json("doctor", "-j")}

    assert all(doctor(guest.sonde)[topic]["ok"] for topic in ("kprobes", "uprobes", "tracefs", "kernel symbols"))
    assert "root" in doctor(guest.unprivileged)["kprobes"]["remedy"]
    assert "remount" in guest.unprivileged.fails("stat", "-e", "sched:sched_switch", "true")
    guest.sh("echo 2 >/proc/sys/kernel/kptr_restrict")
    assert "kptr_restrict=1" in doctor(guest.sonde)["kernel symbols"]["remedy"]


LOOPS = 50_000_000


def test_hardware_counts(arm64_guest):
    guest = arm64_guest
    workload = [guest.build("counted.c"), "loops", LOOPS]
    events = "{cycles,instructions}:u,armv8_pmuv3/event=0x11/u,r8:u,inst_retired:u,perf.hw.instructions:u"
    rows = stat(guest.sonde, "-e", events, *workload)
    theirs = csv_counts(guest.perf("stat", "-x,", "-e", "instructions:u", *workload).stderr)["instructions:u"].value
    assert theirs > LOOPS
    assert [row["value"] for row in rows] == [pytest.approx(theirs, rel=0.01)] * 6
    assert (rows[1]["metric-unit"], rows[1]["metric-value"]) == ("insn per cycle", pytest.approx(1, rel=0.01))
    assert not any("multiplexed" in row for row in rows)
    listed = {event["EventName"]: event["Available"] for event in guest.sonde.json("list", "-j", "hw", "pmu")}
    assert listed["cycles"] and listed["armv8_pmuv3/inst_retired/"] and not listed["bus-cycles"]
    assert "armv8_pmuv3, up to 7 events" in guest.sonde("doctor").stdout


def test_multiplexed_counts_are_scaled_and_marked(arm64_guest):
    guest = arm64_guest
    workload = [guest.build("counted.c"), "loops", 4 * LOOPS]
    twelve = ",".join(["instructions:u"] * 12)
    [exact] = stat(guest.sonde, "-e", "instructions:u", *workload)
    rows = stat(guest.sonde, "-e", twelve, *workload)
    assert [row["value"] for row in rows] == [pytest.approx(exact["value"], rel=0.03)] * 12
    assert all(row["multiplexed"] and row["pcnt-running"] < 80 for row in rows)
    assert all(row["value"] < 0.8 * exact["value"] for row in stat(guest.sonde, "--no-scale", "-e", twelve, *workload))
    text = guest.sonde("stat", "-e", twelve, *workload).stderr
    assert text.count("%)\n") == 12 and "estimate" in text


def test_a_group_that_cannot_fit_is_refused_unless_weak(arm64_guest):
    group = "{" + ",".join(["instructions"] * 8) + "}"
    result = arm64_guest.sonde("stat", "-e", group, "echo", "ran", status=1)
    assert "never be scheduled" in result.stderr and not result.stdout
    rows = stat(arm64_guest.sonde, "-e", group + ":W", arm64_guest.build("counted.c"), "loops", LOOPS)
    assert len(rows) == 8 and all(row["value"] > LOOPS for row in rows)


def test_recordings_of_cpus_are_summed_alike_by_sonde_and_perf(guest):
    """perf cannot read its own recording of a tracepoint."""
    def shown(result):
        lines = [line for line in result.stderr.splitlines() if event in line and "stats for" not in line]
        return [line.partition(event)[0].split() for line in lines]

    report = "stat", "report", "-i", "perf.data"
    for writer, event, action in (guest.sonde, CALLS, "calls"), (guest.perf, "minor-faults", "faults"):
        printed = shown(writer("stat", "record", "-o", "perf.data", "-a", "--per-core", "-e", event,
                               *on_each_cpu(guest, action, 1000, 5000)))
        assert int(printed[0][-1]) >= 1000 and int(printed[1][-1]) >= 5000
        assert shown(guest.sonde(*report)) == printed
        for option in "-A", "--per-core", "--per-die", "--per-socket", "--per-node":
            assert shown(guest.sonde(*report, option)) == shown(guest.perf(*report, option)) != []
