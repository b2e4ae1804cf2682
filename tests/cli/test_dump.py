"""-D, against perf's dump of the same recording and against the file's own bytes."""
import random
import re
import struct
from pathlib import Path

import pytest

from support import perfdata as pd

TRANSACTION, REGS_INTR, CODE_PAGE_SIZE = 1 << 17, 1 << 18, 1 << 23
HEADING = re.compile(r"^(0x[0-9a-f]+|0)@\S+ \[0x[0-9a-f]+\]: event: (\d+)\n", re.M)


def records_of(text):
    """(offset, type, text) of each record in a dump, in its order."""
    parts = HEADING.split(text.partition("\nAggregated stats:")[0])[1:]
    return [(int(offset, 16), int(kind), rest) for offset, kind, rest in zip(*[iter(parts)] * 3)]


def bytes_of(text):
    return bytes.fromhex("".join(re.findall(r"^\.  [0-9a-f]{4}:  (.{47})", text, re.M)))


def comparable(text):
    """Without what docs/dump.md gives as differences. perf prints its own records ahead of the kernel's."""
    text = text.replace("\n: unhandled!", "").replace(": unhandled!", "").replace("  old len", " old len")
    text = re.sub(r"/tmp/perf-vdso\.so-\w+", "[vdso]", text)
    text = re.sub(r"THROTTLE: id.*", "THROTTLE", text)
    text = re.sub(r"(?m)^(\.\.\. ustack: size 0),.*", r"\1", text)
    return sorted((offset, kind, rest.rstrip()) for offset, kind, rest in records_of(text))


def same_as_perf(sonde, perf, path, command="report", *options):
    ours, theirs = (tool(command, "-D", "-i", path, *options).stdout for tool in (sonde, perf))
    assert comparable(ours) and comparable(ours) == comparable(theirs)
    assert re.findall(r".* events: .*%", ours) == re.findall(r".* events: .*%", theirs)
    kernels = [[offset for offset, kind, _ in records_of(text) if kind < 64] for text in (ours, theirs)]
    assert kernels[0] == kernels[1]


def rare_records(order="<"):
    rec = pd.Recording(pd.Event(read_format=1 | 2 | 4 | 16), order=order)
    words, pack = rec.words, rec.pack
    for time, (kind, body, misc) in enumerate([
        (1, pack("iiQQQ", 5, 6, 0x1000, 0x2000, 0) + pd.padded("/a"), 2),
        (2, words([1000, 4]), 0), (5, words([1, 1000, 1000]), 0), (6, words([1, 1000, 1000]), 0),
        (8, pack("ii", 5, 6) + words([10, 11, 12, 1000, 14]), 0),
        (11, words([1, 2, 0xf]), 0), (12, pack("ii", 5, 6), 0), (13, words([7]), 0x8000), (13, words([8]), 0),
        (15, pack("ii", 7, 8), 0x2000), (16, pack("ii", 5, 6) + words([7, *range(14)]), 0),
        (17, pack("QIHH", 0xffffffffc0000000, 64, 1, 0) + pd.padded("bpf_prog_x"), 0),
        (18, pack("HHI", 2, 0, 4) + bytes(8), 0), (19, words([3]) + pd.padded("/x"), 0),
        (20, pack("QHH", 0x1000, 2, 2) + b"abcd", 0), (21, words([9]), 0), (22, words([77, 2, 1, 2]), 2),
    ], 1):
        rec.sideband(kind, body, 5, time=time, misc=misc)
    for kind, body in [
        (65, words([1]) + pd.padded("name", 64)), (68, b""), (69, words([1, 1000, 0, 1, 5])),
        (69, words([1, 1000, 0, 1, 5, 7, 8])), (73, words([2, 5]) + bytes(16) + words([6]) + bytes(16)),
        (74, pack("HH4H4x", 0, 4, 0, 1, 2, 5)), (74, pack("HHH4xQ6x", 1, 1, 8, 0b101101)),
        (74, pack("HHHI6x", 1, 1, 4, 0b101101)), (74, pack("HBBHH", 2, 1, 0, 0, 3)),
        (75, words([3, 0, 1, 1, 100, 2, 1])), (76, pack("QIIQQQ", 1000, 1, 2, 3, 4, 5)),
        (77, words([1, 12345])), (77, words([0, 5])), (78, words([0, 1000]) + pd.padded("msec", 24)),
        (78, words([1, 1000]) + pack("d16x", 0.25)), (78, words([3, 1000]) + pack("HBBHH", 2, 0, 0, 0, 3)),
        (79, words([1, 2, 3])), (79, words([1, 2, 3, 4, 255]) + pack("BB6x", 1, 0)), (82, b""),
        (85, pack("QIHH6I3Q", 5, 1, 17, 0, *range(1, 10))), (86, pack("QIHH46I", 5, 1, 17, 3, *range(46))),
    ]:
        rec.record(kind, body)
    return rec


