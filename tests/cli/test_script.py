"""`script`, against perf's text and against recordings whose contents are known."""
import random
import re
import struct

import pytest

from support import perfdata as pd
from support.report import KernelProfile

ALL_RECORDS = [f"--show-{kind}-events" for kind in ("task", "mmap", "switch", "lost", "namespace", "cgroup", "bpf")]


@pytest.fixture
def stacks(tmp_path):
    profile = KernelProfile(["main", "middle", "leaf", "other"])
    profile.add("app", "main middle leaf", period=5)
    profile.add("tool", "main other", period=7, cpu=1)
    profile.add("app", "main middle", period=9)
    return profile.write(tmp_path / "perf.data")


@pytest.mark.quick
def test_the_default_layout(sonde):
    assert sonde("script", "-i", pd.varied_recording().write("perf.data")).stdout == (
        "app     100 [000]     0.000004:          7 cpu-clock: \n"
        "\t          400010 [unknown] (/bin/app)\n"
        "\t          500200 [unknown] (/lib/other.so)\n\n"
        "app     101 [001]     0.000005:         11 cpu-clock: \n"
        "\tffffffff80000010 [unknown] ([kernel.kallsyms])\n"
        "\t          400020 [unknown] (/bin/app)\n\n"
        "app     100 [000]     0.000006:         13    cycles: \n"
        "\t          400030 [unknown] (/bin/app)\n"
        "\t               0 [cut: binary not found] ([unknown])\n\n"
        "             app     101 [000]     0.000007:  app:step: count=-3 name=abc A\n")


@pytest.mark.parametrize("options", [
    [], ["-G"], ["--ns"], ["--no-inline"], ["--max-stack", "1"], ["--reltime"], ["--deltatime"], ["-F", "+pid,+misc"],
    ["-F", "-ip,-sym,-symoff,-dso"], ["-F", "ip"], ["-F", "comm,pid,ip,sym,dsoff"],
    ["-F", "sw:event,period"], ["-G", "-F", "+srcline"],
    ["--time", "10%-60%"], ["--stop-bt", "hot_static"], ["-G", *ALL_RECORDS],
], ids=" ".join)
def test_the_same_bytes_as_a_current_perf(sonde, perf_new, build, recording, options):
    program = build("layers.c", "-fno-omit-frame-pointer")
    data = recording("-e", "cpu-clock:u", "-g", "--switch-events", "--no-bpf-event", "--", program, 40,
                     tool=perf_new)

    def own_code(tool):
        """The two choose different aliases in the C library, and may have different debug files for it."""
        text = tool("script", "-i", data, "-S", "hot_static", *options).stdout
        return re.sub(r"(?m)^.*( 7[0-9a-f]{11}\b|\(/usr/lib|\[vdso\]).*\n(  \S+\n)?", "", text)
    assert len(own_code(sonde)) > 1000
    assert own_code(sonde) == own_code(perf_new)


def test_the_same_words_as_the_distributions_perf(sonde, perf, build, recording):
    data = recording("-e", "cpu-clock:u", "--", build("layers.c"), 40, tool=perf)
    ours, theirs = (tool("script", "-i", data, "-S", "hot_static", "--show-task-events").stdout
                    for tool in (sonde, perf))
    assert ours.count("hot_static+0x") > 50 and ours.split() == theirs.split()


def test_stack_dumps_are_unwound_with_inlines_and_lines(sonde, perf, build, recording):
    data = recording("-e", "cpu-clock:u", "--call-graph", "dwarf", "--", build("layers.c"), 40, tool=perf)
    text = sonde("script", "-i", data, "-F", "ip,sym,srcline").stdout
    assert re.search(r"inner_inline\n  layers.c:15 \(inlined\)\n\t +\w+ outer_inline\n  layers.c:21 \(inlined\)\n"
                     r"\t +\w+ hot_static\n  layers.c:32\n\t +\w+ main\n  layers.c:38\n", text)
    assert "inline" not in sonde("script", "-i", data, "--no-inline").stdout
    assert "/tests/programs/layers.c:" in sonde("script", "-i", data, "-F+srcline", "--full-source-path").stdout


