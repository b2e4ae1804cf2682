"""Stacks of precise events, whose address is from an earlier moment than their stack."""
import platform

import pytest

from support.stacks import ending_in, share, stacks

TRUE = r"_start;.*;main;(wide(;inner(;leaf)?)?|narrow(;leaf)?)"


def chains(sonde, data):
    text = sonde("script", "--no-inline", "-F", "ip,sym", "-i", data).stdout
    return [[line.split(None, 1)[1] for line in chain.strip().splitlines()] for chain in text.strip().split("\n\n")]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has precise samples")
@pytest.mark.parametrize("address, registers, core, least", [
    (100, 0, ",skylake", 1), (20, 0, "", 0.95), (20, 19, ",icelake", 0.97)])
def test_every_step_unwinds_despite_skid(sonde, run, build, address, registers, core, least):
    run(build("single_step.c"), "dumps.data", "truth.data", build("every_frame.c"),
        env={"SKID": f"{address},{registers}{core}"})
    found, truth = chains(sonde, "dumps.data"), chains(sonde, "truth.data")
    moments = {0} if least == 1 else {0, address, registers}
    right = sum(any(chain == truth[max(step - ago, 0)] for ago in moments) for step, chain in enumerate(found))
    assert len(found) == len(truth) > 1000 and right / len(truth) >= least


@pytest.mark.needs("kernel")
@pytest.mark.parametrize("name", ["zen4", "intel-skylake"])
def test_the_interrupted_address_fits_the_dump(sonde, simulated, build, name):
    sonde("record", "-g", "-e", "cycles:pp", build("shifting_stack.c"),
          env={**simulated(name).with_samples(), "SONDE_STACKS": "dump"})
    assert share(ending_in(stacks(sonde), "wide|inner|narrow|leaf"), TRUE) == 1


@pytest.mark.needs("root")
@pytest.mark.parametrize("name", ["intel-server", "intel-hybrid", "zen5"])
def test_ebpf_copies_the_registers_that_fit_the_stack(sonde, simulated, build, name):
    said = sonde("record", "-g", "-e", "cycles:pp,instructions", build("shifting_stack.c"),
                 env=simulated(name).with_samples()).stderr
    if "eBPF, up to" not in sonde("report", "--health").stdout:
        pytest.skip("eBPF cannot copy stacks here")
    assert "older than its stack" not in said
    for event in "cycles:pp", "instructions":
        lines = sonde("export", "--format", "folded", "--no-inline", "--event", event, "-o", "-").stdout.splitlines()
        found = {stack.split(";", 1)[1]: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}
        assert share(ending_in(found, "wide|inner|narrow|leaf"), TRUE) == 1


@pytest.mark.needs("kernel")
@pytest.mark.parametrize("name, options, warns", [
    ("intel-server", ["-e", "cycles:P"], True), ("intel-server", [], False), ("zen4", ["-e", "cycles:P"], False),
    ("zen4", ["-e", "cycles:P", "--keep-stacks"], True), ("neoverse", ["-e", "cycles:P", "--keep-stacks"], False)])
def test_dumps_that_may_not_fit_get_a_notice(sonde, simulated, name, options, warns):
    said = sonde("record", "-g", *options, "true", env={**simulated(name).env, "SONDE_STACKS": "dump"}).stderr
    assert ("older than its stack" in said) == warns
