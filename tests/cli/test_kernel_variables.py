"""The names of the kernel's variables in `mem report` and `c2c report`."""
import re
from pathlib import Path

import pytest

from support.memory import LOCAL_HITM, accesses, c2c_tables

LINKED = 0xffffffff81000000
SLIDES = [0, 0x1c400000]


def record(addresses, slide, build_id=b"\x11" * 20, size=0x1000):
    """One HITM at each address, in a kernel that KASLR moved by `slide`."""
    rec = accesses()
    rec.mmap(-1, LINKED + slide, size, "[kernel.kallsyms]_text", offset=LINKED + slide, build_id=build_id)
    for address in addresses:
        rec.sample(1, LINKED + slide, time=10, addr=address + slide, data_src=LOCAL_HITM)
    rec.write("perf.data")


def names(tool, *options):
    text = tool("report", "-f", "--stdio", "--mem-mode", "-q", "-s", "symbol_daddr", "-i", "perf.data", *options).stdout
    return sorted(re.findall(r"\[k\] (\S+)", text))


def members(sonde, *options):
    _, offsets = c2c_tables(sonde("c2c", "report", "-i", "perf.data", *options).stdout)
    return sorted(row[12] for line in offsets.values() for row in line)


@pytest.fixture
def kallsyms():
    listing = [(0, "T _text"), (0x1000, "T _etext"), (0x2000, "D __start_rodata"), (0x2000, "d table"),
               (0x3000, "D __start_ro_after_init"), (0x3040, "d settled"), (0x3080, "D __end_rodata"),
               (0x4000, "D big_lock"), (0x4000, "D _sdata"), (0x4040, "d limit"), (0x4080, "D _edata"),
               (0x5000, "B __bss_start"), (0x5040, "b ticks"), (0x5080, "B last"), (0x9000, "d other\t[module]")]
    Path("kallsyms").write_text("".join(f"{LINKED + offset:x} {rest}\n" for offset, rest in listing))
    return "--kallsyms", "kallsyms"


@pytest.fixture
def vmlinux(build, run):
    path = build("tiny_kernel.c", "-nostdlib", "-static", "-fno-pie", "-no-pie", "-Wl,-e,_text",
                 f"-Wl,-Ttext={LINKED:#x}", "-Wl,--build-id=0x" + "11" * 20)
    return path, {name: int(address, 16) for address, _, name in map(str.split, run("nm", path).stdout.splitlines())}


@pytest.mark.parametrize("slide", SLIDES)
def test_kallsyms_names_variables_as_in_perf(sonde, perf_new, kallsyms, slide):
    record([LINKED + offset for offset in (0x3048, 0x4048, 0x5040, 0x5078)], slide, size=0x6000)
    assert names(sonde, *kallsyms) == ["limit+0x8", "settled+0x8", "ticks+0x0", "ticks+0x38"]
    assert names(sonde, *kallsyms) == names(perf_new, *kallsyms)
    assert members(sonde, *kallsyms) == ["limit+0x8", "settled+0x8", "ticks", "ticks+0x38"]


@pytest.mark.quick
@pytest.mark.parametrize("slide", SLIDES)
def test_kallsyms_lends_no_name_to_a_neighbour(sonde, kallsyms, slide):
    unnamed = [LINKED + offset for offset in (-0x1000, 0x1008, 0x2100, 0x3000, 0x4080, 0x5008, 0x5100, 0x9000)]
    record([*unnamed, LINKED + 0x2000, LINKED + 0x4008], slide)
    assert names(sonde, *kallsyms) == [*(hex(address + slide) for address in unnamed), "big_lock+0x8", "table+0x0"]
    text = sonde("mem", "report", "--stdio", "-s", "symbol_daddr,dso_daddr", "-i", "perf.data", *kallsyms).stdout
    assert re.search(r"big_lock\+0x8 +\[kernel.kallsyms\]", text)


@pytest.mark.parametrize("slide", SLIDES)
def test_a_vmlinux_names_variables_as_in_perf(sonde, perf_new, vmlinux, slide):
    path, at = vmlinux
    record([at["big_lock"] + 16, at["limit"], at["ticks"] + 8], slide, size=0x10000)
    assert names(sonde, "--vmlinux", path) == ["big_lock+0x10", "limit+0x0", "ticks+0x8"]
    assert names(sonde, "--vmlinux", path) == names(perf_new, "--vmlinux", path)
    assert members(sonde, "--vmlinux", path) == ["big_lock.waiters[1]", "limit", "ticks[1]"]


def test_a_vmlinux_names_only_its_own_variables_and_build(sonde, vmlinux):
    path, at = vmlinux
    record([at["limit"], at["limit"] + 4], 0)
    assert names(sonde, "--vmlinux", path) == [hex(at["limit"] + 4), "limit+0x0"]
    assert names(sonde) == [hex(at["limit"]), hex(at["limit"] + 4)]
    record([at["limit"]], 0, build_id=b"\x22" * 20)
    assert names(sonde, "--vmlinux", path) == [hex(at["limit"])]


@pytest.mark.parametrize("has_file", [False, True])
def test_a_module_whose_data_lies_apart(sonde, run, has_file):
    text, data = 0xffffffffc0100000, 0xffffffffc0400000
    Path("a.c").write_text("struct { long hits, misses; } stats = {1}; long last = 1; void work(void) { }")
    if has_file:
        run("gcc", "-g", "-c", "a.c", "-o", "a.o")
        run("ld", "-r", "--build-id=0x" + "33" * 20, "a.o", "-o", "toy.ko")
    Path("kallsyms").write_text(f"{LINKED:x} T _text\n{text:x} t work\t[toy]\n{data:x} d stats\t[toy]\n"
                                f"{data + 32:x} d last\t[toy]\n{data + 4096:x} d foreign\t[gone]\n")
    for slide, expected in (0, ["last+0x0", "stats+0x8"]), (0x1c400000, []):
        rec = accesses()
        rec.mmap(-1, LINKED + slide, 4096, "[kernel.kallsyms]_text", offset=LINKED + slide, build_id=b"\x11" * 20)
        rec.mmap(-1, text, 4096, str(Path("toy.ko").resolve()), build_id=b"\x33" * 20)
        for offset in 8, 32, 48, 4096:
            rec.sample(1, text, time=10, addr=data + offset, data_src=LOCAL_HITM)
        rec.write("perf.data")
        assert [name for name in names(sonde, "--kallsyms", "kallsyms") if "+" in name] == expected
        assert ("stats.misses" in members(sonde, "--kallsyms", "kallsyms")) == (has_file and not slide)