@pytest.mark.parametrize("options, periods", [
    (["--comms", "tool"], [7]), (["--pid", "100"], [5, 9]), (["--tid", "101"], [7]), (["-C", "1"], [7]),
    (["--time", "1.5,"], [7, 9]), (["-S", "leaf,middle"], [5, 9]), (["--dsos", "nothing"], []),
])
def test_filters(sonde, stacks, options, periods):
    assert list(map(int, sonde("script", *stacks, "-F", "period", *options).stdout.split())) == periods


def test_fields_by_type_and_as_people_type_them(sonde):
    pd.varied_recording().write("perf.data")
    assert sonde("script", "-F", " Period, EVENT ", "-F", "hw:", "-F", "trace:-period,+trace").stdout.split() == [
        "7", "cpu-clock:", "11", "cpu-clock:", "app:step:", "count=-3", "name=abc", "A"]


@pytest.mark.parametrize("fields, words", [
    ("comm,timme", "did you mean 'time'"), ("+pid,comm", "either list the fields"), ("sw:trace", "only tracepoints"),
    ("bad:ip", "not a type"), ("", "expected fields"), ("+insn", "'insn'"), ("+phys_addr", "--phys-data"),
])
def test_bad_fields(sonde, fields, words):
    assert words in sonde.fails("script", "-i", pd.varied_recording().write("perf.data"), "-F", fields)


def test_switching_on_and_off(sonde):
    rec = pd.Recording(pd.Event("work"), pd.Event("on"), pd.Event("off"))
    for number, event in enumerate([0, 1, 0, 0, 2, 0, 1, 0]):
        rec.sample(1, 1, time=number + 1, period=number, event=event)
    options = ["script", "-i", rec.write("perf.data"), "-F", "period", "--switch-on", "on", "--switch-off", "off"]
    assert sonde(*options).stdout.split() == list("237")
    assert sonde(*options, "--show-on-off-events").stdout.split() == list("123467")


@pytest.mark.threads
def test_time_order_across_cpus_and_changing_mappings(sonde):
    generator = random.Random(2)
    rec, expected, path = pd.Recording(), [], None
    for start in range(1, 20000, 500):
        rec.mmap(100, 0x1000, 0x1000, path := f"/lib/{start}.so", time=start * 10 - 1)
        times = [time * 10 for time in range(start, start + 500)]
        expected += [f"{time} ({path})" for time in times]
        for time in sorted(times, key=lambda _: generator.randrange(4)):
            rec.sample(100, 0x1010, time=time, period=time, callchain=[pd.USER, 0x1010])
        rec.round()
    words = sonde("script", "-i", rec.write("perf.data"), "-F", "period,ip,dso").stdout.split()
    assert [f"{period} {dso}" for period, dso in zip(words[::3], words[2::3])] == expected


def test_hostile_names_keep_the_shape(sonde):
    rec = pd.Recording(pd.Event("a\nb"))
    rec.comm(100, b"x\x1b[31m\n\xff")
    rec.mmap(100, 0x1000, 0x1000, b"/a\nb\x07")
    rec.sample(100, 0x1010, time=1, callchain=[pd.USER, 0x1010])
    text = sonde("script", "-i", rec.write("perf.data"), *ALL_RECORDS, text=False).stdout.decode()
    assert text.count("\n") == 5 and not re.search("[\x00-\x08\x0b-\x1f]", text)


FIELDS = [("int i", 8, 4, 1), ("unsigned char b", 12, 1, 0), ("short h", 14, 2, 1), ("unsigned long l", 16, 8, 0),
          ("char s[8]", 24, 8, 0), ("__u8 a[16]", 32, 16, 0), ("__data_loc char[] d", 48, 4, 0),
          ("__data_loc char[] far", 52, 4, 0), ("int outside", 6000, 4, 1)]
RAW = (struct.pack("<HBBi", 7, 0, 0, 1) + struct.pack("<iBxhQ8s", -5, 200, -2, 2**64 - 16, b"text") + bytes(range(16))
       + struct.pack("<II", 4 << 16 | 56, 900 << 16 | 9000) + b"dyn\0")


