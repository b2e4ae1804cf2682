"""Stacks are true, whole where they can be, and marked where they are not."""
import re
import shutil

import pytest

from support import TOP
from support.disassembly import functions, objdump
from support.perfdata import IP, REGS_USER, STACK_USER, TID, Event, Recording
from support.stacks import MAIN, NO_FRAME_POINTERS, assert_same_chains, assert_true_stacks, ending_in, share, stacks

pytestmark = pytest.mark.needs("events")

KERNEL_DUMP = {"SONDE_STACKS": "dump"}
CLOCK = ("-e", "cpu-clock:u", "-F", "2000")


@pytest.fixture(scope="session")
def shapes(build):
    return build("stack_shapes.c", *NO_FRAME_POINTERS)


@pytest.fixture
def record(sonde):
    """Records with the kernel's stack dump, which needs no privilege, and returns the stacks."""
    def recorded(*command, options=CLOCK):
        sonde("record", "-g", *options, "--", *command, env=KERNEL_DUMP)
        return stacks(sonde)
    return recorded


BUILDS = {
    "bfd": ("gcc", "-fuse-ld=bfd"),
    "gold-no-pie": ("gcc", "-fuse-ld=gold", "-no-pie"),
    "lld-clang": ("clang", "-fuse-ld=lld"),
    "mold": ("gcc", "-fuse-ld=mold"),
    "static": ("gcc", "-static"),
    "frame-pointers-ibt": ("gcc", "-fno-omit-frame-pointer", "-fcf-protection", "-Wl,-z,ibtplt"),
    "debug-frame": ("gcc", "-fno-asynchronous-unwind-tables"),
    "no-tables": ("clang", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0"),
}


@pytest.mark.parametrize("name",
                         ["bfd", *(pytest.param(name, marks=pytest.mark.unsanitized) for name in list(BUILDS)[1:])])
def test_every_instruction_unwinds_to_its_true_stack(sonde, run, build, name):
    """Prologues, epilogues, PLT stubs, lazy binding, the vDSO, a signal, and for one build the loader."""
    cc, *flags = BUILDS[name]
    program = build("every_frame.c", *flags, cc=cc)
    run(build("single_step.c"), "dumps.data", "truth.data", program, *["with-loader"] * (name == "mold"))
    assert_same_chains(sonde, "dumps.data", "truth.data")


@pytest.mark.unsanitized
@pytest.mark.parametrize("shape, milliseconds, least",
                         [("sparse", 2500, 0.99), ("threads", 500, 0.8), ("coroutine", 500, 0.8)])
def test_untouched_pages_do_not_cut_stacks(record, shapes, shape, milliseconds, least):
    """The first few samples of each thread are cut, until the recorder has seen one of them."""
    assert_true_stacks(record(shapes, shape, milliseconds, options=("-e", "cpu-clock:u", "-F", "1000")), shape, least)


@pytest.mark.parametrize("shape", [pytest.param("deep", marks=pytest.mark.quick), "signalled", "jit"])
def test_stack_has_every_frame(record, shapes, shape):
    assert_true_stacks(record(shapes, shape, 100), shape)


@pytest.mark.unsanitized
def test_whole_stacks_need_no_privilege(unprivileged, shapes):
    unprivileged("record", "-g", *CLOCK, "--", shapes, "deep", 100)
    assert_true_stacks(stacks(unprivileged), "deep")


@pytest.mark.threads
@pytest.mark.parametrize("shape", ["deep", "signalled", "jit"])
def test_perfs_dumps_unwind_alike(sonde, perf, recording, shapes, shape):
    data = recording("--call-graph", "dwarf,32768", "-e", "cpu-clock:u", "-F", "500", "--", shapes, shape, 100,
                     tool=perf)
    assert_true_stacks(stacks(sonde, data), shape)


@pytest.mark.needs("kernel")
def test_sample_in_the_kernel_has_both_halves(record, shapes):
    found = record(shapes, "kernel", 100, options=("-e", "cpu-clock"))
    assert share(found, rf"{MAIN};kernel;read_zeros;[^;]*read;.*vfs_read.*") > 0.8


def test_stubs_and_the_vdso_have_names_and_callers(record, shapes):
    stubs = ending_in(record(shapes, "stubs", 20, options=("-e", "page-faults:u", "-c", "7")), "strlen@plt")
    assert share(stubs, rf"{MAIN};stubs;through_stub;strlen@plt") == 1
    assert share(record(shapes, "vdso", 100), rf"{MAIN};vdso;read_clock;[^;]*clock_gettime[^;]*;(?!0x|\[)\S+") > 0.3


def test_a_caller_is_never_given_anothers_time(record, shapes):
    """The dump ends within the 70 KB frame, and all that it holds is the same for both callers."""
    spinning = ending_in(record(shapes, "turns_70k", 100), "spin")
    assert share(spinning, r"\[cut: stack deeper than its dump\];frame_70k;spin") == 1


def test_frame_pointers_lead_on_from_the_end_of_the_dump(record, build):
    program = build("stack_shapes.c", "-fno-omit-frame-pointer")
    spinning = ending_in(record(program, "turns_70k", 400), "spin")
    one, three = (share(spinning, rf".*;main;turns_70k;{caller};frame_70k;spin")
                  for caller in ("one_part", "three_parts"))
    assert one + three == pytest.approx(1) and 0.15 < one < 0.35


@pytest.mark.parametrize("shape, reason",
                         [("smashed", "unmapped address"), ("bottomless", "stack deeper than its dump"),
                          ("alternate", "caller on another stack")])
def test_cut_stack_sits_under_its_reason(sonde, record, shapes, shape, reason):
    assert share(ending_in(record(shapes, shape, 100), "spin"), rf"\[cut: {reason}\];.*burn;spin") == 1
    report = sonde("report", "--stdio", "-g", "none", "--sort", "sym")
    assert float(re.search(rf"([\d.]+)%.*\[cut: {reason}\]", report.stdout)[1]) > 80


def test_missing_binary_is_the_reason(sonde, perf, shapes, tmp_path):
    program = shutil.copy(shapes, tmp_path / "gone")
    perf("record", "-o", "perf.data", "-N", "--call-graph", "dwarf", "-e", "cpu-clock:u", "-F", "500", "--", program,
         "jit", 100)
    program.unlink()
    assert share(stacks(sonde), r"\[cut: binary not found\];.*") > 0.8


def test_recursion_counts_once_in_children(sonde, record, shapes):
    record(shapes, "deep", 100)
    report = sonde("report", "--stdio", "--children", "-g", "none", "--sort", "sym").stdout
    assert 80 < float(re.search(r"([\d.]+)% +[\d.]+% +\[\.\] nest", report)[1]) <= 100


@pytest.mark.parametrize("flags", [("-fuse-ld=gold", "-no-pie"), ("-fuse-ld=lld",), ("-fuse-ld=lld", "-no-pie"),
                                   ("-fuse-ld=mold", "-static"), ("-fuse-ld=bfd", "-static-pie")], ids=" ".join)
@pytest.mark.unsanitized
def test_linkers_give_the_same_stacks(record, build, flags):
    assert_true_stacks(record(build("stack_shapes.c", *NO_FRAME_POINTERS, *flags), "signalled", 50), "signalled")


@pytest.mark.unsanitized
@pytest.mark.parametrize("way", ["dump", "ebpf"])
def test_stripped_go_unwinds_by_its_frame_pointers(sonde, run, products, way):
    program = products.get("goroutines", "stripped", lambda path: run(
        "go", "build", "-ldflags=-s -w", "-o", path, TOP / "tests/programs/goroutines.go", env={"CGO_ENABLED": "0"}))
    sonde("record", "-g", *CLOCK, "--", program, env={"SONDE_STACKS": way})
    found = stacks(sonde)
    assert share(ending_in(found, r"main\.spin"),
                 r"runtime\.goexit;(main\.main\.\w+;)?main\.worker;main\.middle;main\.spin") == 1
    assert share(found, r"\[cut.*") < 0.05


def variants(build, *flags):
    return [build("remapping.c", f"-DWORK={name}", f"-DFRAME={size}", "-fomit-frame-pointer", *flags, name=name)
            for name, size in (("first", 200), ("second", 900))]


def assert_both_have_their_own_stacks(found):
    for name in ("first", "second"):
        assert share(ending_in(found, name), rf"{MAIN};(load[^;]*;)?entry;{name}") == 1
    assert 0.25 < share(ending_in(found, "first|second"), ".*first") < 0.75


def test_another_library_at_the_same_address(sonde, build):
    libraries = variants(build, "-shared", "-fPIC")
    addresses = sonde("record", "-g", *CLOCK, "--", build("remapping.c"), "load", *libraries).stdout.split()
    assert addresses[0] == addresses[1]
    assert_both_have_their_own_stacks(stacks(sonde))


def test_exec(record, build):
    first, second = variants(build, "-no-pie")
    assert_both_have_their_own_stacks(record(first, "exec", second))


@pytest.mark.needs("root")
def test_time_inside_exec_is_not_called_cut(sonde):
    sonde("record", "-g", "-e", "cpu-clock", "--", "sh", "-c", "for i in $(seq 300); do /bin/true; done")
    loading = [line for line in sonde("export", "--format", "folded").stdout.splitlines() if "load_elf_binary" in line]
    assert loading and sum("[cut: unmapped address]" in line for line in loading) <= len(loading) // 10


@pytest.mark.needs("root")
def test_reused_pid(record, build):
    assert_both_have_their_own_stacks(record(build("remapping.c"), "reuse", *variants(build, "-no-pie")))


def test_signed_return_addresses_of_an_arm64_recording(sonde, run, tmp_path):
    """work() is sampled as it starts, below main(), which has signed the address that it saved."""
    run("aarch64-linux-gnu-gcc", "-O0", "-static", "-mbranch-protection=pac-ret", TOP / "tests/programs/line_costs.c",
        "-o", "signed")
    code = objdump("signed", tool="aarch64-linux-gnu-objdump")
    in_main, in_start = (next(address + 4 for address, (_, text) in code.items() if re.match(f"bl.*<{callee}>", text))
                         for callee in ("work", "__libc_start_main"))
    recording = Recording(Event(sample_type=IP | TID | REGS_USER | STACK_USER, regs_user=2**33 - 1), arch="aarch64")
    recording.mmap(1, 0x400000, 0x100000, tmp_path / "signed")
    sp, pc = 0xffffe0000000, functions("signed")["work"]
    stack = recording.words([0, in_start | 0x2f << 48, *[0] * 30])
    recording.sample(1, pc, regs=[*[0] * 29, sp, in_main, sp, pc], stack=stack)
    assert list(stacks(sonde, recording.write("perf.data"))) == ["_start;main;work"]
