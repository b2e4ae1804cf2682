"""Stacks through assembly, coroutines, probes, other C libraries and 32-bit code."""
import os
import platform
from pathlib import Path

import pytest

from support import perfdata as pd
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


@x86_only
@pytest.mark.parametrize("nop, skipped", [("0f1f440000", 0), ("662e0f1f840000000000", 128)])
def test_the_trampoline_of_an_optimised_probe(sonde, run, nop, skipped):
    code = ",".join(str(byte) for byte in bytes.fromhex(nop))
    Path("a.s").write_text(f".globl _start\n.type _start,@function\n_start: .cfi_startproc; .cfi_undefined rip\n"
                           f"call probed; back: ud2; .cfi_endproc; .size _start,.-_start\n.type probed,@function\n"
                           f"probed: .cfi_startproc; .byte {code}; after: ret; .cfi_endproc; .size probed,.-probed\n")
    run("gcc", "-nostdlib", "-static", "-no-pie", "a.s", "-o", "app")
    at = {name: int(address, 16) for address, _, name in map(str.split, run("nm", "app").stdout.splitlines())}
    event = pd.Event("cpu-clock", sample_type=pd.IP | pd.TID | pd.TIME | pd.REGS_USER | pd.STACK_USER,
                     regs_user=0x1c0, stack_user=256)
    recording, page = pd.Recording(event), 0x800000
    recording.mmap(7, 0x401000, 4096, str(Path("app").resolve()), offset=4096)
    recording.mmap(7, page, 4096, "[uprobes-trampoline]")
    for pushed in range(4):
        words = [at["back"]] * pushed + [at["after"]] + [0] * (skipped // 8) + [at["back"]]
        recording.sample(7, page + pushed, time=5, regs=[0, 0x7000_0000, page + pushed], stack=recording.words(words))
    recording.write("perf.data")
    assert share(stacks(sonde), "_start;probed;[^;]*") == 1


@pytest.mark.needs("root", "kernel")
@x86_only
def test_a_probe_on_the_last_byte_of_a_function(sonde, record, run):
    Path("a.c").write_text("""__attribute__((noipa)) void brief(void) { }
int main(void) { for (int i = 0; i < 20000; i++) brief(); }""")
    run("gcc", "-O2", "-g", "-fcf-protection=none", "a.c", "-o", "probed")
    event = f"last_{os.getpid()}:hit"
    sonde("probe", "-x", "./probed", "--add", f"{event}=brief")
    try:
        found = record("dump", sonde.path, "stat", "-e", f"{event}*", "./probed", event="cpu-clock")
    finally:
        sonde("probe", "--del", f"{event}*")
    hits = {stack: weight for stack, weight in found.items() if "handle_swbp" in stack or "exc_int3" in stack}
    assert share(hits, rf"{MAIN};brief;.*") > 0.95
