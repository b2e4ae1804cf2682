"""A recording keeps its names when the program, its namespace and even the cache have gone."""
import os
import shutil
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from support import wait_for
from support.names import build_id, cached, forget, hottest, hottest_line, place, symbols

pytestmark = pytest.mark.needs("events")
IDS = [pytest.param([], id="build-id"), pytest.param(["-Wl,--build-id=none"], id="no-id")]


def change(program, other, way):
    if way != "overwritten":
        program.unlink()
    if way != "deleted":
        program.write_bytes(other.read_bytes())


@pytest.mark.threads
@pytest.mark.parametrize("flags", IDS)
@pytest.mark.parametrize("way", ["overwritten", "rebuilt", "deleted"])
def test_program_changes_after_recording(sonde, build, home, way, flags):
    program = place(build("layers.c", *flags))
    sonde("record", "-g", "--", program, 50)
    change(program, build("layers.c", "-DHOT=impostor", *flags), way)
    before = symbols(sonde)
    assert hottest(sonde) == "hot_static" and hottest_line(sonde).startswith("layers.c:")
    forget(home)
    assert symbols(sonde) == before
    assert not hottest_line(sonde).startswith("layers.c:")


def test_two_builds_at_one_path_in_one_recording(sonde, build):
    script = 'for build; do cp "$build" program; ./program 100 wait; done; rm program'
    recorder = sonde.start("record", "-g", "--", "sh", "-c", script, "sh", build("layers.c"),
                           build("layers.c", "-DHOT=second"))
    for count in (1, 2):
        assert recorder.stdout.readline() == "done\n"
        wait_for(lambda: sum(path.endswith("/program") for path in cached(sonde).values()) == count)
        print(file=recorder.stdin, flush=True)
    recorder.communicate()
    names = symbols(sonde)
    assert 0.5 < names["[.] hot_static"] / names["[.] second"] < 2


def test_perfs_recording_never_gets_another_builds_names(sonde, perf, build):
    program = place(build("layers.c"))
    perf("record", "-o", "perf.data", "--no-buildid-cache", "--", program, 50)
    change(program, build("layers.c", "-DHOT=impostor"), "overwritten")
    assert hottest(sonde).startswith("0x")
    assert "different build" in sonde("report", "--health").stdout
    assert build_id(sonde.other(None), build("layers.c")) in sonde("buildid-cache", "--missing", "perf.data").stdout
    sonde("buildid-cache", "--add", build("layers.c"))
    assert hottest(sonde) == "hot_static"


def test_without_any_id_a_later_file_is_not_used(sonde, perf, build):
    program = place(build("layers.c"))
    perf("record", "-o", "perf.data", "--no-buildid", "--", program, 50)
    assert hottest(sonde) == "hot_static"
    change(program, build("layers.c", "-DHOT=impostor"), "overwritten")
    os.utime(program, (Path("perf.data").stat().st_mtime + 0.01,) * 2)
    assert hottest(sonde).startswith("0x")


def test_perfs_cache_is_read(sonde, perf, build):
    program = place(build("layers.c"))
    perf("record", "-o", "perf.data", "--", program, 50)
    program.unlink()
    assert hottest(sonde) == "hot_static"


@pytest.mark.needs("root")
@pytest.mark.parametrize("flags", IDS)
def test_private_mount_namespace(sonde, run, build, tmp_path, flags):
    (tmp_path / "bin").mkdir()
    place(build("layers.c", "-DHOT=impostor", *flags), "bin/program")
    run("objcopy", "--only-keep-debug", build("layers.c", *flags), "debug")
    inside = build("layers.c", *flags)
    if not flags:
        inside = tmp_path / "bare"
        run("objcopy", "--strip-all", "--add-gnu-debuglink=debug", build("layers.c"), inside)
    script = 'mount -t tmpfs none bin; cp "$0" bin/program; mv debug bin; bin/program 100 wait'
    recorder = sonde.start("record", "-g", "--", "unshare", "--mount", "sh", "-ec", script, inside)
    assert recorder.stdout.readline() == "done\n"
    wait_for(lambda: str(tmp_path / "bin/program") in cached(sonde).values(), "the copy")
    recorder.communicate("\n")
    assert hottest(sonde) == "hot_static" and hottest_line(sonde).startswith("layers.c:")


@pytest.mark.needs("root")
def test_program_without_an_id_on_an_overlay(sonde, build):
    """As an older Go program in a container is."""
    script = """
        mkdir lower top merged; mount -t tmpfs none lower; mount -t tmpfs none top; mkdir top/upper top/work
        cp "$0" lower/program
        mount -t overlay -o lowerdir=lower,upperdir=top/upper,workdir=top/work none merged
        touch merged/program; merged/program 100 wait"""
    recorder = sonde.start("record", "--", "unshare", "--mount", "sh", "-ec", script,
                           build("layers.c", "-Wl,--build-id=none"))
    assert recorder.stdout.readline() == "done\n"
    wait_for(lambda: any(path.endswith("merged/program") for path in cached(sonde).values()), "the copy", 30)
    recorder.communicate("\n")
    assert hottest(sonde) == "hot_static"


def test_whole_program_replaces_its_stripped_copy(sonde, run, build):
    run("strip", build("layers.c"), "-o", "bare")
    sonde("record", "--", "./bare", 10)
    program = place(build("layers.c"))
    sonde("record", "--", program, 50)
    program.unlink()
    assert hottest_line(sonde).startswith("layers.c:")


