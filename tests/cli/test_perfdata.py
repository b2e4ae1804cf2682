"""Reading recordings of every shape, whole, cut and damaged, and writing them again."""
import os
import random
import re
import resource
import shlex
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support import perfdata as pd, wait_for

SHAPES = {
    "file": {},
    "pipe": {"pipe": True},
    "compressed": {"compressed": 1},
    "compressed2": {"compressed": 2},
    "compressed pipe": {"pipe": True, "compressed": 2},
}
EVERYTHING = ("script", "--ns", "-F", "+pid,+addr,+brstack,+uregs,+weight", "--show-task-events",
              "--show-mmap-events", "--show-switch-events")


def samples(tool, path, **options):
    found = re.search(r"SAMPLE events: +(\d+)", tool("report", "--stats", "-i", path, **options).stdout)
    return int(found[1]) if found else 0


def long_recording(count, frames=40):
    rec = pd.Recording()
    rec.comm(100, "app")
    for number in range(count):
        rec.sample(100, 0x1000, time=number + 1, period=number + 1, callchain=[pd.USER, *range(1, number % frames + 2)])
        if number % 100 == 99:
            rec.round()
    return rec


@pytest.mark.quick
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_text(sonde, shape, order):
    expected = sonde(*EVERYTHING, "-i", pd.varied_recording().write("plain.data")).stdout
    assert "count=-3 name=abc A" in expected
    path = pd.varied_recording(order).write("other.data", **SHAPES[shape])
    result = sonde(*EVERYTHING, "-i", path)
    assert (result.stdout, result.stderr) == (expected, "")
    assert sonde(*EVERYTHING, "-i", "-", input=Path(path).read_bytes()).stdout == expected
    assert sonde("evlist", "-g", "-i", path).stdout == "{cpu-clock,cycles}\napp:step\n"
    assert "# hostname : host\n" in sonde("report", "--header-only", "-i", path).stdout


@pytest.mark.threads
@pytest.mark.parametrize("shape", SHAPES)
def test_records_that_straddle_buffers(sonde, shape):
    data = Path(long_recording(8000).write("long.data", **SHAPES[shape])).read_bytes()
    for source in ({"args": ("-i", "long.data")}, {"args": (), "input": data}):
        periods = sonde("script", "-F", "period", *source.pop("args"), **source).stdout.split()
        assert list(map(int, periods)) == list(range(1, 8001))


@pytest.mark.parametrize("order", "<>")
def test_the_first_version_of_the_magic(sonde, order):
    Path("old.data").write_bytes(b"PERFFILE" + pd.varied_recording(order).as_file()[8:])
    assert samples(sonde, "old.data") == 4


def test_big_endian_bit_fields_and_32_bit_feature_map(sonde):
    rec = pd.Recording(pd.Event(sample_type=pd.IP | pd.BRANCH_STACK, flags=pd.FREQ | 1 << 16), order=">")
    rec.sample(1, 0x10, branches=[(0x10, 0x20, 1 << 63 | 300 << 44)])
    data = bytearray(rec.as_file())
    data[72:80] = data[76:80] + data[72:76]
    Path("perf.data").write_bytes(data)
    assert sonde("script", "-F", "brstack").stdout.split() == ["0x10/0x20/M/-/-/300//-"]
    header = sonde("report", "--header-only").stdout
    assert "# hostname : host" in header and "freq = 1, precise_ip = 1" in header


def test_what_is_not_decoded_is_named(sonde):
    rec = long_recording(2)
    rec.record(71, rec.words([4000, 0, 0, 0, 0]))
    rec.records.append(b"\x09" * 4000)
    rec.record(999, bytes(16))
    rec.sample(100, 1, time=9)
    rec.features[200] = b"from the future"
    for shape in ({}, {"pipe": True}):
        result = sonde("report", "--stats", "-i", rec.write("perf.data", **shape))
        assert re.search(r"SAMPLE events: +3 ", result.stdout)
        assert "4000 bytes of AUX data" in result.stderr and "such as 999" in result.stderr


