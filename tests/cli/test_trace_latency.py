"""`sonde trace --latency`, against the times that the program itself measures around and inside each call."""
import re

import pytest

from support.tracing import hits, rows

pytestmark = pytest.mark.needs("uprobes")


@pytest.fixture
def program(build):
    return build("timed_calls.cc")


def bounds():
    with open("bounds") as lines:
        return {n: (least, most) for n, least, most in (map(int, line.split()) for line in lines)}


def assert_true_durations(found):
    known = bounds()
    for row in found:
        least, most = known[row["n"]]
        assert row["count"] == 1 and least <= row["max"] <= most, (row, least, most)


@pytest.mark.parametrize("function, calls, returns", [("nap", 20, 20), ("descend", 1500, 1500), ("risky", 200, 100)])
def test_each_call_gets_its_own_duration(sonde, program, function, calls, returns):
    found = rows(sonde, "--latency", f"{function} n", "--by", "n", "--", program, function, calls)
    assert len(found) == returns
    assert_true_durations(found)


@pytest.mark.parametrize("function", ["nothing", "forward"])
def test_a_lone_return_and_a_tail_call_are_exits(sonde, program, function):
    assert rows(sonde, "--latency", function, "--", program, function, 50)[0]["count"] == 50
    said = sonde("trace", "--latency", function, "--", program, function, 1).stderr
    assert ("can end in a tail call" in said) == (function == "forward")


@pytest.mark.quick
def test_percentiles_lie_between_those_of_the_bounds(sonde, program):
    row, = rows(sonde, "--latency", "nap", "--", program, "nap", 30)
    least, most = (sorted(column) for column in zip(*bounds().values()))
    assert row["count"] == sum(bar["count"] for bar in row["histogram"]) == 30
    for name, rank in ("p50", 14), ("p90", 26), ("p99", 29), ("max", 29):
        assert least[rank] * 0.996 <= row[name] <= most[rank] * 1.004


def test_slow_calls_are_printed_with_arguments_and_stacks(sonde, program):
    found = hits(sonde, "--latency", "nap n", "--slower-than", "25ms", "--", program, "nap", 20)
    assert {9, 19} <= {hit["n"] for hit in found} <= {n for n, (_, most) in bounds().items() if most > 25e6}
    assert all(hit["stack"][0] == "nap" and "main" in hit["stack"] for hit in found)
    text = sonde("trace", "--latency", "nap n", "--slower-than", "25", "--", program, "nap", 10).stdout
    assert re.search(r"\( *\d+\.\d{3} ms\): timed_calls/\d+ nap: n=9\n +nap ", text)
    assert re.search(r"count +min +mean +p50 +p90 +p99 +max\n +10 ", text)
    assert re.search(r"ms +\d+ \|#", text)


def test_a_filter_on_arguments_keeps_pairs_right(sonde, program):
    found = rows(sonde, "--latency", "risky n", "--filter", "n < 9 || n & 1", "--by", "n", program, "risky", 40)
    assert sorted(row["n"] for row in found) == [0, 2, 4, 6, 8]
    assert_true_durations(found)


def test_lost_events_are_counted_and_never_give_a_false_duration(sonde, program):
    # The command stops its tracer in bursts, so the small rings overflow again and again.
    script = f"""({program} wander 30000; touch done) &
                 until [ -e done ]; do kill -STOP $PPID; sleep 0.004; kill -CONT $PPID; sleep 0.002; done"""
    result = sonde.json("trace", "--json", "-m", 2, "-x", program, "--latency", "wander n", "--by", "n",
                        "sh", "-c", script)
    assert result["lost"] > 0 and result["rows"]
    assert_true_durations(result["rows"])