def test_program_deleted_before_attaching(sonde, run, build):
    program = place(build("layers.c"))
    target = run.start(program, 600000)
    wait_for(lambda: "libc" in Path(f"/proc/{target.pid}/maps").read_text())
    program.unlink()
    recorder = sonde.start("record", "-p", target.pid, "--", build("layers.c", "-DHOT=timer"), 200)
    recorder.communicate()
    target.kill()
    assert hottest(sonde) == "hot_static"


def test_killed_recorder_leaves_its_copies(sonde, build):
    program = place(build("layers.c"))
    recorder = sonde.start("record", "--", program, 200, "wait")
    wait_for(lambda: Path("perf.data").exists() and symbols(sonde)["[.] hot_static"] > 100)
    wait_for(lambda: str(program) in cached(sonde).values())
    recorder.kill()
    program.unlink()
    assert hottest(sonde) == "hot_static"


def test_perf_ignores_the_names_section(sonde, perf, build):
    sonde("record", "--", build("layers.c"), 50)
    assert b"SONDENAM\x01" in Path("perf.data").read_bytes()
    assert hottest(perf) == "hot_static"


@pytest.mark.parametrize("damage, message", [(b"SONDENAM\x07", "version 7 needs a later sonde"),
                                             (b"SONDENAM\x01\xff\xff", "names section")])
def test_unreadable_names_section_is_passed_over(sonde, build, damage, message):
    sonde("record", "--", build("layers.c"), 50)
    data = Path("perf.data").read_bytes()
    at = data.rindex(b"SONDENAM")
    Path("perf.data").write_bytes(data[:at] + damage + data[at + len(damage):])
    assert message in sonde("report", "--stdio").stderr
    assert hottest(sonde) == "hot_static"


@pytest.mark.parametrize("flags", [*IDS, pytest.param(["-gsplit-dwarf"], id="split")])
def test_archive(sonde, run, build, home, tmp_path, monkeypatch, flags):
    (tmp_path / "first").mkdir()
    run("gcc", "-O2", "-g", *flags, Path(__file__).parents[1] / "programs/layers.c", "-o", "program", cwd="first")
    sonde("record", "-g", "-o", "first/perf.data", "--", "first/program", 50)
    expected = sonde("report", "--stdio", "-i", "first/perf.data", "-s", "sym,srcline").stdout
    assert "outer_inline" in expected
    sonde("archive", "--all", "-o", "bundle.tar.zst", "first/perf.data")
    assert "perf.data" in run("tar", "--zstd", "-tf", "bundle.tar.zst").stdout.split()
    assert Path("bundle.tar.zst").stat().st_mode & 0o777 == 0o600
    shutil.rmtree("first")
    forget(home)
    sonde("archive", "--unpack", "bundle.tar.zst")
    assert sonde("report", "--stdio", "-s", "sym,srcline").stdout == expected
    assert "imul" in (listing := sonde("annotate", "--stdio", "hot_static").stdout) or "shl" in listing
    assert "exists" in sonde("archive", "--unpack", "bundle.tar.zst").stderr


def test_damaged_bundle_adds_nothing(sonde, build, home):
    sonde("record", "--", build("layers.c"), 30)
    assert "overwrite" in sonde.fails("archive", "-o", "perf.data")
    sonde("archive")
    forget(home)
    whole = Path("perf.data.tar.zst").read_bytes()
    for damaged in (b"", b"not a bundle", whole[:len(whole) // 2], whole[:-1], whole[:-1] + bytes([whole[-1] ^ 1])):
        Path("bad").write_bytes(damaged)
        assert "not a whole bundle" in sonde.fails("archive", "--unpack", "bad")
    assert cached(sonde) == {}


def test_bundle_writes_only_what_it_may(sonde, run, tmp_path):
    Path("in/.build-id/ab/cd").mkdir(parents=True)
    Path("in/.build-id/ab/cd/probes").write_text("p:x/y /bin/sh:0\n")
    Path("in/.profile").write_text("x")
    Path("escape").write_text("x")
    run("tar", "--zstd", "-P", "-C", "in", "-cf", "bundle", ".build-id", ".profile", "../escape")
    Path("escape").unlink()
    Path("out").mkdir()
    sonde("archive", "--unpack", "../bundle", cwd="out")
    assert cached(sonde) == {} and not Path("escape").exists() and os.listdir("out") == []


@pytest.fixture
def stripped_recording(sonde, run, build):
    """Two stripped programs, of which the second to run is the hotter. Gives their build-ids."""
    ids = []
    for name in ("cool", "warm"):
        full = build("layers.c", f"-DHOT={name}_function", "-static")
        run("strip", full, "-o", name)
        ids.append(build_id(run, full))
        Path(f"served/buildid/{ids[-1]}").mkdir(parents=True)
        shutil.copy(full, f"served/buildid/{ids[-1]}/debuginfo")
    sonde("record", "--", "sh", "-c", "./cool 40; ./warm 120")
    return ids


def test_debuginfod_fetches_hot_modules_first(sonde, stripped_recording, monkeypatch):
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory="served")) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert hottest(sonde).startswith("warm+0x") and asked == []
        assert "asking debuginfod" in sonde("report", "--stdio", "--debuginfod").stderr
        assert hottest(sonde, "--debuginfod") == "warm_function"
        server.shutdown()
    assert [ident for path in asked for ident in stripped_recording if ident in path] == stripped_recording[::-1]


def test_silent_debuginfod_costs_one_wait(sonde, stripped_recording, monkeypatch):
    assert "DEBUGINFOD_URLS" in sonde.fails("report", "--stdio", "--debuginfod")
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        result = sonde("report", "--stdio", "--debuginfod", timeout=60)
    assert result.stderr.count("asking debuginfod") == result.stderr.count("did not answer") == 1
    assert "warm+0x" in result.stdout