@pytest.mark.parametrize("pipe", [False, True])
def test_a_cut_at_any_length_keeps_every_whole_record(sonde, pipe):
    whole = Path(pd.varied_recording().write("whole.data", pipe=pipe)).read_bytes()
    records = list(pd.walk("whole.data"))
    ends = {offset + size for offset, _, size in records}
    first = next(offset for offset, kind, _ in records if kind < 64)
    generator = random.Random(1)
    lengths = {end + step for end in ends for step in (-1, 0, 4)} | set(generator.sample(range(len(whole)), 60))
    for length in sorted(lengths & set(range(len(whole)))):
        Path("cut.data").write_bytes(whole[:length])
        result = sonde("report", "--stats", "-i", "cut.data", status=None if length < first else 0)
        if result.returncode:
            assert "cut.data" in result.stderr
            continue
        found = re.search(r"SAMPLE events: +(\d+)", result.stdout)
        assert int(found[1] if found else 0) == sum(kind == 9 and at + size <= length for at, kind, size in records)
        assert "was cut" in result.stderr or (pipe and length in ends), length


def test_our_file_keeps_its_description_wherever_it_is_cut(sonde):
    sonde("repair", "-i", pd.varied_recording().write("first.data"), "-o", "whole.data")
    whole = Path("whole.data").read_bytes()
    last = [at + size for at, kind, size in pd.walk("whole.data") if kind == 9][-1]
    for length in range(last, len(whole), 97):
        Path("perf.data").write_bytes(whole[:length])
        result = sonde("script", "--header")
        assert "was cut" in result.stderr
        for text in ("# cmdline : perf record", "{cpu-clock,cycles}", "app:step: count=-3 name=abc A"):
            assert text in result.stdout


