"""-g with the eBPF stack copier. tests/guest/test_stacks.py has it on other kernels."""
import ctypes
import os
import platform
import re
import signal
from pathlib import Path

import pytest

from support import wait_for
from support.stacks import MAIN, NO_FRAME_POINTERS, assert_true_stacks, ending_in, share, stacks

pytestmark = pytest.mark.needs("root")

CLOCK = ("-e", "cpu-clock", "-F", "1000")


@pytest.fixture(scope="session")
def shapes(build):
    return build("stack_shapes.c", *NO_FRAME_POINTERS)


@pytest.fixture
def record(sonde, shapes):
    def recorded(*arguments, options=CLOCK):
        sonde("record", "-g", *options, "--", shapes, *arguments)
        return stacks(sonde)
    return recorded


def health(sonde):
    return sonde("report", "--stdio", "--health").stdout


@pytest.mark.parametrize("shape", [pytest.param("sparse", marks=pytest.mark.threads), "deep", "deeper", "signalled",
                                   "alternate", "threads", "coroutine", "jit"])
def test_every_stack_is_whole(record, shape):
    assert_true_stacks(record(shape, 100), shape, least=1)


def test_stack_in_a_heap_is_copied_further_on_demand(record):
    spinning = ending_in(record("heap_coroutine", 1000, options=("-e", "cpu-clock", "-F", "200")), "spin")
    assert share(spinning, r"(\[cut: stack deeper than its dump\]|.*;heap_body);frame_70k;spin") == 1
    assert share(spinning, r".*;heap_body;frame_70k;spin") > 0.2


def test_callers_of_a_300_kb_frame_get_their_shares(record):
    spinning = ending_in(record("turns_300k", 500), "spin")
    one, three = (share(spinning, rf"{MAIN};turns_300k;{caller};frame_300k;spin")
                  for caller in ("one_part", "three_parts"))
    assert one + three == pytest.approx(1) and 0.15 < one < 0.35


def test_deeper_than_the_limit_is_cut(record):
    assert share(ending_in(record("bottomless", 100), "spin"),
                 r"\[cut: stack deeper than its dump\];frame_3m;burn;spin") == 1
    spinning = ending_in(record("deep", 100, options=("-e", "cpu-clock/stack-size=1600/")), "spin")
    assert share(spinning, r"\[cut: stack deeper than its dump\];(nest;){40,100}burn;spin") == 1


@pytest.mark.parametrize("shape", ["deep", "alternate", "coroutine"])
def test_by_way_of_the_buffers_of_older_kernels(sonde, run, shapes, shape):
    run("setarch", "--uname-2.6", sonde.path, "record", "-g", *CLOCK, "--", shapes, shape, 100)
    assert_true_stacks(stacks(sonde), shape)
    assert "eBPF, up to" in sonde("report", "--stdio", "--health").stdout


def test_samples_in_the_kernel(record):
    assert share(record("kernel", 100), rf"{MAIN};kernel;read_zeros;[^;]*read;.*vfs_read.*") > 0.8


@pytest.mark.unsanitized
def test_every_page_fault_has_its_stack(record):
    faults = ending_in(record("faults", 100000, options=("-e", "page-faults", "-c", "1")), "faults")
    assert sum(faults.values()) in range(100000, 100010)
    assert share(faults, rf"{MAIN};faults") > 0.9


@pytest.mark.unsanitized
@pytest.mark.needs("uprobes")
def test_every_probe_hit_has_its_stack(sonde, record, shapes):
    name = f"copier_{os.getpid()}:hit"
    sonde("probe", "-x", shapes, "--add", f"{name}=frameless")
    try:
        found = record("calls", 100000, options=("-e", name))
    finally:
        sonde("probe", "--del", name)
    assert sum(found.values()) == 100000
    assert share(found, rf"{MAIN};calls;frameless") > 0.9


@pytest.mark.needs("tracefs")
def test_filtered_hits_do_not_lend_their_stacks(record):
    """Both callers reach the system call with the same registers. The filter drops all hits of one."""
    found = record("writers", 500, options=("-e", "syscalls:sys_enter_write", "--filter", "count == 3"))
    assert sum(found.values()) == 500
    assert share(found, rf"{MAIN};writers;three_parts;write_some;.*write.*") == 1


def test_other_commands_get_deep_stacks(sonde, run, shapes):
    """Only the copier sees past a frame of 300 KB."""
    assert "three_parts" in sonde("trace", "--by", "stack", "-e", "cpu-clock", "--", shapes, "turns_300k", 50).stdout
    sonde("record", "--wall", "--", shapes, "turns_300k", 50)
    assert share(ending_in(stacks(sonde), "spin"), rf"{MAIN};turns_300k;.*") == 1
    target = run.start(shapes, "turns_300k", 100000)
    assert "three_parts" in sonde("top", "--stdio", "-g", "-F", 200, "--duration", "1s", "-p", target.pid).stdout


def test_it_is_said_which_way_was_used(sonde, record, unprivileged, shapes):
    record("jit", 20)
    assert re.search(r"copied by +eBPF, up to 1048576 bytes", health(sonde))
    assert "with eBPF" in sonde("doctor").stdout
    os.unlink("perf.data")
    unprivileged("record", "-g", *CLOCK, "--", shapes, "jit", 20)
    assert re.search(r"copied by +the kernel's dump, up to \d+ bytes: loading eBPF needs root", health(unprivileged))
    assert "loading eBPF needs root" in unprivileged("doctor").stdout


def test_perf_reads_the_file(record, perf):
    record("deep", 100)
    assert perf("script", "--max-stack", 2000, "--no-inline", "-F", "ip,sym").stdout.count(" nest\n") >= 900


def bpf_object_exists(kind, number):
    """Asks for the first id after the one before it."""
    attr = (ctypes.c_uint32 * 3)(number - 1)
    call = {"x86_64": 321, "aarch64": 280}[platform.machine()]
    return ctypes.CDLL(None).syscall(call, {"prog": 11, "map": 12}[kind], attr, 12) == 0 and attr[1] == number


def test_nothing_outlives_a_killed_recorder(sonde, run, shapes):
    target = run.start("sleep", "600")
    recorder = sonde.start("record", "-g", *CLOCK, "-p", target.pid)
    wait_for(Path("perf.data").exists)
    # Other descriptors come and go meanwhile, which cat passes over.
    held = run("cat", *Path(f"/proc/{recorder.pid}/fdinfo").iterdir(), status=None).stdout
    objects = re.findall(r"^(prog|map)_id:\s+(\d+)", held, re.M)
    assert {kind for kind, _ in objects} == {"prog", "map"}
    assert all(bpf_object_exists(kind, int(number)) for kind, number in objects)
    recorder.send_signal(signal.SIGKILL)
    wait_for(lambda: not any(bpf_object_exists(kind, int(number)) for kind, number in objects))
