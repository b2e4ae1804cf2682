"""`diff --fail-over`, on recordings of simulated runs whose true costs are known."""
import collections
import math
import random
import re

import pytest

from support.perfdata import Event
from support.report import KernelProfile

PASSED, FAILED, UNDECIDED = 0, 2, 3
PERIOD = 250000
COSTS = {"parse": 0.59, "render": 0.4, "tiny": 0.008, "audit": 0}


@pytest.fixture
def runs(tmp_path):
    """Writes runs of so many samples at the usual costs. Each function's cost is times its factor."""
    rng, written = random.Random(5), []

    def write(count=1, samples=6000, jitter=0, **factors):
        for _ in range(count):
            profile, speed = KernelProfile(["main", *COSTS], Event(period=PERIOD)), rng.gauss(1, jitter)
            for name, cost in COSTS.items():
                mean = samples * speed * (cost * factors.get(name, 1) if cost else factors.get(name, 0))
                for _ in range(max(0, round(rng.gauss(mean, math.sqrt(mean * max(1 - cost, 0)))))):
                    profile.add("app", ["main", name], PERIOD)
            written.append(tmp_path / f"run{len(written)}.data")
            write.names = profile.write(written[-1])[2:]
        return written[-count:]
    return write


@pytest.fixture
def gate(sonde, runs):
    return lambda *files, status=None: sonde("diff", "--fail-over", 5, *runs.names, *files, status=status)


def test_a_hundred_pairs_of_one_build_never_fail(runs, gate):
    same = runs(15)
    statuses = collections.Counter(gate(a, b).returncode for a in same for b in same if a < b)
    assert statuses == {PASSED: 105}


@pytest.mark.parametrize("factors, status, said", [
    ({"parse": 0.5}, PASSED, r"total of cpu-clock fell by [23]\d"),
    ({"tiny": 2}, PASSED, "within the limit"),
    ({"parse": 2, "render": 2}, FAILED, r"total of cpu-clock grew by (9\d|10\d)\.(.*\n)+.*parse(.*\n)+.*render"),
    ({"render": 1.25}, FAILED, r"render grew by (8|9|1\d)\..* of the old total"),
    ({"parse": 0.5, "render": 1.5}, FAILED, "render grew"),
    ({"audit": 0.2}, FAILED, r"audit is new, and adds (19|2\d)"),
])
@pytest.mark.parametrize("measure", ["delta", "ratio"])
def test_the_gate_is_on_cost(runs, gate, measure, factors, status, said):
    result = gate("-c", measure, *runs(), *runs(**factors), status=status)
    assert re.search(said, result.stderr) and "inf" not in result.stderr + result.stdout
    assert bool(re.search(r" new .*audit", result.stdout)) == (measure == "ratio" and "audit" in factors)


def test_few_samples_cannot_tell_unless_the_change_is_large(runs, gate):
    assert "record for longer" in gate(*runs(2, samples=200), status=UNDECIDED).stderr
    gate(*runs(samples=200), *runs(samples=200, parse=3), status=FAILED)
    gate(*runs(samples=200), *runs(samples=200, parse=0.1, render=0.1), status=PASSED)
    assert "no samples" in gate(*runs(), *runs(samples=0), status=UNDECIDED).stderr


def test_the_spread_of_runs_is_noise(runs, gate):
    old = [*runs(samples=5000), *runs(samples=7000), *runs(samples=6000)]
    new = [*runs(samples=5500), *runs(samples=7700), *runs(samples=6600)]
    gate(old[2], new[2], status=FAILED)
    assert "record more of them" in gate(*old, "vs", *new, status=UNDECIDED).stderr


def test_several_short_runs_tell_what_one_cannot(runs, gate):
    old = runs(8, samples=1000, jitter=0.005)
    gate(*old, "VS", *runs(6, samples=1000, jitter=0.005), status=PASSED)
    gate("--svg", "change.svg", *old, "vs", *runs(6, samples=1000, jitter=0.005, render=1.25), status=FAILED)


@pytest.mark.parametrize("each, t", [(2, 6.965), (3, 3.747), (6, 2.764)])
def test_the_margin_is_students(sonde, tmp_path, each, t):
    """Against the published quantiles. With a period of 1, the spread is all the noise."""
    counts = [100 + 10 * (n % each) for n in range(2 * each)]
    for n, count in enumerate(counts):
        profile = KernelProfile(["a"], Event(period=1))
        for _ in range(count):
            profile.add("app", "a")
        names = profile.write(tmp_path / str(n))[2:]
    mean = sum(counts) / len(counts)
    error = math.sqrt(sum((count - mean) ** 2 for count in counts) / (2 * each - 2) * 2 / each)
    files = [*range(each), "vs", *range(each, 2 * each)]
    event, = sonde.json("diff", "--json", "--fail-over", 500, *names, *files)["events"]
    assert [side["weight"] for side in event["sides"]] == [mean, mean]
    assert event["gate"]["findings"][0]["margin_percent"] == pytest.approx(100 * t * error / mean, rel=0.002)


def test_json_children_and_the_percent_limit(sonde, runs):
    files = [*runs(), *runs(render=2)]

    def rows(*options):
        return {row["symbol"]: row["sides"] for row in
                sonde.json("diff", "--json", "-c", "ratio", *runs.names, *options, *files)["events"][0]["rows"]}

    assert list(rows("--percent-limit", 2)) == ["render", "parse"]
    assert rows()["render"][1]["change"] == pytest.approx(2, rel=0.1) and "main" not in rows()
    assert rows()["parse"][1]["within_noise"] and not rows()["render"][1]["within_noise"]
    old, new = rows("--children")["main"]
    assert old["percent"] == new["percent"] == 100 and new["change"] == pytest.approx(1.4, rel=0.05)


@pytest.mark.parametrize("words", [["vs", "a"], ["a", "vs"], ["a", "vs", "b", "vs", "c"], ["vs"]])
def test_vs_stands_between_files(sonde, words):
    assert "'vs' stands once" in sonde.fails("diff", *words)
