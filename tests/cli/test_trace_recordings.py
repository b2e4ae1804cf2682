"""`sonde trace -i` and `sonde trace record`: against a live trace, known answers, perf and made-up files."""
import json
import os
import platform
import random
import re
import struct
import sys
from collections import Counter
from pathlib import Path

import pytest

from support import perfdata
from support.tracing import counts, hits, probes_on, rows

system_calls = pytest.mark.needs("root", "tracefs")
probes = pytest.mark.needs("uprobes")
FILE = ("-i", "perf.data")
READ, WRITE = (63, 64) if platform.machine() == "aarch64" else (0, 1)
MISSING = [f"missing-{n}" for n in range(100)] + ["missing-long".ljust(3000, "/"), "missing-untouched",
                                                  "missing-in-thread", "missing-in-child"]


@pytest.fixture
def file_calls(build):
    return build("file_calls.c", "-static")


def without(found, *keys):
    return [{key: value for key, value in hit.items() if key not in keys} for hit in found]


@system_calls
@pytest.mark.parametrize("options", [(), ("-z",), ("-g",), ("--overwrite", "-m", "16M"), ("-e", "open*")])
def test_paths_are_recorded(sonde, file_calls, options):
    sonde("trace", "record", *options, "--", file_calls, status=7)
    assert [hit["filename"] for hit in hits(sonde, *FILE, "-e", "open*", "--failure")] == MISSING
    assert ("mmap" in counts(sonde, "syscall", *FILE)) == ("-e" not in options)


@system_calls
def test_a_pipe_has_paths_too(sonde, file_calls):
    piped = sonde("trace", "record", "-o", "-", "--", file_calls, status=7, text=False).stdout
    assert [hit["filename"] for hit in hits(sonde, "-i", "-", "-e", "openat", "--failure", input=piped)] == MISSING


@system_calls
@pytest.mark.parametrize("question", [
    ("--by", "comm,syscall,errno"), ("-e", "openat,rename*,execve", "--by", "filename,newname,sym"),
    ("-e", "write,read", "--by", "fd", "--sum", "ret", "--hist", "count"),
    ("--filter", 'filename ~ "missing-1*" && ret < 0', "--by", "filename"), ("-e", "!futex", "--by", "stack")])
def test_system_calls_get_the_answers_of_a_live_trace(sonde, file_calls, question):
    def answer(*args, **options):
        # Whether a thread has to wait for another depends on the scheduler.
        return sorted(json.dumps(row) for row in rows(sonde, *question, *args, **options)
                      if row.get("syscall") != "futex")

    sonde("trace", "record", *["-g"] * ("stack" in question), "--", file_calls, status=7)
    assert answer(*FILE) == answer("--", file_calls, status=7) != []


@system_calls
def test_arguments_keep_their_names_without_tracefs(sonde, perf, file_calls, tmp_path):
    sonde("trace", "record", "--", file_calls, status=7)
    perf("trace", "record", "-o", "theirs.data", "--", file_calls, status=None)
    elsewhere = {"SONDE_TRACEFS": tmp_path / "nowhere"}
    ours = sonde("trace", *FILE, "-S", env=elsewhere)
    assert 'openat(dfd: CWD, filename: "made", flags: RDWR|CREAT|CLOEXEC, mode: 0640) = 3' in ours.stdout
    assert re.search(r"\n +openat +103 +102 ", ours.stdout) and not ours.stderr
    theirs = sonde("trace", "-i", "theirs.data", env=elsewhere)
    assert "exit_group(arg0: 0x7, " in theirs.stdout and "arg0 to arg5" in theirs.stderr


@system_calls
@pytest.mark.parametrize("peer", ["perf", "perf_new"])
@pytest.mark.parametrize("ours", [True, False])
def test_perf_sums_the_same_file_alike(sonde, file_calls, peer, ours, request):
    perf = request.getfixturevalue(peer)
    (sonde if ours else perf)("trace", "record", "-o", "perf.data", "--", file_calls, status=None)
    text = perf("trace", *FILE, "-s").stderr
    theirs = re.search(r"\n +openat +103 +102 +(\S+) +(\S+) +\S+ +(\S+)", text).groups()
    row, = (row for row in rows(sonde, *FILE, "-s")
            if (row["syscall"], row["count"], row["errors"]) == ("openat", 103, 102))
    assert [row[name] / 1e6 for name in ("sum", "min", "max")] == pytest.approx(list(map(float, theirs)), abs=0.0006)
    assert perf("script", *FILE).stdout.count("sys_enter") == len(hits(sonde, *FILE, "-e", "raw_syscalls:sys_enter"))


