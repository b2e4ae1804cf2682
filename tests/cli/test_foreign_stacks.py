"""Stacks through assembly, coroutines, probes, other C libraries and 32-bit code."""
import os
import platform

import pytest

from support.stacks import FOREIGN_STACKS, MAIN, NO_FRAME_POINTERS, assert_foreign_stacks, ending_in, share, stacks

pytestmark = pytest.mark.needs("events")

WAYS = ["dump", pytest.param("ebpf", marks=pytest.mark.needs("root"))]
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


@pytest.fixture
def record(sonde):
    def recorded(way, *command, event="cpu-clock:u"):
        sonde("record", "-g", "-e", event, "-F", 2000, "--", *command, env={"SONDE_STACKS": way})
        return stacks(sonde)
    return recorded


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("shape", FOREIGN_STACKS)
def test_foreign_frames(record, build, shape, way):
    found = record(way, build("foreign_frames.c"), shape)
    if (shape, way) == ("switched", "dump"):
        assert share(ending_in(found, "spin"), r"\[cut: caller on another stack\];.*main;switch_stack;spin") == 1
    else:
        assert_foreign_stacks(found, shape)


@pytest.mark.needs("root")
def test_a_third_stack_is_copied_on_demand(record, build):
    spinning = ending_in(record("ebpf", build("foreign_frames.c"), "nested"), "spin")
    whole = rf"{MAIN};switch_stack;nested;switch_stack;spin"
    assert share(spinning, whole) > 0
    assert share(spinning, rf"{whole}|\[cut: .*") == 1


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("shape, callers", [("main", "_start;[^;]+;main;work;"), ("thread", "__clone;start;work;")])
def test_musl_has_no_tables(record, build, shape, callers, way):
    program = build("foreign_libc.c", "-static", cc="musl-gcc")
    assert share(ending_in(record(way, program, shape), "compare"), f"{callers}.*qsort.*;compare") == 1


@x86_only
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("flag", ["-fno-omit-frame-pointer", "-fomit-frame-pointer"])
def test_32_bit_program(record, build, flag, way):
    found = record(way, build("foreign_libc.c", "-m32", flag), "main")
    assert share(ending_in(found, "compare"), r"_start;.*;main;work;.*qsort.*;compare") == 1


def test_a_cut_stack_keeps_the_kernels_chain(sonde, build):
    """Eight bytes of stack take the unwinder nowhere, and the leaf has no frame record."""
    program = build("stack_shapes.c", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")
    sonde("record", "--call-graph", "dwarf,8", "-e", "cpu-clock:u", "--", program, "vdso", 100)
    assert share(stacks(sonde), ".*;main;vdso;.*") > 0.8


@pytest.mark.needs("root", "kernel")
@pytest.mark.parametrize("way, place", [("dump", "frameless"), ("ebpf", "frameless"), ("ebpf", "frameless%return")])
def test_samples_inside_a_probe_keep_their_callers(sonde, record, build, way, place):
    program, event = build("stack_shapes.c", *NO_FRAME_POINTERS), f"stepped_{os.getpid()}:hit"
    sonde("probe", "-x", program, "--add", f"{event}={place}")
    try:
        found = record(way, sonde.path, "stat", "-e", f"{event}*", program, "calls", 50000, event="cpu-clock")
    finally:
        sonde("probe", "--del", f"{event}*")
    probed = {stack: weight for stack, weight in found.items() if "probe_" in stack or "exc_debug" in stack}
    hits = {stack: weight for stack, weight in probed.items() if "exc_" in stack or "sys_uretprobe" in stack}
    assert share(hits, rf"{MAIN};calls;.*") > 0.95
