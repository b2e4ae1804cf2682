"""sonde in a time namespace, whose clocks are ahead of the times in the kernel's records, or behind them."""
import re
import time

import pytest

pytestmark = [pytest.mark.needs("root"), pytest.mark.needs("events")]


@pytest.fixture(params=[1000, -20], ids=["ahead", "behind"])
def shifted(request, run, sonde):
    """Runs sonde there, and gives its result and the seconds that it took."""
    def call(*args):
        began = time.monotonic()
        result = run("unshare", "--time", "--fork", "--monotonic", request.param, "--boottime", request.param,
                     sonde.path, *args)
        return result, time.monotonic() - began
    return call


@pytest.mark.parametrize("clock", ["monotonic", "monotonic_raw", "boottime"])
def test_wall_time_is_that_of_the_run(sonde, shifted, clock):
    """A long wait is written in pieces, up to the time that the recorder reads from its clock."""
    _, took = shifted("record", "--wall", "-k", clock, "sleep", 0.8)
    total = int(re.search(r"Event count \(approx.\): (\d+)", sonde("report", "--stdio", "-g", "none").stdout)[1])
    assert 0.79 < total / 1e9 < took


def test_a_trace_counts_from_its_start(shifted):
    result, took = shifted("trace", "-e", "clock_nanosleep", "sleep", 0.01)
    since_start, = re.findall(r"^ *(-?[\d.]+) \(.*clock_nanosleep", result.stdout + result.stderr, re.M)
    assert 0 < float(since_start) / 1000 < took
