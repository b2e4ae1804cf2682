"""Sampling on simulated PMUs."""
import os
import re

import pytest

from support.simulated import HYBRID_MODELS, MODELS

pytestmark = pytest.mark.needs("kernel")


@pytest.fixture
def program(build):
    return build("two_depths.c", "-O0")


def test_branches_are_recorded(sonde, simulated, program):
    sonde("record", "-b", program, env=simulated("zen4").with_samples())
    stacks = sonde("script", "-F", "brstack").stdout.splitlines()
    assert stacks and {len(line.split()) for line in stacks} == {16}


def on_command(machine):
    return [event for event in machine.opened() if event["pid"] > 0]


@pytest.mark.parametrize("name", MODELS)
def test_the_default_event_is_precise_only_without_stacks(sonde, unprivileged, simulated, name):
    machine = simulated(name)
    for tool in unprivileged, sonde:
        for options in ["-g"], ["--call-graph", "fp"], []:
            assert "cpu-clock" not in tool("record", *options, "true", env=machine.env).stderr
            events = on_command(machine)
            by_ibs = name.startswith("zen") and not options and not events[0]["exclude_kernel"]
            assert {event["pmu"] for event in events} == ({"ibs_op"} if by_ibs else set(machine.cores))
            assert all(bool(event["precise"]) == (by_ibs or not (options or name.startswith("zen")))
                       for event in events)


@pytest.mark.parametrize("name", MODELS)
def test_the_default_event_is_that_of_perf(sonde, perf_new, simulated, name):
    machine = simulated(name)

    def opened_by(tool):
        tool("record", "-o", "perf.data", "true", env=machine.env)
        return {(event["pmu"], event["cpu"], event["code"], event["precise"]) for event in on_command(machine)}

    assert opened_by(sonde) == opened_by(perf_new)


@pytest.mark.parametrize("events", ["{slots,cycles,topdown-retiring}:S", "{cycles,topdown-retiring}:S",
                                    "{topdown-retiring,cycles,slots}"])
def test_top_down_events_are_read_with_the_samples_of_another(sonde, simulated, program, events):
    machine = simulated("intel-server")
    sonde("record", "-e", events, program, env=machine.with_samples())
    assert {event["code"] for event in on_command(machine) if event["period"]} == {0x3c}
    totals = {}
    for line in sonde("script", "-F", "period,event").stdout.splitlines():
        period, event = line.split()
        totals[event.rstrip(":")] = totals.get(event.rstrip(":"), 0) + int(period)
    assert totals["topdown-retiring"] / totals["slots"] == pytest.approx(0.3, abs=0.01)
    assert totals["slots"] / totals["cycles"] == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize("name", ["intel-server", "intel-hybrid"])
@pytest.mark.parametrize("events", ["mem-loads:P", "{mem-loads:pp,mem-loads-aux}", "{mem-loads-aux,mem-loads}:P"])
def test_loads_follow_an_auxiliary_event_that_does_not_sample(sonde, simulated, program, name, events):
    machine = simulated(name)
    sonde("record", "-d", "-e", events, program, "on both kinds", env=machine.with_samples())
    opened = [event for event in on_command(machine) if event["pmu"] != "cpu_atom"]
    assert {(event["code"], event["group"] < 0, event["period"] > 0, event["precise"]) for event in opened} == {
        (0x8203, True, False, 0), (0x1cd, False, True, 2)}
    assert "shallow" in sonde("report", "--stdio").stdout


@pytest.mark.parametrize("name, options, remedy", [
    ("intel-server", ["-e", "topdown-retiring"], "{cycles,topdown-retiring}:S"),
    ("intel-server", ["-d", "-e", "mem-loads"], "add P"),
    ("zen4", ["-e", "instructions:pp"], "only cycles"),
    ("zen5", ["--call-graph", "lbr"], "use -g"),
    ("apple", ["-b"], "records branches")])
def test_what_a_pmu_cannot_sample_is_explained(sonde, simulated, name, options, remedy):
    assert remedy in sonde.fails("record", *options, "true", env=simulated(name).env)


def folded(sonde, *options):
    """{stack: weight}"""
    lines = sonde("export", "--format", "folded", "-o", "-", *options).stdout.splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def share(stacks, function):
    return sum(weight for stack, weight in stacks.items() if function in stack.split(";")) / sum(stacks.values())


def event_names(sonde, *options):
    return [event["name"] for event in sonde.json("report", "--json", *options)["events"]]


@pytest.fixture
def both_kinds(program):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("the first two CPUs are needed")
    return program, "on both kinds"


