"""`report --latency`, `-T`, `--tasks` and `--mmaps`: against what the test works out, and against perf."""
import random
import re
from collections import Counter

import pytest

from support.perfdata import CONTEXT_SWITCH, FORMAT_GROUP, FORMAT_ID, SAMPLE_ID_ALL, Event, Recording
from support.report import KernelProfile, body, rows, totals, words

SECOND = 10**9
MADE_UP = 0x2000  # in the misc of a fork


class Switching(KernelProfile):
    """Process 100, whose threads switch between the samples."""

    def __init__(self, names, command=("perf", "record", "--latency")):
        super().__init__(names, Event(flags=SAMPLE_ID_ALL | CONTEXT_SWITCH))
        self.recording.features[11] = Recording(cmdline=command).features[11]
        self.recording.comm(100, "app", exec=True, time=1)
        self.pids["app"] = 100
        self.parallelisms = []

    def now(self):
        return len(self.samples) * SECOND + len(self.recording.records)

    def switch(self, tid, out):
        self.recording.switch(100, out, tid, self.now())


def random_threads(seed, count):
    rng = random.Random(seed)
    profile = Switching([f"f{index}" for index in range(6)])
    running = {100}
    for _ in range(count):
        tid = rng.randrange(100, 104)
        if running != {tid}:
            profile.switch(tid, tid in running)
            running ^= {tid}
        profile.parallelisms.append(len(running))
        profile.add("app", sorted(rng.sample(profile.names, rng.randint(1, 3))), 12 * rng.randint(1, 10**5),
                    tid=rng.choice(sorted(running)))
    return profile


