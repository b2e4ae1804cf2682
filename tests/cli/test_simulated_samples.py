"""Sampling on simulated PMUs."""
import pytest

from support.simulated import MODELS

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