@pytest.mark.quick
def test_the_layout(sonde):
    rec = pd.Recording(pd.Event(sample_type=pd.IP | pd.TID | pd.TIME))
    rec.comm(7, "app", time=1)
    rec.sample(7, 0x41424344, time=2)
    assert sonde("report", "-D", "-i", rec.write("perf.data")).stdout.partition("\n0x118@")[2] == (
        "perf.data [0x20]: event: 9\n.\n. ... raw event: size 32 bytes\n"
        ".  0000:  09 00 00 00 02 00 20 00 44 43 42 41 00 00 00 00  ...... .DCBA....\n"
        ".  0010:  07 00 00 00 07 00 00 00 02 00 00 00 00 00 00 00  ................\n\n"
        "2 0x118 [0x20]: PERF_RECORD_SAMPLE(IP, 0x2): 7/7: 0x41424344 period: 1 addr: 0\n"
        " ... thread: app:7\n ...... dso: <not found>\n\nAggregated stats:\n"
        "               TOTAL events:          2\n                COMM events:          1  (50.0%)\n"
        "              SAMPLE events:          1  (50.0%)\ncpu-clock stats:\n              SAMPLE events:          1\n")


def test_usual_records_as_perf_dumps_them(sonde, perf_new):
    same_as_perf(sonde, perf_new, pd.varied_recording().write("perf.data"))


def test_rare_records_as_perf_dumps_them(sonde, perf_new):
    rec = rare_records()
    rec.records.pop()  # perf shows no counter of a domain whose CPU it has not seen
    same_as_perf(sonde, perf_new, rec.write("perf.data"))


def test_records_that_perf_does_not_spell_out(sonde):
    rec = rare_records()
    rec.records.append(rec.build_id_record("/bin/x", b"\1" * 20))
    rec.record(70, rec.pack("II", 1, 0))
    rec.records.append(rec.encode(71, rec.pack("QQQIiiI", 16, 0, 0x99, 1, 5, -1, 0)) + bytes(16))
    rec.record(72, rec.pack("6IQQ", 1, 2, 3, 4, 5, 1, 0x400, 123) + pd.padded("oops", 64))
    rec.record(84, pd.padded("prog", 296) + rec.words([1]) + pd.padded("key", 64) + pd.padded("value", 256))
    rec.record(99, bytes(8))
    rec.sideband(30, bytes(8), 5, time=99)
    text = sonde("report", "-D", "-i", rec.write("perf.data")).stdout
    for line in ["THROTTLE: id:1000: stream id:1000", f"BUILD_ID <{'01' * 20}> /bin/x", "AUXTRACE_INFO type: 1",
                 "AUXTRACE size: 0x10  offset: 0  ref: 0x99  idx: 1  tid: 5  cpu: -1",
                 "AUXTRACE_ERROR type 1 code 2 cpu 3 pid 4 tid 5 ip 0x400 time 123: oops",
                 "BPF_METADATA prog prog\n  entry 0: key = value",
                 "SCHEDSTAT_DOMAIN\ndomain3 " + " ".join(map(str, range(46)))]:
        assert f": PERF_RECORD_{line}\n" in text
    assert text.count(": PERF_RECORD_UNKNOWN\n") == 2


