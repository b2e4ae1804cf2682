"""`inject`, and the command lines of tools that drive `perf script`."""
import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from support.names import build_id, forget, place, stacks, symbols
from support.perfdata import BRANCH_STACK, PERIOD, RAW, TRACEPOINT, USER, Event, Recording
from support.report import KernelProfile, totals

pytestmark = pytest.mark.needs("events")


def test_jit_names_outlive_the_jitdump(sonde, perf, build, home):
    dump = perf("record", "-k", "mono", "-o", "perf.data", "--", build("tiny_jit.c"), "dump").stdout.strip()
    before = symbols(sonde)
    assert before["[.] first"] and before["[.] second"]
    sonde("inject", "--jit", "-i", "perf.data", "-o", "jit.data")
    os.unlink(dump)
    forget(home)
    assert symbols(sonde, data="jit.data") == before != symbols(sonde)
    assert sum(symbols(perf, data="jit.data").values()) == sum(before.values())


def test_build_ids_are_added_in_a_pipe(sonde, perf, run, build):
    program = build("layers.c")
    piped = perf("record", "-o", "-", "--", program, 30, text=False).stdout
    Path("perf.data").write_bytes(sonde("inject", "-b", input=piped, text=False).stdout)
    assert f"{build_id(run, program)} {program}\n" in sonde("buildid-list", "-i", "perf.data").stdout
    assert symbols(perf).most_common(1)[0][0] == "[.] hot_static"


@pytest.mark.parametrize("rebuilt", [False, True])
def test_another_build_never_lends_its_id(sonde, perf, run, build, rebuilt):
    program = place(build("layers.c"))
    perf("record", "--no-buildid", "-o", "perf.data", "--", program, 30)
    if rebuilt:
        program.write_bytes(build("layers.c", "-DHOT=renamed").read_bytes())
        os.utime(program, (0, os.stat("perf.data").st_mtime + 5))
    sonde("inject", "-b", "-i", "perf.data", "-o", "new.data")
    assert (build_id(run, program) in perf("buildid-list", "-i", "new.data").stdout) != rebuilt


@pytest.mark.parametrize("line", [
    "script", "script --force", "script --no-inline", "script --header -F +pid", "script -F +pid,+srcline --ns",
    "script -F comm,pid,tid,cpu,time,period,event,ip,sym,dso,trace", "script --demangle --max-stack 1024",
])
def test_a_collapser_makes_our_own_stacks_of_the_text(sonde, build, recording, line):
    data = recording("-e", "cpu-clock:u", "--sample-cpu", "-g", "--", build("layers.c"), 40)
    os.symlink(sonde.path, "perf")
    text = sonde.other("./perf")(*line.split(), "-i", data).stdout
    collapsed = Counter()
    for sample in re.sub("(?m)^#.*\n", "", text).strip().split("\n\n"):
        head, *frames = sample.splitlines()
        period = re.fullmatch(r"\S.+? +\d+(?:/\d+)? +\[\d+\] +[\d.]+: +(\d+) +\S+: *", head)[1]
        names = [re.match(r"\t *\w+ (.+?)(\+0x\w+)?( \(.*\))?$", frame)[1] for frame in frames if frame[0] == "\t"]
        collapsed[tuple(reversed(names))] += int(period)

    def hot(counted):
        return {stack: weight for stack, weight in counted.items() if "clock" not in stack and "hot_static" in stack}
    assert hot(collapsed) and hot(collapsed) == hot(stacks(sonde, *re.findall("--no-inline", line), data=data))


def mappings(tool, data):
    """(pid, build-id, path) of each mapping record of a process."""
    return re.findall(r"MMAP2? (\d+)/\d+: .*?(?:<(\w*)>)?\]: \S+ (.*)",
                      tool("script", "-i", data, "--show-mmap-events", "-F", "comm", "-G").stdout)


