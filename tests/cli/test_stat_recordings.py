"""`stat record` and `stat report`, against what `stat` itself printed and against perf."""
import os
import random
import re
from pathlib import Path

import pytest

from support import wait_for
from support.stored_counts import Counts, counted, machine_counts

EVENTS = "task-clock,page-faults:u,duration_time,user_time,{minor-faults,major-faults},cycles"
AGGREGATIONS = ["--per-core", "--per-die", "--per-socket", "--per-node"]


def columns(text, name):
    """Of each line of -x, that has the event: its fields up to the event's name."""
    lines = [[field.strip() for field in line.split(",")] for line in text.splitlines()]
    return [line[:line.index(name)] for line in lines if name in line]


def perf_report(perf, *options, **more):
    return perf("stat", "-x,", "report", *options, **more).stderr


@pytest.fixture
def program(build):
    return build("counted.c")


@pytest.mark.quick
@pytest.mark.parametrize("style", [[], ["-x,"], ["-j"], ["--metric-only"]])
@pytest.mark.parametrize("options", [[], ["-I", 10], ["-I", 10, "--summary", "-D", 5], ["--no-scale"]])
def test_the_report_is_what_the_run_printed(sonde, style, options):
    printed = sonde("stat", "record", "-e", EVENTS, *style, *options, "sleep", 0.03).stderr
    assert printed.count("\n") > 0
    assert sonde("stat", "report", *style).stderr == re.sub(r"(?m)^(sonde: )?[Ee]vents (dis|en)abled\n", "", printed)


def test_narrowed_and_forbidden_events_stay_so(unprivileged):
    printed = unprivileged("stat", "record", "-x,", "-e", "faults,cs,task-clock", "true").stderr
    report = unprivileged("stat", "report", "-x,").stderr
    assert len(report.splitlines()) == 3 and printed.endswith(report)


@pytest.mark.parametrize("machine, options", [("intel-hybrid", []), ("intel-hybrid", ["--no-merge"]),
                                              ("intel-hybrid", ["--cputype", "atom"]), ("neoverse", ["-d"])])
def test_hardware_events_come_back_as_they_were_shown(sonde, simulated, machine, options):
    printed = sonde("stat", "record", *options, "true", env=simulated(machine).env).stderr
    assert "insn per cycle" in printed
    assert sonde("stat", "report").stderr == printed


def test_kinds_of_core_can_be_split_later(sonde, simulated):
    sonde("stat", "record", "-e", "cycles", "true", env=simulated("intel-hybrid").env)
    assert re.findall(r"cpu_\w+/cycles/", sonde("stat", "report", "--no-merge").stderr) == [
        "cpu_core/cycles/", "cpu_atom/cycles/"]


@pytest.mark.parametrize("peer", ["perf", "perf_new"])
@pytest.mark.parametrize("pipe", [False, True])
def test_perf_reads_ours(sonde, program, request, peer, pipe):
    perf = request.getfixturevalue(peer)
    result = sonde("stat", "record", *(["-o", "-"] if pipe else []), "-e", "task-clock,faults:u", program, "faults",
                   5000, text=False)
    source = {"input": result.stdout} if pipe else {}
    ours, theirs = sonde("stat", "report", "-x,", **source).stderr, perf_report(perf, **source)
    [[faults, _]] = columns(ours, "faults:u")
    assert 5000 < int(faults) < 5500
    for name in "task-clock", "faults:u":
        assert columns(theirs, name) == columns(ours, name) != []
    assert bool(result.stderr) != pipe


@pytest.mark.parametrize("peer", ["perf", "perf_new"])
@pytest.mark.parametrize("options", [[], ["-I", 10]])
def test_we_read_perfs(sonde, request, peer, options):
    """perf 7.2 cannot read its own file, so the answer is what it printed."""
    printed = request.getfixturevalue(peer)("stat", "-x,", *options, "record", "-o", "perf.data", "-e",
                                            "task-clock,faults:u", "sleep", 0.03).stderr
    report = sonde("stat", "report", "-x,").stderr
    for name in "task-clock", "faults:u":
        assert columns(report, name) == columns(printed, name) != []


