"""Lines and inline chains, against llvm-symbolizer, wherever the debug information is kept."""
import itertools
import os
import random
import shutil
from pathlib import Path

import pytest

from support import OUTER_ENVIRONMENT, PROGRAMS
from support.symbolize import code_addresses, functions, llvm_frames, sections


def same(ours, theirs):
    """LLVM 14 repeats a unit's directory if that is relative."""
    return len(ours) == len(theirs) and all(
        a[::2] == b[::2] and (a[1] == b[1] or (a[1][0] != "/" and Path(a[1]).name == Path(b[1]).name))
        for a, b in zip(ours, theirs))


def agree(run, symbolize, path, most=4000, reference=None):
    """Asserts that every address with a line has llvm-symbolizer's frames, and that many have one."""
    addresses = code_addresses(run, path, most)
    pairs = zip(addresses, symbolize(path, addresses), llvm_frames(run, reference or path, addresses), strict=True)
    known = [(hex(address), ours.frames, theirs) for address, ours, theirs in pairs if theirs]
    assert [row for row in known if not same(row[1], row[2])][:3] == []
    assert len(known) > len(addresses) / 4
    assert any(len(theirs) > 2 for _, _, theirs in known)


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-gdwarf-5 -gdwarf64", "-gz=zlib",
                                   "-ffunction-sections -Wl,--gc-sections -fuse-ld=gold", "-fuse-ld=lld"])
def test_c(run, symbolize, build, cc, flags):
    agree(run, symbolize, build("layers.c", *flags.split(), cc=cc))


@pytest.mark.parametrize("cc, version", [("g++", 5), ("clang++", 4)])
def test_templates(run, symbolize, build, cc, version):
    agree(run, symbolize, build("templates.cc", f"-gdwarf-{version}", cc=cc), 20000)


@pytest.mark.unsanitized
def test_rust(run, symbolize, build):
    agree(run, symbolize, build("ledger.rs"), 20000)


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["python3-dbg", "libc.so.6"])
def test_system_binary(run, symbolize, name):
    path = shutil.which(name) or run("gcc", f"-print-file-name={name}").stdout.strip()
    agree(run, symbolize, Path(path).resolve(), 20000)


def test_link_time_optimisation(run, symbolize, build):
    """Its entries refer to other units."""
    program = build("layers.c", "-flto")
    chains = {tuple(name for name, _, _ in answer.frames)
              for answer in symbolize(program, code_addresses(run, program, 4000))}
    assert ("inner_inline", "outer_inline", "") in chains


def compile_split(run, cc, version):
    run(cc, "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-c", PROGRAMS / "layers.c")
    run(cc, "layers.o", "-o", "split")
    run(cc, "-O2", f"-gdwarf-{version}", PROGRAMS / "layers.c", "-o", "whole")


# Debian 12 has no packer that reads gcc's DWARF 5.
@pytest.mark.parametrize("cc, version, place", [
    case for case in itertools.product(["gcc", "clang"], [4, 5], ["built", "moved", "package"])
    if case != ("gcc", 5, "package")])
def test_split_dwarf(run, symbolize, tmp_path, cc, version, place):
    compile_split(run, cc, version)
    program = tmp_path / "split"
    if place == "moved":
        (tmp_path / "moved").mkdir()
        shutil.move("layers.dwo", "moved")
        program = shutil.move(program, tmp_path / "moved")
    elif place == "package":
        run("llvm-dwp", "layers.dwo", "-o", "split.dwp")
        Path("layers.dwo").unlink()
    agree(run, symbolize, program, reference="whole")


def test_dwo_of_another_build_is_not_used(run, symbolize):
    compile_split(run, "gcc", 5)
    run("gcc", "-O2", "-g", "-gsplit-dwarf", "-Dinner_inline=impostor", "-c", PROGRAMS / "layers.c")
    answers = symbolize("split", code_addresses(run, "split", 4000))
    assert {len(answer.frames) for answer in answers} == {0, 1}


@pytest.mark.parametrize("link", ["relative", "absolute", "standard"])
def test_dwz(run, symbolize, build, tmp_path, link):
    original = build("templates.cc", "-gdwarf-5", cc="g++")
    for name in "ab":
        shutil.copy(original, name)
    options = {"relative": ["-r"], "absolute": ["-M", tmp_path / "common"], "standard": ["-r", "-5"]}[link]
    run("dwz", "-m", "common", *options, "a", "b")
    agree(run, symbolize, tmp_path / "a", reference=original)


@pytest.mark.parametrize("method", ["zlib-gnu", "zstd"])
def test_compressed_sections(run, symbolize, build, method):
    run("objcopy", f"--compress-debug-sections={method}", build("layers.c"), "packed")
    agree(run, symbolize, "packed", reference=build("layers.c"))