@system_calls
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs gcc -m32")
@pytest.mark.parametrize("ours", [True, False])
def test_calls_of_a_32_bit_program_take_no_other_names(sonde, perf, run, ours):
    """Its getpid has the number of x86-64's writev."""
    Path("a.c").write_text("int getpid(void); int main(void) { for (int i = 0; i < 7; i++) getpid(); return 0; }")
    run("gcc", "-m32", "a.c")
    (sonde if ours else perf)("trace", "record", "-o", "perf.data", "--", "sh", "-c", "./a.out; true", status=None)
    calls = {row["syscall"]: row["count"] for row in rows(sonde, *FILE, "-s")}
    assert calls["syscall32_20"] == 7 and "writev" not in calls and "wait4" in calls


@system_calls
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs gcc -m32")
def test_names_that_miss_a_32_bit_program_are_said_to(sonde, run):
    run("gcc", "-m32", "-xc", "-", input="int main(void) { return 0; }")
    stap = ["stap", "--target-only", "-c", "./a.out", "-e"]
    assert "32-bit program" in sonde("trace", "-e", "read", "./a.out").stderr
    assert "only syscall_any sees" in sonde(*stap, "probe syscall.read { log(name) }").stderr
    for result in (sonde("trace", "./a.out"), sonde(*stap, "probe syscall_any { log(name) }")):
        assert "32-bit program" not in result.stderr and "syscall32_3" in result.stdout + result.stderr
    assert "32-bit program" not in sonde("trace", "-e", "read", "true").stderr


@system_calls
def test_events_are_recorded_beside_system_calls_and_chosen_by_name(sonde, file_calls):
    sonde("trace", "record", "-e", "sched:sched_process_exit,page-faults", "--", file_calls, status=7)
    everything = counts(sonde, "event", *FILE)
    assert {"openat", "page-faults"} <= set(everything) and "sched:sched_process_exec" not in everything
    assert counts(sonde, "event", *FILE, "-e", "page-faults,*exit") == {
        name: everything[name] for name in ("page-faults", "sched:sched_process_exit", "exit")}
    assert "did you mean 'page-faults'" in sonde.fails("trace", *FILE, "-e", "page-fault")


@probes
def test_probes_get_the_answers_of_a_live_trace(sonde, perf, build):
    program = build("orders.c")
    probe = ("--probe", "handle order->id order->change order->name:string")
    sonde("trace", "record", *probe, "-g", "--", program, 200)
    assert not probes_on(program)
    varying = ("time", "pid", "tid", "cpu")
    assert without(hits(sonde, *FILE), *varying) == without(hits(sonde, *probe, "-g", "--", program, 200), *varying)
    question = ("--by", "name,stack", "--sum", "change", "--filter", "id >= 50")
    live = sonde("trace", *probe, *question, program, 200).stdout
    assert sonde("trace", *FILE, "-e", "handle", *question).stdout == live
    assert len(hits(sonde, *FILE, "--max-events", 7)) == 7
    assert perf("script", *FILE).stdout.count("probe_orders:handle") == 200
    sonde("trace", "record", *probe, "--filter", "id < 30", "--", program, 200)
    assert [hit["id"] for hit in hits(sonde, *FILE)] == list(range(30))


def in_bursts(*command):
    """A command that keeps stopping its recorder, so that small rings overflow again and again."""
    return sys.executable, "-c", """if True:
        import os, signal, subprocess, sys, time
        child = subprocess.Popen(sys.argv[1:])
        while child.poll() is None:
            for sent, pause in (signal.SIGSTOP, 0.004), (signal.SIGCONT, 0.002):
                os.kill(os.getppid(), sent)
                time.sleep(pause)""", *command


def assert_true_durations(found):
    known = {n: (least, most) for n, least, most
             in (map(int, line.split()) for line in Path("bounds").read_text().splitlines())}
    for row in found:
        assert row["count"] == 1 and known[row["n"]][0] <= row["max"] <= known[row["n"]][1], row


@probes
@pytest.mark.parametrize("function, calls, returns", [("descend", 1500, 1500), ("risky", 200, 100)])
def test_recorded_calls_get_their_own_durations(sonde, build, function, calls, returns):
    program = build("timed_calls.cc")
    sonde("trace", "record", "--latency", f"{function} n", "--latency", "main", program, function, calls)
    found = rows(sonde, *FILE, "-e", function, "--by", "n")
    assert len(found) == returns
    assert_true_durations(found)
    assert counts(sonde, "event", *FILE) == {function: returns, "main": 1}


