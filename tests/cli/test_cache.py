"""The cache of binaries, and `buildid-cache`."""
import os
import random
import time
from pathlib import Path

import pytest

from support.names import build_id, cached, hottest, hottest_line, place
from support.perfdata import Recording
from support.symbolize import functions


@pytest.fixture
def builds(build, run):
    """Four programs of about one size, by build-id."""
    programs = [place(build("layers.c", f"-DHOT=hot_{name}"), name) for name in "abcd"]
    return {build_id(run, program): program for program in programs}


def entry(home, ident):
    return home / ".cache/sonde/v1" / ident


@pytest.mark.quick
def test_add_list_remove_purge(sonde, builds, home):
    a, b, c, d = builds
    sonde("buildid-cache", "--add", "a,b", "-a", builds[c])
    assert cached(sonde) == {ident: str(builds[ident]) for ident in (a, b, c)}
    assert (home / ".cache/sonde").stat().st_mode & 0o777 == 0o700
    copy = entry(home, a) / "elf"
    assert copy.read_bytes() == builds[a].read_bytes() and copy.stat().st_nlink == 1

    os.replace("d", "a")
    sonde("buildid-cache", "--update", "a")
    sonde("buildid-cache", "--remove", "b")
    assert set(cached(sonde)) == {a, c, d}
    os.unlink("a")
    sonde("buildid-cache", "--purge", "a")
    assert set(cached(sonde)) == {c}
    sonde("buildid-cache", "--remove", c.upper())
    sonde("buildid-cache", "--add", "b")
    sonde("buildid-cache", "--purge-all")
    assert cached(sonde) == {}


def test_refusals(sonde, builds):
    os.mkfifo("fifo")
    assert "not a regular file" in sonde.fails("buildid-cache", "--add", "fifo")
    assert "not an ELF file" in sonde.fails("buildid-cache", "--add", f"{__file__},a")
    assert list(cached(sonde).values()) == [str(Path("a").resolve())]
    assert "not in the cache" in sonde.fails("buildid-cache", "--remove", "b")
    assert "SONDE_CACHE_SIZE" in sonde.fails("buildid-cache", "--add", "b", env={"SONDE_CACHE_SIZE": "1K"})
    assert "--add" in sonde.fails("buildid-cache")


def test_xdg_cache_home(sonde, builds, tmp_path):
    sonde("buildid-cache", "--add", "a", env={"XDG_CACHE_HOME": tmp_path / "new/place"})
    assert cached(sonde) == {} and len(cached(sonde, env={"XDG_CACHE_HOME": tmp_path / "new/place"})) == 1


def sample_in(run, program, ident, function):
    recording = Recording()
    recording.mmap(1, 0x400000, 0x10000, "/gone/program", build_id=bytes.fromhex(ident))
    recording.sample(1, 0x400000 + functions(run, program)[function][0], time=1)
    recording.write(Path("perf.data"))


def test_least_recently_used_go_first_and_probes_stay(sonde, run, builds, home, monkeypatch):
    a, b, c, d = builds
    monkeypatch.setenv("SONDE_CACHE_SIZE", str(builds[a].stat().st_size * 7 // 2))
    sonde("buildid-cache", "--add", "a,b,c")
    (entry(home, b) / "probes").write_text("kept")
    for age, ident in enumerate((c, b, a), 1):
        os.utime(entry(home, ident), (time.time() - 100 * age,) * 2)
    sample_in(run, "a", a, "hot_a")
    assert hottest(sonde) == "hot_a"
    sonde("buildid-cache", "--add", "d")
    assert {ident for ident in builds if (entry(home, ident) / "elf").exists()} == {a, c, d}
    assert (entry(home, b) / "probes").read_text() == "kept"


def test_concurrent_and_killed_writers_leave_only_whole_files(sonde, builds, home, monkeypatch):
    for program in builds.values():
        os.truncate(program, 3 << 20)
    monkeypatch.setenv("SONDE_CACHE_SIZE", "10M")
    chance = random.Random(1)
    for _ in range(8):
        writers = [sonde.start("buildid-cache", "--add", ",".join(chance.sample("abcd", 4))) for _ in range(4)]
        time.sleep(chance.random() / 50)
        writers.pop().kill()
        assert [(writer.communicate()[1], writer.returncode) for writer in writers] == [("", 0)] * 3
    copies = list((home / ".cache/sonde").glob("v1/*/elf"))
    assert all(copy.read_bytes() == builds[copy.parent.name].read_bytes() for copy in copies)
    sonde("buildid-cache", "--add", "a")
    assert 0 < sum(file.stat().st_size for file in (home / ".cache/sonde").glob("v1/*/*")) < 10.1 * 2**20


@pytest.mark.needs("root")
@pytest.mark.parametrize("tamper", ["file", "entry", "writable", "perf"])
def test_root_distrusts_what_another_user_could_have_planted(sonde, perf, run, builds, home, tamper):
    ident = next(iter(builds))
    (perf if tamper == "perf" else sonde)("buildid-cache", "--add", "a")
    sample_in(run, "a", ident, "hot_a")
    assert hottest(sonde) == "hot_a"
    if tamper == "writable":
        (home / ".cache").chmod(0o777)
    else:
        os.chown({"file": entry(home, ident) / "elf", "entry": entry(home, ident), "perf": home / ".debug"}[tamper],
                 54321, 54321)
    assert hottest(sonde).startswith("0x")


@pytest.mark.needs("root")
def test_another_users_forged_build_id_poisons_nothing(sonde, run, build):
    same_id = "-Wl,--build-id=0x" + "ab" * 20
    forged = place(build("layers.c", same_id, "-DHOT=forgery"), "forged")
    os.chown(forged, 54321, 54321)
    sonde("record", "--", forged, 30)
    forged.unlink()
    assert hottest_line(sonde).startswith("layers.c:")

    run("strip", build("layers.c", same_id), "-o", "genuine")
    sonde("record", "--", "./genuine", 30)
    os.unlink("genuine")
    assert hottest(sonde).startswith("genuine+0x")


@pytest.mark.needs("events")
def test_recording_works_without_a_cache(sonde, build):
    Path("file").touch()
    program = place(build("layers.c"))
    result = sonde("record", "--", program, 50, env={"XDG_CACHE_HOME": Path("file").resolve()})
    assert result.stderr.count("no copy is kept") == 1
    program.unlink()
    assert hottest(sonde) == "hot_static"


def test_unprivileged_user(unprivileged, build, home):
    program = place(build("layers.c"))
    unprivileged("record", "-g", "--", program, 50)
    program.unlink()
    assert hottest(unprivileged) == "hot_static" and str(program) in cached(unprivileged).values()
