"""Probes on the instructions that older kernels, and arm64's, ignore or break."""
from support import PROGRAMS
from support.probe_sites import (MOVED_ON_X86, check_busy_probes, check_cheap_against_exact, check_every_instruction,
                                 check_every_line, check_moved, check_string_functions, check_two_runs_apart)
from support.tracing import counts


def test_every_instruction_of_vector_code(sonde, each_x86_guest):
    guest = each_x86_guest
    program = guest.build("probe_vectors.c", "-O3", "-march=haswell")
    assert {"vpor", "vpxor", "vmovdqa"} <= check_every_instruction(sonde, guest.sonde, guest.run, program, "test")
    guest.put(PROGRAMS / "probe_vectors.c")
    check_every_line(guest.sonde, guest.run, program)


def test_every_instruction_of_vector_code_on_arm64(sonde, arm64_guest):
    guest = arm64_guest
    program = guest.build("probe_vectors.c", "-O3", "-mcmodel=tiny", "-mbranch-protection=standard")
    assert "ldr" in check_every_instruction(sonde, guest.sonde, guest.run, program, "test", "aarch64-linux-gnu-objdump")
    guest.put(PROGRAMS / "probe_vectors.c")
    check_every_line(guest.sonde, guest.run, program)


def test_an_entry_moves_off_an_unsafe_instruction(each_x86_guest):
    guest = each_x86_guest
    check_moved(guest.sonde, guest.run, guest.build("probe_awkward.c"), MOVED_ON_X86, "%di")


def test_an_entry_moves_off_an_unsafe_instruction_on_arm64(arm64_guest):
    guest = arm64_guest
    program = guest.build("probe_awkward.c")
    check_moved(guest.sonde, guest.run, program, ["vector_literal", "ignored_literal", "ignored_hint"], "%x0")
    for point, reason in [("only_unsafe+0", "'ldxr'"), ("only_unsafe+4", "retry for ever"),
                          ("asks_kernel+4", "'svc'"), ("vector_literal+20", "a constant")]:
        assert reason in guest.sonde.fails("stat", "--probe", point, program)


def test_every_string_function(each_guest):
    check_string_functions(each_guest.sonde, each_guest.run, each_guest.build("probe_strings.c", "-fno-builtin"))


def test_cheap_sites_record_what_exact_ones_do_on_arm64(sonde, arm64_guest):
    guest = arm64_guest
    command = [guest.build("probe_strings.c", "-fno-builtin", "-static")]
    assert check_cheap_against_exact(sonde, guest.sonde, guest.run, command, "test", ["%x0", "%x1", "%x2"], 600) > 15


def test_latency_by_the_kernels_return_probe(each_x86_guest):
    guest = each_x86_guest
    found = counts(guest.sonde, "n", "--latency", "pushes n", guest.build("probe_entries.c", "-fcf-protection"))
    assert found == {n: (n > 7) + (n > 3 and n % 2) for n in range(5, 50) if n != 6}


def test_busy_probes_are_copied_by_ebpf(each_guest):
    assert check_busy_probes(each_guest.sonde, each_guest.build("probe_busy.c"), 4000).count("eBPF now copies") == 3


def test_returns_in_a_process_that_another_run_traces_are_not_copied(guest_6_12):
    check_two_runs_apart(guest_6_12.run, guest_6_12.sonde.path, guest_6_12.build("probe_busy.c"))