@probes
@pytest.mark.parametrize("piped", [False, True])
def test_recorded_losses_are_told_and_give_no_false_duration(sonde, build, piped):
    program = build("timed_calls.cc")
    made = sonde("trace", "record", "-o", "-" if piped else "perf.data", "-m", 2, "-x", program,
                 "--latency", "wander n", *in_bursts(program, "wander", 30000), text=False)
    result = sonde("trace", "-i", "-" if piped else "perf.data", "--json", "--by", "n", input=made.stdout)
    summary = json.loads(result.stdout)
    assert summary["rows"] and f"{summary['lost']} events were lost" in result.stderr
    assert_true_durations(summary["rows"])


@system_calls
@pytest.mark.parametrize("tool", ["sonde", "perf"])
def test_losses_in_a_plain_recording_mispair_nothing(sonde, build, tool, request):
    request.getfixturevalue(tool)("record", "-o", "perf.data", "-m", 2, "-e", "raw_syscalls:*",
                                  *in_bursts(build("hopping_seeks.c"), 50000))
    assert sonde.json("trace", *FILE, "--json", "--by", "pid")["lost"]
    paired = hits(sonde, *FILE, "-e", "lseek", "--filter", "fd == 100 && duration >= 0")
    assert paired and all(hit["ret"] == hit["offset"] for hit in paired)


def made_up(arch=platform.machine()):
    layout = perfdata.IP | perfdata.TID | perfdata.TIME | perfdata.CPU | perfdata.RAW | perfdata.IDENTIFIER
    number = ("long id", 8, 8, 1)
    return perfdata.Recording(
        perfdata.Event("raw_syscalls:sys_enter", perfdata.TRACEPOINT, 1, layout,
                       fields=[number, ("unsigned long args[6]", 16, 48, 0)]),
        perfdata.Event("raw_syscalls:sys_exit", perfdata.TRACEPOINT, 2, layout,
                       fields=[number, ("long ret", 16, 8, 1)]),
        perfdata.Event("dummy", config=9, sample_type=layout), arch=arch)


def put_edge(file, tid, time, cpu, is_exit, value, number=READ):
    file.sample(tid, 0x1000, time=time, cpu=cpu, event=is_exit,
                raw=struct.pack("<4xiqq", tid, number, value) + bytes(40 * (1 - is_exit)))


@pytest.mark.parametrize("seed", range(24))
def test_no_call_is_paired_across_a_loss(sonde, seed):
    """Threads move between CPUs whose rings fill up. A loss is told at the CPU's next event, if there is one."""
    rng, piped = random.Random(seed), seed % 3 == 0
    file, time, inside, truth = made_up(), 1000, {}, {}
    cpus, untold, totals = dict.fromkeys((7, 8, 9), 0), [0] * 3, [0] * 3
    file.features[5] = file.string("sonde" if seed % 2 else "6.1")
    for turn in range(40):
        rings = [[], [], []]
        room = [rng.randrange(1, 20) if rng.random() < 0.05 or (turn, cpu) == (34, 2) else 100 for cpu in range(3)]
        for _ in range(100):
            time += rng.randrange(1, 50)
            tid, in_use = rng.choice(list(cpus)), 2 if turn > 34 and not piped else 3
            cpu = cpus[tid] = rng.randrange(in_use) if rng.random() < 0.3 or cpus[tid] >= in_use else cpus[tid]
            start = inside.pop(tid, None)
            if start:
                truth[start] = time - start
            else:
                inside[tid] = time
            if len(rings[cpu]) == room[cpu] and not (piped and turn == 39):
                untold[cpu] += 1
                totals[cpu] += 1
                continue
            rings[cpu].append((untold[cpu], tid, time, cpu, int(bool(start)), start or 0))
            untold[cpu] = 0
        for lost, *edge in sum(rings, []):
            if lost:
                file.sideband(2, file.pack("QQ", file.id_of(0), lost), edge[0], time=edge[1], cpu=edge[2])
            put_edge(file, *edge)
        file.round()
    file.sideband(13, file.pack("Q", sum(totals)), 0, event=2)
    file.write("perf.data", pipe=piped)
    found = hits(sonde, "-i", "-" if piped else "perf.data", input=Path("perf.data").read_bytes() * piped)
    timed = [hit for hit in found if hit["duration"]]
    assert len(timed) > len(truth) / 3
    assert all(hit["ret"] == hit["time"] and hit["duration"] == truth[hit["time"]] for hit in timed)


