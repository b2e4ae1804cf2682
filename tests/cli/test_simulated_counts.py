"""Counting on simulated PMUs."""
import platform
import random

import pytest

from support.events import csv_counts
from support.simulated import HYBRID_MODELS, MODELS

pytestmark = pytest.mark.needs("kernel")
OPEN_CALL = 298 if platform.machine() == "x86_64" else 241


def counts(tool, machine, *arguments):
    text = tool("stat", "-x;", *arguments, "true", env=machine.env).stderr
    return {row[2]: row[0] for row in (line.split(";") for line in text.splitlines()) if len(row) > 4}


@pytest.mark.parametrize("name", sorted(set(MODELS) - set(HYBRID_MODELS)))
def test_counts_equal_those_of_perf(sonde, perf_new, simulated, name):
    machine, events = simulated(name), ("-e", "{cycles,instructions},branch-misses,r1234")
    ours = counts(sonde, machine, *events)
    assert ours["cycles"] == "10000000" and ours["instructions"] == "15000000"
    assert ours == counts(perf_new, machine, *events)


def test_a_group_must_fit_on_the_counters(sonde, simulated):
    machine, seven = simulated("zen4"), "{" + ",".join(f"r{code:x}" for code in range(1, 8)) + "}"
    assert "can never be scheduled" in sonde.fails("stat", "-e", seven, "true", env=machine.env)
    weak = csv_counts(sonde("stat", "-x,", "-e", seven + ":W", "true", env=machine.with_counts({7: 42})).stderr)
    assert len(weak) == 7 and weak["r7"].value == 42


def test_no_event_watches_a_cpu_of_the_host(run, simulated):
    machine = simulated("zen4")
    for type in 0, 1:
        run("/usr/bin/python3", "-c", f"import ctypes; n = ctypes.c_long; ctypes.CDLL(None).syscall("
            f"n({OPEN_CALL}), bytes([{type}]) + bytes(127), n(-1), n(0), n(-1), n(0))", env=machine.env)
    assert [(event["pmu"], event["error"]) for event in machine.attempts()] == [("cpu", "EACCES"), ("", "EACCES")]


def groups(machine):
    """The groups that were opened on the command, as lists of (PMU, encoding)."""
    found = {}
    for event in (event for event in machine.opened() if event["pid"] > 0):
        if event["group"] < 0:
            found[event["fd"]] = []
        found[event["group"] if event["group"] >= 0 else event["fd"]].append((event["pmu"], event["code"]))
    return list(found.values())


@pytest.mark.parametrize("name", MODELS)
def test_stat_list_and_doctor_find_the_counters(sonde, unprivileged, simulated, name):
    machine = simulated(name)
    for tool, suffix in (sonde, ""), (unprivileged, ":u"):
        found = {event.removesuffix(suffix): count for event, count in counts(tool, machine).items()}
        assert (found["cycles"], found["instructions"]) == ("10000000", "15000000")
        assert found["branch-misses"] == ("<not supported>" if name == "apple" else "50000")
        assert {event["pmu"] for event in machine.opened()} == set(machine.cores)
        assert "instructions" in tool("list", "hw", env=machine.env).stdout
        line = next(line for line in tool("doctor", env=machine.env).stdout.splitlines() if "hardware PMU" in line)
        assert all(f"{core}, up to " in line for core in machine.cores) and "up to 0" not in line


@pytest.mark.parametrize("name", HYBRID_MODELS)
def test_each_kind_of_core_counts_for_itself(sonde, simulated, name):
    machine = simulated(name)
    found = counts(sonde, machine, "--no-merge", "-e", "{cycles,instructions}")
    assert set(found) == {f"{core}/{event}/" for core in machine.cores for event in ("cycles", "instructions")}
    assert [{pmu for pmu, _ in group} for group in groups(machine)] == [{core} for core in machine.cores]


def test_cache_events_need_no_extended_type(sonde, simulated):
    machine = simulated("big-little")
    counts(sonde, machine, "-e", "L1-dcache-load-misses,L1-dcache-loads")
    assert groups(machine) == [[(core, code)] for code in (0x3, 0x4) for core in machine.cores]


@pytest.mark.parametrize("events", [
    "topdown-retiring", "instructions,topdown-retiring,cycles,topdown-be-bound", "{instructions,topdown-retiring}",
    "{instructions,slots}", "topdown-retiring,slots", "{topdown-retiring,slots},cycles,topdown-fe-bound",
    "{instructions,topdown-retiring},slots", "cycles,slots,instructions", "cpu/event=0,umask=0x80/,r400"])
def test_top_down_events_are_regrouped_as_by_perf(sonde, perf_new, simulated, events):
    machine = simulated("intel-server")
    ours = list(counts(sonde, machine, "-e", events).items()), groups(machine)
    assert ours == (list(counts(perf_new, machine, "-e", events).items()), groups(machine))


@pytest.mark.parametrize("name, events, expected", [
    ("intel-server", "{cycles,topdown-retiring},{topdown-be-bound}", [[0x400, 0x3c, 0x8000], [0x400, 0x8300]]),
    ("intel-server", "topdown-retiring:u,topdown-be-bound:k", [[0x400, 0x8000], [0x400, 0x8300]]),
    ("intel-server", "{r1,r2,r3,r4,r5,topdown-retiring}:W", [[0x400, 0x8000], [1], [2], [3], [4], [5]]),
    ("intel-hybrid", "topdown-retiring,topdown-be-bound", [[0xc2], [0x400, 0x8000, 0x8300], [0x74]]),
    ("intel-skylake", "r8000", [[0x8000]])])
def test_every_top_down_event_gets_its_slots(sonde, simulated, name, events, expected):
    machine = simulated(name)
    assert all(count.isdigit() for count in counts(sonde, machine, "-e", events).values())
    assert sorted([code for _, code in group] for group in groups(machine)) == sorted(expected)


@pytest.mark.parametrize("name", ["intel-server", "intel-hybrid"])
def test_any_arrangement_of_events_counts_each_of_them(sonde, simulated, name):
    machine, chance = simulated(name), random.Random(name)
    names = ["slots", "topdown-retiring", "topdown-be-bound", "topdown-mem-bound", "cycles", "r1", "r2", "faults"]
    alone = {event: counts(sonde, machine, "-e", event)[event] for event in names if event != "faults"}
    for _ in range(25):
        parts = [chance.sample(names, chance.choice([1, 1, 2, 4])) for _ in range(chance.randint(1, 5))]
        text = ",".join(part[0] if len(part) == 1 else "{%s}%s" % (",".join(part), chance.choice(["", ":W"]))
                        for part in parts)
        output = sonde("stat", "-x;", "-e", text, "true", env=machine.env).stderr
        rows = [line.split(";") for line in output.splitlines()]
        found = [(row[2], row[0]) for row in rows if len(row) > 4]
        assert all(count == alone.get(event, count) and count.isdigit() for event, count in found), text
        assert sorted(event for event, _ in found if event != "slots") == sorted(
            event for part in parts for event in part if event != "slots"), text