@pytest.mark.quick
@pytest.mark.threads
def test_latency_is_the_period_over_the_threads_that_ran(sonde, tmp_path):
    profile = random_threads(1, 5000)
    own, under, weights = Counter(), Counter(), Counter()
    for sample, threads in zip(profile.samples, profile.parallelisms):
        own[sample.stack[-1]] += sample.period // threads
        weights[sample.stack[-1]] += sample.period
        under.update({name: sample.period // threads for name in sample.stack})
    arguments = [*profile.write(tmp_path / "a.data"), "-s", "sym", "--latency"]
    [event] = sonde.json("report", "--json", *arguments)["events"]
    assert [row["symbol"] for row in event["rows"]] == [name for name, _ in under.most_common()]
    for row in event["rows"]:
        name, elapsed = row["symbol"], sum(own.values())
        assert (row["self"], row["latency_percent"], row["latency_children_percent"]) == (
            weights[name], round(100 * own[name] / elapsed, 4), round(100 * under[name] / elapsed, 4))
    graph = body(sonde("report", *arguments, "--no-children", "-S", "f5", "-g", "folded,0,period").stdout)
    assert sum(int(line.split()[0]) for line in graph.splitlines()[1:]) == own["f5"]


@pytest.mark.parametrize("options", [
    "--no-children", "-s sym -g none", "--latency -g none -s sym", "--latency -g none --no-children -n",
    "-g none --no-children -s parallelism,sym", "-g none --no-children -s latency,sym",
    "-g none --no-children -s latency,parallelism,sym -H", "-g none --no-children -F overhead,latency,sym",
    "-g none --no-children -s overhead,sym --latency", "-g none --no-children --latency --parallelism 1,3-4",
    "-g none --no-children --parallelism 2 --percentage relative",
])
def test_latency_gives_perfs_text(sonde, perf_new, tmp_path, options):
    arguments = ["report", "--stdio", *random_threads(2, 300).write(tmp_path / "a.data"), *options.split()]
    ours, theirs = (tool(*arguments).stdout for tool in (sonde, perf_new))
    assert words(ours) == words(theirs) != []
    assert len({tuple(re.search("(?m)^#.*Latency.*", text)[0].split()) for text in (ours, theirs)}) == 1


def parallelisms(sonde, profile, path):
    arguments = profile.write(path)
    return [int(count) for _, count in rows(sonde(
        "report", *arguments, "--no-children", "-g", "none", "-F", "time,parallelism", "-t", "\t").stdout)]


def test_parallelism_survives_what_was_not_recorded(sonde, tmp_path):
    profile = Switching(["main"])
    profile.add("app", "main", tid=101).add("app", "main", tid=102)  # they already ran
    profile.switch(103, out=True)  # so did this one
    profile.add("app", "main")
    profile.switch(101, out=False)  # after a lost switch
    profile.switch(0, out=False)  # the idle task
    profile.add("app", "main")
    profile.recording.exit(100, tid=102, time=profile.now())
    profile.switch(102, out=False)
    profile.add("app", "main")
    profile.recording.exit(100, time=profile.now())
    profile.recording.comm(100, "app", exec=True, time=profile.now())  # by thread 101
    profile.add("app", "main")
    for tid in range(200, 210):
        profile.switch(tid, out=False)
    profile.add("app", "main")
    assert parallelisms(sonde, profile, tmp_path / "a.data") == [2, 3, 3, 3, 2, 1, 4]


def attached_recording(has_rounds):
    """Some 20 MB from four CPUs, each of whose buffers is written in one piece. Returns the samples by parallelism.

    Threads run before the recording begins, and the one on the last CPU never switches.
    """
    rng = random.Random(7)
    recording = Recording(Event(flags=SAMPLE_ID_ALL | CONTEXT_SWITCH))
    on_cpu, waiting, seen, expected, time = [101, 102, 103, 104], [105, 106], set(), Counter(), 0
    for number in range(40):
        start, cpus = len(recording.records), []
        for _ in range(400):
            time += 1
            cpu = rng.randrange(3 if number < 20 else 4)
            tid = on_cpu[cpu]
            if not tid:
                on_cpu[cpu] = waiting.pop(rng.randrange(len(waiting)))
                seen.add(on_cpu[cpu])
                recording.switch(100, False, on_cpu[cpu], time)
            elif cpu < 3 and rng.random() < 0.1:
                on_cpu[cpu] = None
                waiting.append(tid)
                recording.switch(100, True, tid, time)
            else:
                seen.add(tid)
                expected[str(len(seen.intersection(on_cpu)))] += 1
                recording.sample(100, 0x1000, tid, time, callchain=[0x1000] * 180)
            cpus.append(cpu)
        order = rng.sample(range(4), 4)
        stored = sorted(zip(cpus, recording.records[start:]), key=lambda pair: order[pair[0]])
        recording.records[start:] = [record for _, record in stored]
        if has_rounds:
            recording.round()
    return recording, expected


@pytest.mark.threads
@pytest.mark.parametrize("has_rounds, shape", [(True, {}), (False, {}), (True, {"pipe": True}),
                                               (True, {"compressed": 1})])
def test_parallelism_of_records_that_are_not_in_order(sonde, tmp_path, has_rounds, shape):
    recording, expected = attached_recording(has_rounds)
    recording.write(tmp_path / "a.data", **shape)
    assert totals(sonde, "a.data", "parallelism") == expected and len(expected) == 4
    assert re.search(rf"SAMPLE events: +{expected.total()} ", sonde("report", "--stats", "-i", "a.data").stdout)
    times = sonde("script", "--ns", "-F", "time", "-i", "a.data").stdout.split()
    assert times == sorted(times) and len(times) == expected.total()


def test_latency_is_shown_if_it_was_recorded_for(sonde, tmp_path):
    arguments = Switching(["main"], ["perf", "record", "--switch-events", "--", "app", "--latency"]).add(
        "app", "main").write(tmp_path / "a.data")
    assert "Latency" not in sonde("report", *arguments).stdout
    assert "Latency" in sonde("report", *arguments, "--latency").stdout
    assert "least parallelism is 1" in sonde.fails("report", *arguments, "--parallelism", "0-2")
    plain = KernelProfile(["main"]).add("app", "main").write(tmp_path / "b.data")
    for options in ("--latency", "--parallelism 1", "-s parallelism", "-F latency,sym"):
        assert "record with --latency" in sonde.fails("report", *plain, *options.split())


def test_waits_have_no_latency(sonde, tmp_path):
    profile = Switching(["main"]).add("app", "main")
    profile.recording.events[0].name = "wall-clock"
    arguments = profile.write(tmp_path / "a.data")
    assert "Latency" not in sonde("report", *arguments).stdout
    assert "in place of --wall" in sonde.fails("report", *arguments, "--latency")
    assert "expected numbers" in sonde.fails("report", *arguments, "--parallelism", "")


def test_a_limit_keeps_a_row_that_either_share_reaches(sonde, tmp_path):
    profile = Switching(["serial", "wide", "rare"]).add("app", "serial", 100).add("app", "rare", 1)
    for tid in (101, 102, 103):
        profile.switch(tid, out=False)
    profile.add("app", "wide", 396)
    assert rows(sonde("report", *profile.write(tmp_path / "a.data"), "--latency", "--no-children", "-g", "none", "-s",
                      "sym", "--percent-limit", 49.8, "-t", "\t").stdout) == [
        ["50.00%", "20.12%", "[k] serial"], ["49.50%", "79.68%", "[k] wide"]]


@pytest.mark.needs("events")
def test_perf_reads_our_latency_recording_alike(sonde, perf_new, build, recording):
    data = recording("--latency", "-e", "cpu-clock:u", "--", build("layers.c"), 40)
    assert "Latency" in sonde("report", "-i", data).stdout
    assert set(totals(sonde, data, "parallelism")) == {"1"}
    assert sum(totals(sonde, data, "parallelism").values()) == sum(totals(perf_new, data, "parallelism").values())


def test_threads_stay_apart_where_something_looks_at_them(sonde, tmp_path):
    profile = KernelProfile(["main"]).add("app", "main", 1)
    profile.recording.comm(100, "app", tid=101)
    _, data, *names = profile.add("app", "main", 2, tid=101).add("app", "main", 4, tid=102).write(tmp_path / "a.data")
    assert totals(sonde, data, "comm", *names) == {"app": 3, ":102": 4}
    assert totals(sonde, data, "comm", "--tid", 101, *names) == {"app": 2}
    assert totals(sonde, data, "pid", *names) == {"100:app": 1, "101:app": 2, "102::102": 4}


def counted(read_format=FORMAT_ID):
    rec = Recording(Event(read_format=read_format), Event("page-faults", config=2, read_format=read_format))
    rec.comm(100, "app")
    rec.sample(100, 0x1000, time=1)
    return rec


def add_count(rec, tid, event, value, time):
    rec.sideband(8, rec.pack("iiQQ", 100, tid, value, rec.id_of(event)), 100, tid, time, event=event)


def test_thread_counts_are_perfs(sonde, perf, tmp_path):
    rec = counted()
    for time, (tid, event, value) in enumerate([(102, 0, 10**12), (102, 1, 7), (101, 0, 5), (102, 0, 1), (101, 1, 0)]):
        add_count(rec, tid, event, value, 10 + time)
    data = rec.write(tmp_path / "a.data")
    ours, theirs = (tool("report", "--stdio", "-T", "-i", data).stdout.partition("# PID")[2] for tool in (sonde, perf))
    assert ours == theirs == "  TID      cpu-clock  page-faults\n  100  102  1000000000001            7\n" \
                             "  100  101              5            0\n"
    ours, theirs = (tool("report", "--stdio", "-T", "--pretty", "raw", "-i", data).stdout.partition("# PID")[2]
                    for tool in (sonde, perf))
    assert ours.split() == theirs.split() and len(ours.splitlines()) == 5
    assert sonde.json("report", "-T", "--json", "--tid", 101, "-i", data)["threads"] == [
        {"pid": 100, "tid": 101, "counts": [{"event": "cpu-clock", "count": 5}, {"event": "page-faults", "count": 0}]}]


def test_thread_counts_of_a_group_and_of_none(sonde, tmp_path):
    rec = counted(FORMAT_ID | FORMAT_GROUP)
    assert "record with -s" in sonde("report", "-T", "-i", rec.write(tmp_path / "a.data")).stderr
    for tid, members in ((101, 2), (-1, 2), (102, 2**60)):
        rec.sideband(8, rec.pack("ii5Q", 100, tid, members, 30, rec.id_of(0), 4, rec.id_of(1)), 100, tid, 5)
    text = sonde("report", "-T", "-i", rec.write(tmp_path / "a.data")).stdout
    assert text.partition("page-faults\n")[2].splitlines()[0].split() == ["100", "101", "30", "4"]
    assert " -1 " not in text


@pytest.mark.needs("events")
@pytest.mark.parametrize("recorder", ["sonde", "perf"])
def test_thread_counts_of_a_real_recording(sonde, perf, recording, recorder):
    data = recording("-s", "-e", "page-faults", "--", "sh", "-c", "/bin/true; /bin/true; :",
                     tool=perf if recorder == "perf" else sonde)
    ours, theirs = (re.split(r"# +PID", tool("report", "--stdio", "-T", "-i", data).stdout)[1]
                    for tool in (sonde, perf))
    assert ours == theirs and len(ours.splitlines()) >= 3


def family():
    rec = Recording()
    rec.comm(100, "make", time=1)
    rec.mmap(100, 0x400000, 0x5000, "/bin/make", time=2)
    rec.mmap(100, 0x401000, 0x1000, "/lib/patch.so", offset=0x3000, time=3)
    rec.fork(300, 100, time=5)
    rec.comm(100, "listed", tid=101)
    rec.fork(100, 100, tid=101, time=6)
    rec.fork(200, 300, time=8)
    rec.comm(200, "cc", time=9, exec=True)
    rec.mmap(200, 0x500000, 0x1000, "/bin/cc", time=10, build_id=b"\1" * 20)
    rec.comm(300, "sh", time=7)  # came late
    rec.mmap(100, 0x600000, 0x1000, "/lib/late.so", time=11)
    rec.sample(100, 0x400010, time=12)
    return rec


@pytest.mark.parametrize("pipe", [False, True])
def test_tasks_are_perfs(sonde, perf_new, tmp_path, pipe):
    ours = sonde("report", "--tasks", "-i", family().write(tmp_path / "a.data", pipe=pipe)).stdout
    assert ours == perf_new("report", "--tasks", "-i", family().write(tmp_path / "b.data")).stdout
    assert [line.partition("|")[2] for line in ours.splitlines()[1:]] == ["swapper", " make", "  make", "  sh", "   cc"]


def test_mappings_are_those_that_a_process_ended_with(sonde, perf_new, tmp_path):
    data = family().write(tmp_path / "a.data")
    ours, theirs = (tool("report", "--mmaps", "-i", data).stdout for tool in (sonde, perf_new))
    # perf calls every mapping shared, and keeps those from before an exec.
    assert ours.partition("|   cc")[0] == theirs.partition("|   cc")[0].replace("r-xs", "r-xp")
    assert "402000-405000 r-xp 00002000 0 /bin/make" in ours and ours.count("late.so") == 2
    assert sonde("report", "--mmaps", "-i", data, "-c", "cc").stdout.split()[5:] == [
        "200", "200", "300", "|", "cc", "500000-501000", "r-xp", "00000000", "01" * 20, "/bin/cc"]


def test_tasks_whose_ids_come_again_or_form_a_ring(sonde, tmp_path):
    rec = Recording()
    for child, parent in ((10, 11), (11, 10)):
        rec.sideband(7, rec.pack("iiiiQ", child, parent, child, parent, 0), parent, misc=MADE_UP)
    for time, name in ((1, "first"), (4, "second")):
        rec.fork(20, 10, time=time)
        rec.comm(20, name, time=time + 1)
        rec.exit(20, 10, time=time + 2)
    lines = sonde("report", "--tasks", "-i", rec.write(tmp_path / "a.data")).stdout.splitlines()[1:]
    assert sorted(line.partition("|")[2].strip() for line in lines) == [":10", ":11", "first", "second", "swapper"]


@pytest.mark.parametrize("name", ["perf_data_converter/perf.data.callgraph_and_branch-3.8",
                                  "perf_data_converter/perf.data.forkexit-3.4",
                                  "perf_data_converter/perf.data.weight_struct"])
def test_real_tasks_are_perfs(sonde, perf_new, corpus, name):
    ours, theirs = (tool("report", "--tasks", "-f", "-i", corpus / name).stdout for tool in (sonde, perf_new))
    assert ours == theirs