@pytest.mark.parametrize("told", ["late", "as a total", "never"])
def test_a_loss_that_is_told_long_afterwards_is_known_in_a_file(sonde, told):
    file = made_up()
    put_edge(file, 7, 1000, 0, 0, 0)
    put_edge(file, 7, 5000, 1, 1, 0)
    for call in range(60_000):
        put_edge(file, 8, 6000 + 10 * call, 1, call % 2, 0, WRITE)
        if call % 1000 == 0:
            file.round()
    if told == "late":
        file.sideband(2, file.pack("QQ", file.id_of(0), 2), 9, time=900_000, cpu=0)
    elif told == "as a total":
        file.sideband(13, file.pack("Q", 2), 0, event=2)
    file.write("perf.data")
    assert [hit["duration"] for hit in hits(sonde, *FILE, "-e", "read")] == [4000 if told == "never" else None]


def test_intervals_follow_the_recording(sonde):
    file = made_up()
    for time in 5_000_000, 5_100_000, 7_200_000, 2**63:
        put_edge(file, 7, time, 0, 0, 0)
        put_edge(file, 7, time + 10, 0, 1, 0)
    file.write("perf.data")
    summaries = hits(sonde, *FILE, "-I", 1)
    assert [(len(each["rows"]) and each["rows"][0]["count"], each["time"]) for each in summaries[:3]] == [
        (2, 6_000_000), (0, 7_000_000), (1, 8_000_000)]
    assert sum(row["count"] for each in summaries for row in each["rows"]) == 4
    assert [sonde("trace", *FILE, *clock).stdout.split()[0] for clock in ([], ["-T"])] == ["0.000", "5.000"]


def test_another_architectures_numbers_are_not_given_our_names(sonde):
    file = made_up("x86_64" if platform.machine() == "aarch64" else "aarch64")
    put_edge(file, 7, 1000, 0, 0, 0)
    put_edge(file, 7, 2000, 0, 1, 0)
    file.write("perf.data")
    result = sonde("trace", *FILE)
    assert "another architecture" in result.stderr and "raw_syscalls:sys_exit: id=" in result.stdout


def test_plain_samples_are_counted_as_perf_counts_them(sonde, perf, recording, build):
    data = recording("-e", "cpu-clock", "--", build("counted.c", "-O0"), "loops", 100_000_000, tool=perf)
    theirs = Counter(line.split()[1] for line in perf("script", "-f", "-i", data, "-F", "ip,sym").stdout.splitlines())
    ours = counts(sonde, "sym", "-i", data)
    assert ours["main"] == theirs["main"] > 0 and sum(ours.values()) == theirs.total()
    assert "--sample-cpu" in sonde.fails("trace", "-i", data, "--by", "cpu")
    assert "record with -g" in sonde.fails("trace", "-i", data, "--by", "stack")
    assert "system calls" in sonde.fails("trace", "-i", data, "-s")


@pytest.mark.parametrize("args, said", [
    ((*FILE, "true"), "takes the place of"), ((*FILE, "-p", os.getpid()), "takes the place of"),
    ((*FILE, "-g"), "cannot change"), ((*FILE, *FILE), "give -i once"),
    ((*FILE, "--probe", "main"), "trace record"), ((*FILE, "-o", "perf.data"), "recording"),
    ((*FILE, "-e", "read,raw_syscalls:sys_enter"), "either"), (("-i", "absent"), "absent"),
    (("record", "--filter", "fd == 1", "true"), "trace -i"), (("record", "--kcore"), "an option of perf trace record"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_refusals(sonde, args, said):
    file = made_up()
    put_edge(file, 7, 1000, 0, 0, 0)
    file.write("perf.data")
    assert said in sonde.fails("trace", *args)


def test_the_subcommand_has_help_a_page_and_completion(sonde):
    sonde("manual", "--folder", "pages")
    assert "latency" in Path("pages/sonde-trace-record.1").read_text()
    text = sonde("trace", "record", "--help").stdout
    assert text.startswith("usage: sonde trace record ") and sonde("help", "trace", "record").stdout == text
    assert sonde("complete", "--", "trace", "record", "--overw").stdout.startswith("--overwrite")
