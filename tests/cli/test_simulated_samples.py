"""Sampling on simulated PMUs."""
import pytest

pytestmark = pytest.mark.needs("kernel")


@pytest.fixture
def program(build):
    return build("two_depths.c", "-O0")


def test_branches_are_recorded(sonde, simulated, program):
    sonde("record", "-b", program, env=simulated("zen4").with_samples())
    stacks = sonde("script", "-F", "brstack").stdout.splitlines()
    assert stacks and {len(line.split()) for line in stacks} == {16}
