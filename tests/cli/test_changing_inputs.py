"""Recordings and binaries that are cut or overwritten while a command has them open."""
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.perfdata import USER, Recording

CHANGED = "was cut or overwritten while it was being read"
SAMPLES = 100_000


def cut(path):
    os.truncate(path, 0)


def overwrite(byte):
    def change(path):
        with open(path, "r+b") as file:
            file.write(byte * path.stat().st_size)
    return change


def overwrite_with_more(path):
    with open(path, "r+b") as file:
        file.write(b"\1" * 2 * path.stat().st_size)


def overwrite_one_byte(path):
    with open(path, "r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\x55")


def append(path):
    with open(path, "ab") as file:
        file.write(bytes(10_000))


def replace(path):
    path.rename("moved")
    path.write_bytes(b"another file")


def make_old(path):
    os.utime(path, (10**9, 10**9))
    return path


@pytest.fixture
def files(build):
    """A recording whose last sample is the first in `after`."""
    program = make_old(Path(shutil.copy(build("phases.c"), "program")).resolve())
    listing = subprocess.run(["nm", program], text=True, capture_output=True, check=True).stdout
    recording = Recording()
    recording.mmap(100, 0x400000, 1 << 20, program)
    for name, count in ("before", SAMPLES - 1), ("after", 1):
        address = 0x400000 + int(re.search(rf"(\w+) t {name}$", listing, re.M)[1], 16)
        recording.sample(100, address, time=1, callchain=[USER, address])
        recording.records += recording.records[-1:] * (count - 1)
    return {"binary": program, "recording": make_old(recording.write(Path("perf.data")))}


def script_while(sonde, change, path):
    """The command waits at the full pipe while the file is changed."""
    script = sonde.start("script", "-i", "perf.data", "-G", "-F", "ip,sym")
    first = script.stdout.readline()
    change(path)
    lines = [first, *script.stdout]
    return script.wait(), lines, script.stderr.read()


@pytest.mark.parametrize("change", [cut, overwrite(b"\0"), overwrite(b"\xff"), overwrite_with_more, overwrite_one_byte])
@pytest.mark.parametrize("which", ["recording", "binary"])
def test_a_change_fails_the_command(sonde, files, which, change):
    status, _, errors = script_while(sonde, change, files[which])
    assert status == 1 and f"{files[which].name} {CHANGED}" in errors and "bug at" not in errors, errors


@pytest.mark.parametrize("change", [append, replace, os.unlink])
@pytest.mark.parametrize("which", ["recording", "binary"])
def test_growing_renaming_and_deleting_do_no_harm(sonde, files, which, change):
    status, lines, errors = script_while(sonde, change, files[which])
    assert status == 0 and CHANGED not in errors, errors
    assert [line.split()[1] for line in lines] == ["before"] * (SAMPLES - 1) + ["after"]


@pytest.mark.needs("events")
@pytest.mark.parametrize("change", [cut, overwrite(b"\x41")])
def test_top_goes_on_and_keeps_the_names_that_it_found(sonde, run, build, change):
    program = make_old(Path(shutil.copy(build("phases.c"), "program")).resolve())
    job = run.start("sh", "-c", "./program & echo $!; wait; echo ended; exec sleep 120")
    pid = int(next(line for line in (job.stdout.readline(), job.stdout.readline()) if line != "ready\n"))
    top = sonde.start("top", "--stdio", "-d", "50ms", "-e", "cpu-clock:u", "-p", f"{pid},{job.pid}", "--duration", 120)
    next(line for line in top.stdout if line.endswith(" before\n"))
    os.kill(pid, signal.SIGKILL)
    assert job.stdout.readline() == "ended\n"
    change(program)
    top.send_signal(signal.SIGINT)
    rest, errors = top.communicate()
    assert top.returncode in (0, -signal.SIGINT, 130), errors
    assert "AAAA" not in rest
    assert CHANGED in errors or " before\n" in rest


@pytest.mark.needs("events")
@pytest.mark.parametrize("change", ["truncate -s 200", "truncate -s 0", "cp /bin/sh"])
@pytest.mark.parametrize("series", [[], ["--switch-output=signal"]])
def test_record_tells_that_its_file_was_cut(sonde, change, series):
    errors = sonde("record", *series, "--", "sh", "-c", f"{change} perf.data", status=0 if series else 1).stderr
    assert "perf.data was cut or overwritten while it was being recorded" in errors
