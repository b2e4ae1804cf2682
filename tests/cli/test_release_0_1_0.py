"""Recordings, a cache and a bundle that release 0.1.0 wrote. tests/data/0.1.0 has their program and commands."""
import re
import shutil
import struct
import tarfile
from pathlib import Path

import pytest

from support import TOP
from support.recorder import folded, weight

pytestmark = pytest.mark.quick
DATA = TOP / "tests/data/0.1.0"
BUILD_ID = "c090f647112bc1ce29cc4d84c1659cf45c77b5a1"
CACHED = {f"{BUILD_ID} /opt/known/known", "72d30f1983a0a618733e71a00b3e76f9 /tmp/perf-502.map"}

COMMON = {("known", "_start"): 1, ("known", "_start", "run", "thirty"): 30, ("known", "_start", "run", "ten"): 10}
WHOLE = {**COMMON, ("known", "_start", "run", "deep"): 5}
WITH_CUTS = {**COMMON, ("known", "_start", "run", "jit"): 1,
             ("known", "[cut: stack deeper than its dump]", "deep"): 5,
             ("known", "[cut: no unwind information]", "generated"): 1}


@pytest.fixture
def cache(home):
    with tarfile.open(DATA / "cache.tar.gz") as packed:
        packed.extractall(home / ".cache")
    return home / ".cache/sonde"


def health(sonde, path):
    return sonde.json("report", "--json", "--health", "-i", path)


def assert_has_code_and_lines(sonde, path):
    assert set(sonde("buildid-cache", "-l").stdout.splitlines()) >= CACHED
    by_line = sonde("report", "--stdio", "-n", "-s", "srcline", "-g", "none", "--no-children", "-i", path).stdout
    assert re.search(r"% +45 +known.c:36$", by_line, re.M)
    assert re.search(r"^ +10 : +4001b8: +movb ", sonde("annotate", "--stdio", "-n", "-i", path, "ten").stdout, re.M)


def test_a_finished_file_has_its_names_and_cuts_without_any_binary(sonde):
    assert folded(sonde, DATA / "faults.data") == WITH_CUTS
    found = health(sonde, DATA / "faults.data")
    assert (found["stacks"]["whole"], found["stacks"]["cut"]) == (42, 6)
    assert found["stacks"]["copied_by"] == "eBPF, up to 512 bytes"
    assert f"{BUILD_ID} /opt/known/known" in sonde("buildid-list", "-i", DATA / "faults.data").stdout


@pytest.mark.parametrize("command", [["repair"], ["repair", "-z"], ["inject", "-b"]], ids=" ".join)
def test_a_copy_keeps_them(sonde, command):
    sonde(*command, "-i", DATA / "faults.data", "-o", "perf.data")
    assert folded(sonde) == WITH_CUTS
    assert health(sonde, "perf.data")["stacks"]["copied_by"] == "eBPF, up to 512 bytes"


def test_the_file_of_a_killed_recorder_is_described_by_its_preamble(sonde, cache):
    header = sonde("report", "--header-only", "-i", DATA / "killed.data").stdout
    assert "# hostname : example\n" in header and "name = page-faults:u," in header
    assert "sonde record -e page-faults:u -c 1 -g -o killed.data -- ./known kill" in header
    assert folded(sonde, DATA / "killed.data") == WHOLE


def test_a_pipe(sonde, cache):
    assert folded(sonde, DATA / "pipe.data") == WHOLE
    names = sonde("script", "-G", "-F", "ip,sym", "-i", "-", input=(DATA / "pipe.data").read_bytes()).stdout.split()
    assert (names.count("thirty"), names.count("ten")) == (30, 10)


def test_waits(sonde):
    for name in "wall.data", "wall-unprivileged.data":
        assert "[blocked] includes the wait for a CPU" in sonde("report", "--stdio", "-i", DATA / name).stderr
    stacks = folded(sonde, DATA / "wall.data")
    assert weight(stacks, "run", "nap", "do_nanosleep", "[blocked]") == 205_304_650
    assert weight(stacks, "[runnable]") == 535_480 + 101_763_370 + 44_001_110
    assert weight(stacks, "handle_softirqs") == 5_000_000
    assert folded(sonde, DATA / "wall-unprivileged.data") == {
        ("known", "[blocked: stack needs privilege]"): 200_295_860,
        ("known", "[in the kernel: stack needs privilege]"): 31_986_910,
        ("known", "[runnable]"): 242_040}


def test_losses_in_a_compressed_file(sonde):
    assert folded(sonde, DATA / "lost.data") == {
        ("known", "_start"): 1, ("known", "thirty"): 30, ("known", "ten"): 10, ("known", "deep"): 5,
        ("known", "flood"): 170}
    found = health(sonde, DATA / "lost.data")
    assert found["lost"] == 319
    assert "10638 records of tasks and mappings were lost" in " ".join(found["problems"])


@pytest.mark.parametrize("mark, problem", [(0x4000, "skipped up to 10638 tracepoint hits"), (0x6000, "pinned event")])
def test_the_other_marks_of_a_loss(sonde, mark, problem):
    """The guest has neither, so the mark of the lost mappings is changed."""
    def lost_header(misc):
        return struct.pack("<IH", 2, misc)
    sonde("repair", "-i", DATA / "lost.data", "-o", "perf.data")
    plain = Path("perf.data").read_bytes()
    start, size = struct.unpack_from("<QQ", plain, 40)
    records = plain[start:start + size].replace(lost_header(0x2000), lost_header(mark))
    Path("perf.data").write_bytes(plain[:start] + records + plain[start + size:])
    found = health(sonde, "perf.data")
    assert found["lost"] == 319 and problem in " ".join(found["problems"])


def test_the_cache_has_code_and_lines(sonde, cache):
    assert_has_code_and_lines(sonde, DATA / "faults.data")


def test_a_cached_probe_needs_no_debug_file(sonde, cache):
    program = Path(shutil.copy(cache / "v1" / BUILD_ID / "elf", "known")).resolve()
    (cache / "v1" / BUILD_ID / "debug").unlink()
    assert "kept=touch pages" in sonde("probe", "--cache", "-l").stdout
    lines = sonde("probe", "-x", program, "-D", "%probe_known:kept").stdout.splitlines()
    assert len(lines) == 4 and lines[0] == rf"p:probe_known/kept {program}:0x16b pages=\30:s64"


def test_the_bundle_has_the_recording_its_code_and_lines(sonde):
    sonde("archive", "--unpack", DATA / "bundle.tar.zst")
    assert Path("faults.data").read_bytes() == (DATA / "faults.data").read_bytes()
    assert_has_code_and_lines(sonde, "faults.data")