@pytest.mark.parametrize("claimed", [1 << 30, 1 << 62])
def test_section_that_claims_a_huge_size_is_passed_over(run, symbolize, build, claimed):
    program = build("layers.c", "-gz=zlib")
    image, at = bytearray(program.read_bytes()), sections(run, program)[".debug_info"][1] + 8
    image[at:at + 8] = claimed.to_bytes(8, "little")
    Path("huge").write_bytes(image)
    answer, = symbolize("huge", [functions(run, program)["hot_static"][0]])
    assert (answer.name, answer.frames) == ("hot_static", [])


def test_relocatable_file(run, symbolize, tmp_path):
    """As a kernel module is."""
    run("gcc", "-O2", "-g", "-fno-reorder-functions", "-c", PROGRAMS / "layers.c", "-o", "layers.ko")
    start, size = functions(run, "layers.ko")["hot_static"]
    answers = symbolize(tmp_path / "layers.ko", range(start, start + size))
    assert {answer.name for answer in answers} == {"hot_static"}
    assert [answer.frames for answer in answers] == llvm_frames(run, "layers.ko", range(start, start + size))


def test_go_table_gives_what_its_dwarf_gives(run, symbolize, products):
    def make(path):
        environment = {**OUTER_ENVIRONMENT, "CGO_ENABLED": "0"}
        run("go", "build", "-o", path, PROGRAMS / "ledger.go", env=environment)

    program = products.get("ledger", "go", make)
    run("strip", program, "-o", "stripped")
    addresses = code_addresses(run, program, 5000)
    pairs = [(ours, full) for ours, full in zip(symbolize("stripped", addresses), symbolize(program, addresses))
             if full.name and full.frames and ours.frames]
    assert len(pairs) > 4000
    assert sum(ours.frames[0][1:] == full.frames[0][1:] for ours, full in pairs) > 0.99 * len(pairs)
    assert sum(ours.name == full.name.removesuffix(".abi0") for ours, full in pairs) > 0.97 * len(pairs)


@pytest.mark.needs("events")
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_damage_never_crashes_a_report(sonde, run, build, cc):
    program = Path(shutil.copy(build("layers.c", cc=cc), "program")).resolve()
    sonde("record", "-N", "-e", "cpu-clock:u", "-g", "--keep-stacks", "--", program, 10)
    image = program.read_bytes()
    parts = [(offset, size) for name, (_, offset, size) in sections(run, program).items()
             if size and name not in (".bss", ".note.gnu.build-id")]
    parts += [(0, 800), (len(image) - 2500, 2500)] * 4
    chance = random.Random(1)
    for _ in range(int(os.environ.get("SONDE_DAMAGE_ROUNDS", 15))):
        damaged = bytearray(image)
        for offset, size in chance.sample(parts, 8):
            for at in chance.choices(range(offset, offset + size), k=4):
                damaged[at] = chance.choice([0, 1, 127, 128, 255, chance.randrange(256)])
        program.write_bytes(damaged[:chance.choice([len(image)] * 9 + [chance.randrange(len(image))])])
        assert "program" in sonde("report", "--stdio", "--sort", "dso,sym,srcline").stdout
        sonde("annotate", "--stdio", "--dsos", "program", status=None)


@pytest.mark.needs("events")
@pytest.mark.parametrize("section, at", [(".debug_info", 4), (".debug_info", 200), (".debug_line", 4),
                                         (".debug_abbrev", 0)])
def test_damage_is_told_until_the_file_is_whole(sonde, run, build, section, at):
    program = Path(shutil.copy(build("layers.c"), "program")).resolve()
    sonde("record", "-N", "-e", "cpu-clock:u", "-g", "--", program, 10)
    image = program.read_bytes()
    at += sections(run, program)[section][1]
    commands = [["report", "--stdio"], ["report", "--stdio", "--no-inline", "--sort", "srcline"],
                ["annotate", "--stdio"]]
    for contents, count in (image[:at] + b"\x7f" * 64 + image[at + 64:], 1), (image, 0):
        program.write_bytes(contents)
        for command in commands:
            assert sonde(*command).stderr.count("program lacks lines and inlined calls") == count, command


@pytest.mark.needs("events")
def test_missing_dwo_is_told(sonde, run):
    compile_split(run, "gcc", 5)
    sonde("record", "-N", "-e", "cpu-clock:u", "-g", "--", "./split", 10)
    assert ".dwo" not in sonde("report", "--stdio").stderr
    Path("layers.dwo").unlink()
    assert ".dwo files" in sonde("report", "--stdio").stderr