@pytest.mark.parametrize("name", MODELS)
def test_profile_and_top_show_the_whole_run(sonde, simulated, both_kinds, name):
    machine = simulated(name)
    result = sonde("profile", *both_kinds, env=machine.env)
    assert re.search(r"samples of cycles\b", result.stdout) and "shallow" in result.stdout and "deep" in result.stdout
    assert "using the event" not in result.stderr and "had a counter" not in result.stderr
    stacks = folded(sonde)
    assert share(stacks, "shallow") > 0.2 < share(stacks, "deep") and share(stacks, "main") > 0.6
    table = sonde("top", "--stdio", "-d", "100", *both_kinds, env=machine.env).stdout
    assert "shallow" in table and "deep" in table and not any(f"{core}/" in table for core in machine.cores)


@pytest.mark.parametrize("name", HYBRID_MODELS)
@pytest.mark.parametrize("recorder", ["sonde", "perf_new"])
def test_kinds_of_core_are_one_event_unless_split(request, sonde, simulated, both_kinds, name, recorder):
    machine = simulated(name)
    request.getfixturevalue(recorder)("record", "-o", "perf.data", *both_kinds, env=machine.env)
    assert event_names(sonde) in (["cycles:P"], ["cycles:PH"])
    parts = {event.split("/")[0]: event for event in event_names(sonde, "--no-merge")}
    first, second = (folded(sonde, "--event", parts[core]) for core in machine.cores)
    assert share(first, "deep") == 0 and share(second, "shallow") == 0
    assert sum(folded(sonde).values()) == sum(first.values()) + sum(second.values())
    annotated = sonde("annotate", "--stdio", "deep").stdout
    assert "cycles:P" in annotated and not any(core in annotated for core in machine.cores)


@pytest.mark.parametrize("name", ["intel-hybrid", "big-little"])
@pytest.mark.parametrize("events, names", [
    ("{cycles,instructions,faults}:S", ["cycles", "instructions", "faults"]),
    ("cycles,cycles:u,cycles", ["cycles", "cycles:u", "cycles"]),
    ("cycles/name=mine/,cpu/event=0x11/u", ["mine", "cpu/event=0x11/u"])])
def test_each_event_that_was_named_is_shown_once(sonde, simulated, both_kinds, name, events, names):
    said = sonde("record", "-e", events, *both_kinds, env=simulated(name).with_samples()).stderr
    assert event_names(sonde) == names
    assert "had a counter" not in said + sonde("report", "--stdio").stderr


def test_hybrid_and_plain_recordings_compare_and_merge(sonde, simulated, both_kinds):
    for name in "intel-hybrid", "intel-server":
        sonde("record", "-o", name, "-e", "cycles", *both_kinds, env=simulated(name).env)
    assert event_names(sonde, "-i", "intel-hybrid", "-i", "intel-server") == ["cycles"]
    compared = sonde("diff", "intel-hybrid", "intel-server").stdout
    assert compared.count("# Event") == 1 and re.search(r"% .*shallow", compared) and re.search(r"% .*deep", compared)


@pytest.mark.parametrize("recorder", ["sonde", "perf_new"])
def test_full_branch_records_are_a_cut_stack(request, sonde, simulated, program, recorder):
    request.getfixturevalue(recorder)("record", "-o", "perf.data", "--call-graph", "lbr", program,
                                      env=simulated("intel-server").with_samples())
    stacks = [stack for stack in folded(sonde) if stack.endswith((";shallow", ";deep"))]
    assert {(stack.split(";")[-1], "[cut: branch records full]" in stack) for stack in stacks} == {
        ("shallow", False), ("deep", True)}
    health = sonde("report", "--health").stdout
    assert "record with -g" in health and "the CPU's branch records" in health
    assert "from frame pointers, which" not in health


def test_the_depth_of_the_branch_records_is_the_recorded_one(sonde, simulated, program):
    machine = simulated("intel-server")
    (machine.env["SYSFS_PATH"] / "bus/event_source/devices/cpu/caps/branches").write_text("64\n")
    usual = simulated("intel-icelake").with_samples()
    assert "records full" in sonde("record", "--call-graph", "lbr", program, env=usual).stderr
    assert "their root" not in sonde("record", "-g", "-e", "cycles:u", program, env=usual).stderr
    sonde("record", "--call-graph", "lbr", program, env=machine.with_samples())
    assert "branches=64" in sonde("report", "--header-only").stdout
    assert share(folded(sonde), "deep") > 0.2 and not any("[cut" in stack for stack in folded(sonde))