@pytest.mark.parametrize("peer", ["perf", "perf_new"])
def test_we_read_perfs_pipe(sonde, perf, request, peer):
    data = request.getfixturevalue(peer)("stat", "record", "-e", "faults:u", "true", text=False).stdout
    assert (columns(sonde("stat", "report", "-x,", input=data).stderr, "faults:u")
            == columns(perf_report(perf, input=data), "faults:u") != [])


@pytest.mark.parametrize("writer", ["sonde", "perf", "perf_new"])
def test_threads_keep_their_names(sonde, perf, run, request, writer):
    tasks = [run.start(name) for name in ("cat", "tac")]
    wait_for(lambda: [Path(f"/proc/{task.pid}/comm").read_text() for task in tasks] == ["cat\n", "tac\n"])
    request.getfixturevalue(writer)("stat", "record", "-o", "perf.data", "--per-thread", "-e", "faults:u", "-p",
                                    ",".join(str(task.pid) for task in tasks), "true")
    reports = [sonde("stat", "report", "-x,").stderr]
    if writer == "sonde":
        reports.append(sonde("stat", "report", "-x,", "--per-thread").stderr)
        assert len(columns(perf_report(perf), "faults:u")) == 1
    for report in reports:
        assert {line[0] for line in columns(report, "faults:u")} == {f"cat-{tasks[0].pid}", f"tac-{tasks[1].pid}"}


@pytest.mark.parametrize("option", [None, *AGGREGATIONS])
def test_cpus_are_summed_as_perf_sums_them(sonde, perf, option):
    machine_counts().write("perf.data")
    options = [option] if option else []
    ours, theirs = sonde("stat", "report", "-x,", *options).stderr, perf_report(perf, *options)
    for name in "cpu-clock", "faults":
        assert columns(ours, name) == columns(theirs, name) != []


def test_intervals_and_their_totals(sonde):
    machine_counts().write("perf.data")
    report = sonde("stat", "report", "-x,", "--per-socket", "--summary").stderr
    assert [line[:4] for line in columns(report, "faults")] == [
        ["1.000000000", "S0", "4", "2222"], ["1.000000000", "S1", "2", "220000"],
        ["2.000000000", "S0", "4", "6666"], ["2.000000000", "S1", "2", "660000"],
        ["summary", "S0", "4", "8888"], ["summary", "S1", "2", "880000"]]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("pipe", [False, True])
def test_either_byte_order_in_either_format(sonde, order, pipe):
    machine_counts(order=order).write("perf.data", pipe=pipe)
    unscaled = sonde("stat", "report", "-x,", "--no-scale").stderr
    assert [line[1] for line in columns(unscaled, "faults")] == ["111111", "333333"]


@pytest.mark.parametrize("cpus", [(2, 3), b"\2\0\0\0\2\0\3\0", b"\1\0\1\0\4\0\x0c\0\0\0",
                                  b"\1\0\1\0\x08\0\0\0\0\0\x0c" + bytes(7)])
@pytest.mark.parametrize("first", [0, 2])
def test_cpus_of_every_kind_of_map_by_number_or_by_index(sonde, cpus, first):
    rec = Counts(counted("faults", 2), cpus=cpus, terms=((0, 0),))
    rec.count(0, 7, cpu=first)
    rec.count(0, 9, cpu=first + 1)
    rec.end_round(1000)
    report = sonde("stat", "report", "-x,", "-i", rec.write("counts")).stderr
    assert columns(report, "faults") == [["CPU2", "7", ""], ["CPU3", "9", ""]]


def test_options_may_come_before_the_subcommand(sonde):
    sonde("stat", "-e", "faults:u", "-x,", "-o", "text", "record", "-o", "counts", "-e", "minor-faults:u", "true")
    report = sonde("stat", "-x,", "report", "-i", "counts", "-o", "-").stdout
    assert len(report.splitlines()) == 2 and Path("text").read_text().endswith(report)


def test_the_commands_status_and_output_are_passed_on(sonde):
    result = sonde("stat", "record", "-o", "-", "sh", "-c", "echo hello; exit 3", status=3, text=False)
    assert result.stdout.startswith(b"PERFILE2") and result.stderr.endswith("hello\n")


def test_a_command_that_cannot_start_leaves_the_earlier_recording(sonde):
    sonde("stat", "record", "true")
    earlier = Path("perf.data").read_bytes()
    sonde.fails("stat", "record", "no-such-program")
    assert Path("perf.data").read_bytes() == earlier
    assert [name for name in os.listdir() if "perf.data" in name] == ["perf.data"]