def test_a_cut_in_compressed_data(sonde):
    whole = long_recording(3000).as_file(compressed=2)
    Path("cut.data").write_bytes(whole[:len(whole) // 2])
    result = sonde("script", "-F", "period", "-i", "cut.data")
    periods = list(map(int, result.stdout.split()))
    assert len(periods) > 1000 and periods == list(range(1, len(periods) + 1))
    assert "was cut" in result.stderr


def damaged(change):
    data = bytearray(Path(pd.varied_recording().write("whole.data")).read_bytes())
    sample = next(at for at, kind, _ in pd.walk("whole.data") if kind == 9)
    offset, layout, value = change(sample)
    struct.pack_into(layout, data, offset, value)
    Path("bad.data").write_bytes(data)
    return sample


@pytest.mark.parametrize("change, words", [
    (lambda sample: (0, "8s", b"\x7fELF"), "offset 0: not a perf.data file"),
    (lambda sample: (8, "Q", 17), "offset 0x8: the header has the impossible size 17"),
    (lambda sample: (16, "Q", 3), "offset 0x10: the events' attributes"),
    (lambda sample: (32, "Q", 1 << 60), "the table of events"),
    (lambda sample: (40, "Q", 1 << 60), "offset 0x28: the records start at"),
    (lambda sample: (sample + 6, "H", 0), "offset {sample:#x}: a record of type 9 has the impossible size 0"),
    (lambda sample: (sample + 8, "Q", 5), "offset {sample:#x}: a sample belongs to none"),
    (lambda sample: (sample + 56, "Q", 1 << 61), "offset {sample:#x}: a sample of"),
])
def test_damage_is_an_error_with_its_offset_and_cause(sonde, change, words):
    sample = damaged(change)
    for command in (("report", "--stats"), ("report", "--stdio"), ("script",)):
        assert words.format(sample=sample) in sonde.fails(*command, "-i", "bad.data")


def test_what_is_no_recording(sonde, tmp_path):
    Path("empty").touch()
    assert "empty is empty" in sonde.fails("evlist", "-i", "empty")
    assert "No such file" in sonde.fails("evlist", "-i", "missing")
    assert "no file named data" in sonde.fails("evlist", "-i", tmp_path)


def limited(megabytes):
    def apply():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    return {"preexec_fn": apply, "env": {"SONDE_THREADS": 2, "MALLOC_ARENA_MAX": 1}}


@pytest.mark.unsanitized
def test_limits_are_refused_in_little_memory(sonde):
    rec = pd.Recording()
    start = rec.magic() + rec.words([16])
    attr = rec.encode(64, rec.attr(rec.events[0]))
    assert "limit of 65536" in sonde.fails("evlist", "-i", "-", input=start + attr * 65537, **limited(200))
    tracing = rec.encode(66, rec.pack("II", 1 << 31, 0))
    assert "limit of 256 MB" in sonde.fails("script", "-i", "-", input=start + attr + tracing, **limited(200))


@pytest.mark.unsanitized
def test_a_small_file_that_expands_without_end_is_refused(sonde):
    rec = pd.Recording()
    repeated_byte = (128 << 10 << 3 | 2).to_bytes(3, "little") + b"\x08"  # records of 0x808 bytes
    pieces = [pd.zstd_stored(b"")] + [repeated_byte * 10000] * 20
    data = rec.as_pipe(compressed=1)[:-14] + b"".join(rec.encode(81, piece) for piece in pieces)
    assert "limit of 2 GB" in sonde.fails("report", "-i", "-", input=data, **limited(3000))


@pytest.mark.unsanitized
@pytest.mark.parametrize("way", ["file", "pipe"])
def test_a_recording_larger_than_the_memory_allowed(sonde, run, way):
    rec = pd.Recording()
    for _ in range(128):
        rec.sample(100, 0x1000, time=1, callchain=[pd.USER] + [0x1000] * 1000)
    rec.round()
    piece, rec.records = b"".join(rec.records), []
    with open("large.data", "wb") as large:
        large.write(rec.as_pipe())
        for _ in range(300):
            large.write(piece)
    try:
        source = run.start("cat", "large.data") if way == "pipe" else None
        report = sonde("report", "--stdio", "-n", "-g", "none", "--no-children", "-s", "pid",
                       "-i", "-" if source else "large.data", stdin=source.stdout if source else subprocess.DEVNULL,
                       **limited(200))
        assert os.path.getsize("large.data") > 290 << 20 and f" {128 * 300} " in report.stdout
    finally:
        os.unlink("large.data")


def test_a_live_pipe_is_printed_as_it_comes(sonde):
    rec = long_recording(1)
    reader = sonde.start("script", "-F", "period", "-i", "-", text=False)
    for _ in range(4):
        rec.round()
    reader.stdin.write(rec.as_pipe())
    reader.stdin.flush()
    os.set_blocking(reader.stdout.fileno(), False)

    def feed():
        reader.stdin.write(rec.encode(68, b""))
        reader.stdin.flush()
        for _ in range(10):  # longer than the reader's patience with a slow writer
            wait_for(iter([False, True]).__next__)
        return reader.stdout.read()
    assert wait_for(feed).split() == [b"1"]


@pytest.mark.parametrize("which", ["perf", "perf_new"])
@pytest.mark.parametrize("options", [["-z"], ["--threads"], ["-z", "--threads"]])
@pytest.mark.needs("events")
def test_compressed_files_and_directories_of_perf(sonde, request, build, which, options):
    perf = request.getfixturevalue(which)
    perf("record", "-e", "cpu-clock:u", "-o", "perf.data", *options, "--", build("layers.c"), 50)
    count = samples(perf, "perf.data")
    assert samples(sonde, "perf.data") == count > 50
    assert sonde("script", "-F", "sym,ip").stdout.count("hot_static") > count / 2
    sonde("repair", "-o", "plain.data")
    assert samples(request.getfixturevalue("perf"), "plain.data") == count


@pytest.mark.parametrize("output", [["-o", "new.data"], ["-o", "new.data", "-z"], ["-o", "-"], ["-o", "-", "-z"]])
@pytest.mark.parametrize("order", "<>")
def test_what_we_write_is_what_we_read_also_to_perf(sonde, perf, output, order):
    pd.varied_recording(order).write("perf.data")
    written = sonde("repair", *output, text=False).stdout
    if written:
        Path("new.data").write_bytes(written)
    assert sonde(*EVERYTHING, "-i", "new.data").stdout == sonde(*EVERYTHING).stdout
    assert sonde("buildid-list", "-i", "new.data").stdout == f"{bytes(range(20)).hex()} /bin/app\n" or written
    text = perf("script", "-F", "period,event", "-i", "new.data").stdout
    assert re.findall(r"(\d+) +(\S+): ", text) == [
        ("7", "cpu-clock"), ("11", "cpu-clock"), ("13", "cycles"), ("1", "app:step")]


def test_repair_keeps_what_came_before_the_damage(sonde, perf):
    long_recording(500).write("whole.data")
    data = bytearray(Path("whole.data").read_bytes())
    at = [at for at, kind, _ in pd.walk("whole.data") if kind == 9][300]
    data[at:at + 8] = bytes(8)
    Path("perf.data").write_bytes(data)
    Path("new.data").write_text("earlier")
    assert f"offset {at:#x}" in sonde("repair", "-o", "new.data").stderr
    assert samples(perf, "new.data") == 300
    assert Path("new.data.old").read_text() == "earlier"
    assert os.stat("new.data").st_mode & 0o777 == 0o600


def test_repair_passes_over_a_damaged_sample(sonde, perf):
    damaged(lambda sample: (sample + 56, "Q", 1 << 61))
    assert "left out: 1" in sonde("repair", "-i", "bad.data", "-o", "new.data").stderr
    assert samples(perf, "new.data") == 3


def test_a_failed_repair_leaves_nothing_behind(sonde):
    long_recording(3000).write("perf.data")
    Path("new.data").write_text("earlier")

    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))
    assert "cannot write to new.data" in sonde.fails("repair", "-o", "new.data", preexec_fn=small_disk)
    assert sorted(os.listdir()) == ["new.data", "perf.data"] and Path("new.data").read_text() == "earlier"
    assert "No space left" in sonde.fails("repair", "-o", "/dev/full")