@pytest.mark.parametrize("branch_type", [8, 1 << 11 | 1], ids=["branches", "calls"])
def test_every_field_of_a_sample_as_perf_dumps_it(sonde, perf_new, branch_type):
    fields = (pd.IP | pd.TID | pd.TIME | pd.ADDR | pd.READ | pd.ID | pd.STREAM_ID | pd.PERIOD | pd.CALLCHAIN
              | pd.BRANCH_STACK | pd.WEIGHT_STRUCT | pd.DATA_SRC | TRANSACTION | REGS_INTR | pd.PHYS_ADDR
              | pd.DATA_PAGE_SIZE | CODE_PAGE_SIZE)
    rec = pd.Recording(pd.Event("cycles", pd.HARDWARE, 0, fields, read_format=1 | 2 | 4 | 16,
                                branch_sample_type=branch_type))
    chain = [2**64 - 32, pd.KERNEL, 7, 2**64 - 2048, 2**64 - 2176, 2**64 - 2560, pd.USER, 8]
    branches = [1, 2, 1 | 5 << 4 | 4 << 20 | 1 << 24, 3, 4, 0xe | 15 << 20 | 1 << 26, 5, 6, 1 << 40]
    rec.record(9, rec.words([0x400, 5 | 6 << 32, 100, 0x99, 1000, 1000, 7, 50, 51, 52, 1000, 3, len(chain), *chain,
                             3, *branches, 1 | 2 << 32 | 3 << 48, 0x1234, 0x55, 1, 0x777, 4096, 2 << 20]), 2)
    same_as_perf(sonde, perf_new, rec.write("perf.data"))


def test_a_groups_counts_are_dumped_once_and_printed_for_each_event(sonde):
    events = (pd.Event(name, config=config, sample_type=pd.IP | pd.TID | pd.TIME | pd.READ | pd.IDENTIFIER,
                       read_format=pd.FORMAT_ID | pd.FORMAT_GROUP) for config, name in enumerate(["a", "b"]))
    rec = pd.Recording(*events)
    rec.sample(5, 1, time=1, counts=[3, 4])
    rec.sample(5, 1, time=2, counts=[3, 4])
    first, second = records_of(sonde("script", "-D", "-F", "event,period", "-i", rec.write("perf.data")).stdout)
    assert ".... group nr 2\n..... id 00000000000003e8, value 0000000000000003\n" in first[2]
    assert first[2].split()[-4:] == ["3", "a:", "4", "b:"] and second[2].endswith("<not found>\n")


@pytest.mark.parametrize("options", [["-g", "--switch-events"], ["--call-graph", "dwarf,256", "-d", "-I"]],
                         ids=" ".join)
def test_perfs_own_recordings(sonde, perf_new, build, recording, options):
    data = recording("-e", "cpu-clock:u", *options, "--no-bpf-event", "--", build("layers.c"), 5, tool=perf_new)
    same_as_perf(sonde, perf_new, data)
    same_as_perf(sonde, perf_new, data, "script", "-F", "comm,tid,time,event")


def test_perf_dumps_our_recordings_alike(sonde, perf_new, build, recording):
    data = recording("-e", "cpu-clock:u", "-g", "--", build("layers.c"), 5)
    ours, theirs = ([each for each in comparable(tool("report", "-D", "-i", data).stdout) if each[1] == 9]
                    for tool in (sonde, perf_new))
    assert ours and ours == theirs


@pytest.mark.parametrize("name", ["perf.data.branch-4.14", "perf.data.weight_struct", "perf.data.i686-3.4",
                                  "perf.data.ctx_switch_namespaces-4.14", "perf.data.hybrid_topology",
                                  "perf.data.group_desc-4.14", "perf.data.lost_samples-4.4"])
def test_the_corpus(sonde, perf_new, corpus, name):
    """perf takes the kernel's and its modules' paths from the machine that it runs on."""
    ours, theirs = (re.sub(r"(?m)^ \.{6} dso: .*", "", tool(
        "report", "-D", "-i", corpus / "perf_data_converter" / name).stdout) for tool in (sonde, perf_new))
    assert comparable(ours) and comparable(ours) == comparable(theirs)


def many_records(seed, count=3000):
    generator = random.Random(seed)
    rec = pd.Recording(pd.Event(sample_type=pd.IP | pd.TID | pd.TIME | pd.RAW | pd.CPU))
    for time in range(1, count):
        rec.sample(5, time, time=time + generator.randrange(20), raw=generator.randbytes(generator.randrange(900)))
        if time % 100 == 0:
            rec.round()
        if time % 700 == 0:
            rec.records.append(rec.encode(71, rec.pack("QQQIiiI", 24, 0, 0, 0, 5, 0, 0)) + bytes(24))
    return rec


