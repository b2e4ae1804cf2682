"""Probes keep firing while relatives come and go. Linux 6.1 and 6.12 need different means."""
import pytest

from support.tracing import ticks_among_relatives


@pytest.mark.parametrize("depth", [0, 2])
def test_no_hit_is_missed_in_silence(each_x86_guest, depth):
    for count, said in ticks_among_relatives(each_x86_guest.sonde, each_x86_guest.build("generations.c"), depth):
        assert count == 50 or (depth and count > 25 and "may have missed hits" in said)
