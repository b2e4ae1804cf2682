"""`diff --fail-over`, on recordings of simulated runs whose true costs are known."""
import collections
import json
import math
import random
import re

import pytest

from support.perfdata import CALLCHAIN, SAMPLE_ID_ALL, Event
from support.report import KernelProfile

PASSED, FAILED, UNDECIDED = 0, 2, 3
PERIOD = 250000
EXCLUDE_KERNEL = 1 << 5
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
    assert "OLD... vs NEW..." in gate(old[2], new[2], status=FAILED).stderr
    assert "OLD... vs NEW..." not in gate(*old, "vs", *runs(3, samples=20000), status=FAILED).stderr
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


@pytest.fixture
def counted(tmp_path):
    """Writes a recording of {stack: count} for each event. Its functions are at the same places in every one."""
    def write(name, *counts, events=(Event(period=1),), lost=0, period=1):
        profile = KernelProfile(["main", "a", "b"], *events)
        for event, each in enumerate(counts):
            for stack, count in each.items():
                for _ in range(count):
                    profile.add("app", stack, period, event=event)
        if lost:
            profile.recording.lost(lost)
        write.names = profile.write(tmp_path / name)[2:]
        return tmp_path / name
    return write


@pytest.fixture
def judge(sonde, counted):
    return lambda *words, status=0: sonde("diff", "--fail-over", 5, *counted.names, *words, status=status)


def test_the_gates_table_shows_what_it_judges(sonde, counted, judge):
    files = counted("old", {"a": 600, "b": 400}), counted("new", {"a": 300, "b": 400})
    text = judge("-t,", *files).stdout
    assert "60.00%,-30.00%," in text and "40.00%,~+0.00%," in text
    assert "40.00%,+17.14%," in judge("-t,", "-c", "delta", *files).stdout
    assert "total of [1] against the baseline: -30.00%" in sonde("diff", *counted.names, *files).stdout
    assert "sonde: a grew by 42.9%" in judge("-s", "sym,dso", *files[::-1], status=FAILED).stderr


def test_a_row_that_fails_is_not_marked_as_noise(counted, judge):
    """40 more on 100 is 2.6 standard errors."""
    files = [counted(name, {"a": count}, events=[Event(period=PERIOD)], period=PERIOD)
             for name, count in (("old", 100), ("new", 140))]
    assert "100.00%,+40.00%," in judge("-t,", *files, status=FAILED).stdout


def test_a_flawed_recording_does_not_pass(sonde, counted, judge, tmp_path):
    work = {"main a": 600, "main b": 400}
    old, twice = counted("old", work), counted("twice", {"main a": 1200, "main b": 800}).read_bytes()
    (tmp_path / "cut").write_bytes(twice[:len(twice) // 4])
    counted("lossy", work, lost=1000)
    counted("empty", {})
    counted("user", work, events=[Event(period=1, flags=SAMPLE_ID_ALL | EXCLUDE_KERNEL)])
    counted("flat", {"a": 600, "b": 400}, events=[Event(period=1, sample_type=Event.sample_type & ~CALLCHAIN)])
    for words, said in (([old, "cut"], "cut was cut short"), (["cut", old], "cut was cut short"),
                        ([old, "lossy"], "lossy lost 1000 samples"),
                        ([old, old, "vs", old, "empty"], "empty has no samples"),
                        (["empty", old], "empty has no samples"),
                        (["-S", "typo", old, "twice"], "the filters select no samples"),
                        (["--comms", "typo", old, "twice"], "the filters select no samples"),
                        ([old, "user"], "user only user code"),
                        (["--children", "flat", old], "flat has no stacks")):
        result = judge("--json", *words, status=UNDECIDED)
        assert re.search(f"cannot tell: .*{said}", result.stderr)
        assert said in json.loads(result.stdout)["events"][0]["gate"]["findings"][0]["doubt"]
    judge("flat", old)
    judge(old, counted("few-lost", work, lost=10))
    assert "user only user code" in sonde("diff", *counted.names, old, "user").stderr
    assert "no change to draw" in sonde("diff", "--html", "page.html", "empty", old, status=1).stderr


def test_no_event_is_left_out_in_silence(counted, judge):
    events = Event(period=1), Event("major-faults", config=6, period=1)
    none, some = (counted(name, {"a": 100}, {"b": count}, events=events) for name, count in (("none", 0), ("some", 50)))
    assert "baseline has no samples of major-faults" in judge(none, some, status=UNDECIDED).stderr
    assert "major-faults fell by 100.0%" in judge(some, none).stderr
    for files in ((some, counted("one", {"a": 100})), ("one", some)):
        assert re.search("major-faults is not compared, as .*one lacks it", judge(*files).stderr)


def test_few_runs_ask_for_more_runs(counted, judge):
    """Their spread is below the sampling error, but with one degree of freedom it sets the margin."""
    old, again, new = (counted(str(count), {"a": count}, events=[Event(period=PERIOD)], period=PERIOD)
                       for count in (6000, 6050, 7000))
    assert "record more of them" in judge(old, again, "vs", new, status=UNDECIDED).stderr


def test_a_flaw_of_every_run_is_told_once(sonde, counted):
    files = [counted(f"run{count}", {"a": count}, events=[Event(period=9)], period=9) for count in range(20, 28)]
    said = sonde("diff", *counted.names, *files).stderr
    assert said.count("with only") == 1 and "run20: with only 20 samples" in said and "more events" not in said


@pytest.mark.parametrize("words", [["vs", "a"], ["a", "vs"], ["a", "vs", "b", "vs", "c"], ["vs"]])
def test_vs_stands_between_files(sonde, words):
    assert "'vs' stands once" in sonde.fails("diff", *words)