@pytest.mark.parametrize("line, words", [
    ("record -r 2 true", "one run"), ("record --null true", "no event"), ("report -A", "record with -a"),
    ("report -i cpus --per-thread", "not threads"), ("report -i cpus --per-cluster", "belong together"),
    ("report -i samples", "sonde report"), ("report -i empty", "before its first counts"),
    ("-e faults report", "what to count"), ("report -M ipc", "perf stat report"),
    ("-o same record -o same true", "cannot both"),
])
def test_refusals(sonde, line, words):
    sonde("stat", "record", "true")
    sonde("record", "-o", "samples", "true")
    machine_counts().write("cpus")
    Counts(counted("faults", 2)).write("empty")
    assert words in sonde.fails("stat", *line.split())


@pytest.mark.parametrize("options", [[], ["-I", 10]])
def test_script_prints_the_readings_as_perf_does(sonde, perf, options):
    sonde("stat", "record", *options, "-e", "task-clock,faults:u", "sleep", 0.02)
    machine_counts().write("cpus")
    ours = sonde("script").stdout
    assert ours == perf("script").stdout and "faults:u" in ours
    assert sonde("script", "-i", "cpus").stdout.splitlines()[-1].split() == [
        "5", "-1", "400000", "2000", "1000", "2000000000", "faults"]
    assert "for samples" in sonde.fails("script", "--pid", 1)


def test_a_pipes_intervals_are_shown_as_they_come(sonde, run):
    recorder = sonde.start("stat", "record", "-o", "-", "-I", 500, "-e", "faults:u", "-p", run.start("cat").pid)
    assert "faults:u" in sonde.start("stat", "report", "-x,", stdin=recorder.stdout).stderr.readline()


@pytest.mark.parametrize("line", ["report", "trace -i perf.data", "data convert --to-json -"])
def test_the_samples_of_counts_are_refused(sonde, line):
    machine_counts().write("perf.data")
    assert "sonde stat report" in sonde.fails(*line.split())


@pytest.mark.parametrize("command", ["script", "report"])
def test_a_dump_of_counts_does_not_miss_samples(sonde, perf, command):
    sonde("stat", "record", "-e", "task-clock,faults:u", "true")
    dump = sonde(command, "-D")
    ours, theirs = (re.findall(r"value \d+, enabled \d+", text) for text in (dump.stdout, perf("report", "-D").stdout))
    assert ours == theirs and len(ours) == 2
    assert not dump.stderr


def test_perfs_default_counts_have_one_duration(sonde, perf_new):
    """perf 7.2 stores it once for each of its default metrics."""
    printed = perf_new("stat", "record", "-o", "perf.data", "true").stderr
    seconds, = re.findall(r"([\d.]+) seconds time elapsed", printed)
    assert columns(sonde("stat", "report", "-x,").stderr, "duration_time") == [[str(round(float(seconds) * 1e9)), "ns"]]


def test_a_killed_recorder_leaves_its_intervals(sonde, run):
    target = run.start("cat")
    recorder = sonde.start("stat", "record", "-x,", "-I", 10, "-e", "faults:u", "-p", target.pid)
    printed = recorder.stderr.readline() + recorder.stderr.readline()
    recorder.kill()
    recorder.wait()
    sonde("repair", "-i", "perf.data", "-o", "repaired")
    for name in "perf.data", "repaired":
        assert sonde("stat", "report", "-x,", "-i", name).stderr.startswith(printed)
    assert f"process id '{target.pid}'" in sonde("stat", "report", "--summary", "-i", "repaired").stderr


def test_damage_never_crashes(sonde):
    sonde("stat", "record", "-e", EVENTS, "-I", 5, "--summary", "sleep", 0.01)
    generator = random.Random(1)
    for whole in Path("perf.data").read_bytes(), machine_counts().as_file():
        start, size = (int.from_bytes(whole[at:at + 8], "little") for at in (40, 48))
        for _ in range(40):
            data = bytearray(whole)
            for _ in range(6):
                data[start + generator.randrange(size)] = generator.choice([0, 1, 0x7f, 0xff])
            Path("damaged").write_bytes(data)
            assert sonde("stat", "report", "-i", "damaged", status=None).returncode in (0, 1)