@pytest.mark.parametrize("arguments, text", [
    ('"%d %u %x %hd %lu %ld", REC->i, REC->i, REC->i, REC->h, REC->l, REC->l',
     f"-5 4294967291 fffffffb -2 {2**64 - 16} -16"),
    ('"[%5d|%-5d|%05d|%#x|%.4u|%o|%c|100%%]", REC->i, REC->i, REC->i, REC->b, REC->b, REC->b, 65',
     "[   -5|-5   |-0005|0xc8|0200|310|A|100%]"),
    ('"%s|%6s|%.2s|%.*s|\\"%s\\"", REC->s, REC->s, REC->s, 1, __get_str(d), __get_str(d)', 'text|  text|te|d|"dyn"'),
    ('"%d %d %s %u", (REC->b >> 3) + 2 * 3, REC->a[3], REC->i < 0 ? "neg" : "pos", (u8)REC->l', "31 3 neg 240"),
    ('"%s %s", __print_flags(REC->b, "|", {8, "A"}, {64, "B"}, {1, "C"}), __print_symbolic(REC->b, {200, "X"})',
     "A|B|0x80 X"),
    ('"%s %s %s", __print_hex(REC->a, 3), __print_array(REC->a, 2, 2), __print_dynamic_array(d, 1)',
     "00 01 02 {0x100,0x302} {0x64,0x79,0x6e,0x0}"),
    ('"%pI4 %pI6c %pM %p", REC->a, REC->a, REC->a, REC->l',
     "0.1.2.3 1:203:405:607:809:a0b:c0d:e0f 00:01:02:03:04:05 0xfffffffffffffff0"),
    ('"[%s] %d %d %d", __get_str(far), REC->outside, REC->a[99], REC->i / REC->outside', "[] 0 0 0"),
    ('"%d %d", REC->i + KERNEL_CONSTANT, -(int)sizeof(u16) * 2 - ~0', "? -3"),
    ('"%d", ' + "(" * 5000 + "1" + ")" * 5000, "i=-5 b=200"),
    ('"%s", __print_symbolic(REC->b, {1 / 0, "X"', "i=-5 b=200"),
    ('"%d", kernel_function(REC->i)', "i=-5 b=200 h=-2 l=18446744073709551600 s=text"),
], ids=lambda text: text[:30])
def test_print_formats(sonde, arguments, text):
    rec = pd.Recording(pd.Event("a:b", pd.TRACEPOINT, 7, pd.TID | pd.RAW, fields=FIELDS, print_format=arguments))
    rec.sample(1, 0, raw=RAW)
    assert sonde("script", "-i", rec.write("perf.data"), "-F", "trace").stdout.startswith(text)


@pytest.mark.needs("tracefs", "root")
@pytest.mark.parametrize("recorder", ["sonde", "perf"])
def test_real_tracepoints_read_as_in_perf(sonde, perf, request, recorder):
    request.getfixturevalue(recorder)(
        "record", "-o", "perf.data", "-e", "raw_syscalls:*,sched:sched_process_exec,sched:sched_process_fork,"
        "signal:signal_generate,task:task_newtask", "--", "sh", "-c", "/bin/true; /bin/true")
    ours, theirs = (tool("script", "-i", "perf.data").stdout for tool in (sonde, perf))
    assert "filename=/bin/true" in ours and ours.split() == theirs.split()


def test_branch_records_have_names(sonde, tmp_path):
    profile = KernelProfile(["caller", "callee"], pd.Event(sample_type=pd.Event.sample_type | pd.BRANCH_STACK))
    source, target = profile.address("caller"), profile.address("callee")
    profile.add("app", "callee", branches=[(source, target, 2 | 9 << 4 | 4 << 20)])
    options = profile.write(tmp_path / "perf.data")
    assert sonde("script", *options, "-F", "brstacksym").stdout == "caller+0x10/callee+0x10/P/-/-/9/CALL/- \n"
    assert sonde("script", *options, "-F", "brstack").stdout == f" {source:#x}/{target:#x}/P/-/-/9/CALL/- \n"
