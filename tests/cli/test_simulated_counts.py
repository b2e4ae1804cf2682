"""Counting on simulated PMUs."""
import pytest

from support.events import csv_counts
from support.simulated import HYBRID_MODELS, MODELS

pytestmark = pytest.mark.needs("kernel")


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