@pytest.mark.needs("tracefs", "root")
@pytest.mark.parametrize("recorder", ["sonde", "perf"])
def test_a_killed_recorders_file_is_repaired_for_perf(sonde, perf, request, recorder):
    process = request.getfixturevalue(recorder).start(
        "record", "-m", 16, "-o", "perf.data", "-e", "raw_syscalls:sys_enter", "--", "sh", "-c",
        "while kill -0 $PPID; do dd if=/dev/zero of=/dev/null bs=1 count=200 status=none; sleep 0.01; done")
    wait_for(lambda: os.path.exists("perf.data") and os.path.getsize("perf.data") > 100000)
    process.kill()
    process.wait()
    result = sonde("report", "--stats")
    assert "was cut" in result.stderr
    sonde("repair", "-o", "new.data")
    assert samples(perf, "new.data") == samples(sonde, "perf.data") > 100
    assert "raw_syscalls:sys_enter: NR " in perf("script", "-i", "new.data").stdout


def test_the_command_line_can_be_pasted(sonde, run):
    words = ["perf", "record", "-e", "a/name='x=1,y'/", "--", "two words", "", "$HOME `id` \\", "line\nbreak\x1b[31m"]
    pd.Recording(cmdline=words).write("perf.data", pipe=True)
    header = sonde("report", "--header-only").stdout
    line = re.search("^# cmdline : (.*)$", header, re.M)[1]
    assert "\x1b" not in header
    assert run("bash", "-c", f"printf {shlex.quote('%s|')} {line}").stdout == "".join(word + "|" for word in words)


def test_header_and_lists_agree_with_perf(sonde, perf, build, recording):
    data = recording("-e", "{cpu-clock,faults}:u", "-k", "mono", "--no-bpf-event", "--", build("layers.c"), 30,
                     tool=perf)

    def lines(tool, *command):
        return [line for line in tool(*command, "-i", data).stdout.splitlines() if not line.startswith("# Tip")]
    for options in ([], ["-v"], ["-F"], ["-g"], ["--trace-fields"]):
        assert lines(sonde, "evlist", *options) == lines(perf, "evlist", *options)
    assert lines(sonde, "buildid-list") == lines(perf, "buildid-list")
    theirs = {line for line in lines(perf, "report", "--header-only", "-I")
              if not re.match(r"# (cmdline|missing|memory nodes|bpf_prog|btf| +\d+ \[)", line)}
    assert len(theirs) > 25 and theirs <= set(lines(sonde, "report", "--header-only", "-I"))
    assert [line.split() for line in lines(sonde, "report", "--stats")] == \
        [line.split() for line in lines(perf, "report", "--stats")]


def test_buildid_list_of_our_recording_and_of_a_program(sonde, run, build, recording):
    program = build("layers.c")
    wanted = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    assert sonde("buildid-list", "-i", program).stdout == wanted + "\n"
    for options in ([], ["-H"]):
        assert f"{wanted} {program}\n" in sonde("buildid-list", *options, "-i", recording("--", program, 30)).stdout
