"""Probes keep firing in a process while its relatives come and go."""
import pytest

from support.tracing import ticks_among_relatives

pytestmark = pytest.mark.needs("uprobes")


@pytest.mark.parametrize("depth", [0, 2, 3])
def test_no_hit_is_missed_in_silence(sonde, build, depth):
    for count, said in ticks_among_relatives(sonde, build("generations.c"), depth):
        assert count == 50 or (depth and "may have missed hits" in said)