@pytest.mark.threads
@pytest.mark.parametrize("pipe", [False, True])
def test_each_record_is_shown_once_with_the_bytes_at_its_offset(sonde, pipe):
    path = many_records(1).write("perf.data", pipe=pipe)
    data = Path(path).read_bytes()
    text = sonde("report", "-D", "-i", path, env={"SONDE_THREADS": "4"}).stdout
    records = records_of(text)
    assert sorted(each[:2] for each in records) == [each[:2] for each in pd.walk(path)]
    assert all(bytes_of(rest) == data[at:at + struct.unpack_from("<H", data, at + 6)[0]] for at, _, rest in records)
    times = [int(time) for time in re.findall(r"(?m)^0 (\d+) .*PERF_RECORD_SAMPLE", text)]
    assert len(times) == 2999 and times == sorted(times)
    assert text.endswith(sonde("report", "--stats", "-i", path).stdout)
    unsorted = records_of(sonde("script", "--dump-unsorted-raw-trace", "-i", path).stdout)
    assert [each[:2] for each in unsorted] == [each[:2] for each in pd.walk(path)]


def test_a_compressed_record_has_the_offset_of_what_holds_it(sonde):
    rec = many_records(2, 600)
    path = rec.write("perf.data", compressed=2)
    text = sonde("report", "-D", "-i", path).stdout
    assert sorted(bytes_of(rest) for _, _, rest in records_of(text)) == sorted(rec.records)
    assert {each[0] for each in records_of(text)} == {at for at, _, _ in pd.walk(path)}
    assert text.endswith(sonde("report", "--stats", "-i", path).stdout)


def test_a_pipe_describes_itself(sonde):
    text = sonde("report", "-D", "-i", pd.varied_recording().write("perf.data", pipe=True)).stdout
    assert "PERF_RECORD_ATTR, type = 2" in text and "PERF_RECORD_FEATURE, # hostname : host\n" in text
    assert "PERF_RECORD_TRACING_DATA\n" in text


@pytest.mark.parametrize("make", [pd.varied_recording, rare_records])
def test_the_other_byte_order_has_the_same_fields(sonde, make):
    little, big = (re.sub(r"(?m)^\.  .*\n", "", sonde(
        "report", "-D", "-i", make(order).write("perf.data", pipe=True)).stdout) for order in "<>")
    assert little == big


def test_random_bodies_stay_text_and_end_with_their_records(sonde):
    generator = random.Random(3)
    rec = pd.Recording(pd.Event(read_format=15))
    rec.sample(5, 1, counts=[])
    for kind in [5, 11, 18, 20, 21, 22, 69, 70, *range(72, 81), 84, 85, 86] * 30:
        size = 8 * generator.randrange(50)
        rec.record(kind, bytes(generator.choice([0, 0, 1, 2, 3, 27, 255]) for _ in range(size)))
    for name in (b"a\x1b[2J\nb\xff", b"%s%n"):
        rec.comm(5, name)
        rec.mmap(5, 0, 4096, name)
    text = sonde("script", "-D", "-i", rec.write("a\x1b.data")).stdout
    assert len(records_of(text)) == len(rec.records)
    assert text.replace("\n", "").replace("\t", "").isprintable() and r"a\x1b[2J\x0ab\xff:5/5" in text


def test_what_comes_before_damage_is_dumped(sonde):
    rec = pd.varied_recording()
    whole = len(rec.records)
    rec.records.append(rec.pack("IHH", 9, 0, 2))
    result = sonde("report", "-D", "-i", rec.write("perf.data"), status=1)
    assert len(records_of(result.stdout)) == whole and "impossible size" in result.stderr


def test_filters_choose_the_records(sonde):
    text = sonde("report", "-D", "--pid", "101", "-i", pd.varied_recording().write("perf.data")).stdout
    assert re.findall(r"RECORD_SAMPLE.*?: (\d+)/", text) == ["101", "101"]
    assert "RECORD_FORK" in text and "RECORD_SWITCH" not in text


def test_the_other_commands_dump_alike(sonde):
    path = pd.varied_recording().write("perf.data")
    dump = sonde("report", "-D").stdout
    for command in ["annotate -D", "sched -D latency", "sched timehist -D", "sched map -D", "lock contention -D"]:
        assert sonde(*command.split()).stdout == dump
    assert sonde("diff", "-D", path, path).stdout == 2 * dump
    assert sonde("report", "-D", "--header").stdout == sonde("report", "--header-only").stdout + dump
    for command in ["report --json", "script --json", f"diff --fail-over 5 {path} {path}", "lock contention -p 1"]:
        assert "-D" in sonde.fails(*command.split(), "-D")