@pytest.mark.parametrize("pipe", [False, True])
def test_only_the_mappings_that_samples_need_stay(sonde, perf, tmp_path, pipe):
    rec = Recording(Event(sample_type=Event.sample_type | BRANCH_STACK))
    paths = ["/leaf", "/caller", "/branch", "/unused", "/in-child", "/tmp/jit-100.dump"]
    for index, path in enumerate(paths):
        rec.mmap(100, 0x1000 * (index + 1), 0x1000, path, time=1)
        rec.build_ids.append((path, bytes([index + 1] * 20)))
    rec.mmap(100, 0x9000, 0x1000, "/data", time=1, prot=3)
    rec.mmap(200, 0x1000, 0x1000, "/leaf", time=1)
    rec.fork(101, 100, time=2)
    rec.sample(100, 0x1010, time=3, callchain=[USER, 0x1010, 0x2010], branches=[(0x3010, 0x1000, 0)])
    rec.sample(101, 0x5010, time=4)
    rec.mmap(100, 0x1000, 0x1000, "/too-late", time=5)
    data = Path(rec.write(tmp_path / "a.data", pipe=pipe))
    Path("b.data").write_bytes(sonde("inject", "-B", input=data.read_bytes(), text=False).stdout)
    expected = [("100", f"{index + 1:02x}" * 20, path) for index, path in enumerate(paths) if path != "/unused"]
    assert mappings(sonde, "b.data") == mappings(perf, "b.data") == [*expected, ("100", "", "/data")]
    assert sonde("script", "-i", "b.data").stdout == sonde("script", "-i", data).stdout
    sonde("inject", "--mmap2-buildid-all", "-i", data, "-o", "all.data")
    assert [bool(identity) for _, identity, _ in mappings(perf, "all.data")] == [True] * 6 + [False, True, False]


@pytest.mark.parametrize("stacks_by", ["fp", "dwarf"])
def test_a_real_recording_loses_no_name_with_its_unused_mappings(sonde, perf, run, build, stacks_by):
    program = build("layers.c")
    perf("record", "--no-buildid", "--call-graph", stacks_by, "-e", "cpu-clock:u", "-F", 500, "-o", "perf.data", "--",
         program, 30)
    sonde("inject", "-B", "-i", "perf.data", "-o", "new.data")
    assert (build_id(run, program), str(program)) in [found[1:] for found in mappings(perf, "new.data")]
    for tool in (sonde, perf):
        assert tool("script", "--no-inline", "-i", "new.data").stdout == tool("script", "--no-inline").stdout != ""


def scheduler_events(sample_type=Event.sample_type | RAW):
    fields = [("pid_t pid", 8, 4, 1)]
    return [Event("sched:" + name, TRACEPOINT, 7 + index, sample_type, fields=fields, print_format='"%d", REC->pid')
            for index, name in enumerate(["sched_stat_sleep", "sched_switch", "sched_process_exit"])] + [Event()]


def test_sleeps_get_the_stack_of_their_switch(sonde, perf, tmp_path):
    rng = random.Random(1)
    profile = KernelProfile("abcd", *scheduler_events())
    for comm in "wxyz":
        profile.add(comm, "a", event=3)
    asleep, expected = {}, Counter()
    for _ in range(300):
        event, comm, other = rng.choice([0, 0, 1, 1, 2]), rng.choice("wxyz"), rng.choice("wxyz")
        name, period = rng.choice("bcd"), rng.randrange(1, 10**9)
        profile.add(comm, name, period, event,
                    raw=profile.recording.pack("HBBii", 7 + event, 0, 0, 0, profile.pids[other]))
        if event:
            asleep[comm] = name if event == 1 else None
        elif asleep.get(other):
            expected[other, "[k] " + asleep[other]] += period
    # As from two CPUs, a sleep may be stored before its switch.
    records = profile.recording.records
    records[20:] = records[20::2] + records[21::2]
    _, data, *names = profile.write(tmp_path / "a.data")
    for tool, output in ((sonde, "ours.data"), (perf, "theirs.data")):
        tool("inject", "-s", "-i", data, "-o", output)
    assert totals(sonde, "ours.data", "comm,sym", *names) == expected + Counter((comm, "[k] a") for comm in "wxyz")
    ours, theirs = (perf("script", "-F", "comm,tid,cpu,time,period,event,ip,sym", "-i", output, *names).stdout
                    for output in ("ours.data", "theirs.data"))
    assert sorted(ours.split("\n\n")) == sorted(theirs.split("\n\n"))


@pytest.mark.parametrize("events, message", [
    (scheduler_events()[1:], "lacks the second"), (scheduler_events()[:1], "lacks the first"),
    (scheduler_events((Event.sample_type | RAW) & ~PERIOD), "record with -T -P")])
def test_sleeps_need_their_events(sonde, tmp_path, events, message):
    _, data, *_ = KernelProfile("a", *events).add("x", "a").write(tmp_path / "a.data")
    assert message in sonde.fails("inject", "-s", "-i", data, "-o", "new.data")
    assert not Path("new.data").exists()
