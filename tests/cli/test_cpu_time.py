"""The samples are compared with the kernel's CPU time, and what is missing is a row with its cause."""
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import wait_for
from support.cpu_time import gaps, shares

pytestmark = pytest.mark.needs("kernel")
ANOTHER_USER = 65533


@pytest.fixture
def work(build):
    return build("cpu_work.c")


@pytest.fixture
def setuid(work, tmp_path):
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID or "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
        pytest.skip("setuid has no effect here")
    program = shutil.copy(work, tmp_path / "privileged")
    os.chown(program, ANOTHER_USER, ANOTHER_USER)
    os.chmod(program, 0o4755)
    yield program
    os.unlink(program)


def cpu_time(sonde, *args, **options):
    return sonde.json("report", "--health", "--json", *args, **options)["cpu_time"]


def real_gaps(sonde, *args):
    """A stalled host can hold up the timer at any time, and the recording rightly says so."""
    stalls = ("[not sampled]", "[not sampled: lost]")
    return {name: share for name, share in gaps(sonde, *args).items() if name not in stalls}


def started(run, *command):
    process = run.start(*command)
    assert process.stdout.readline() == "ready\n"
    return process


def attach(sonde, process, *options, **more):
    """Returns the recorder's standard error, once the process has done what it waited to do."""
    os.mkfifo("control")
    os.mkfifo("ack")
    recorder = sonde.start("record", "--control", "fifo:control,ack", *options, **more)
    with open("control", "w") as control, open("ack") as ack:
        print("ping", file=control, flush=True)
        ack.readline()
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "ready\n"
        print("stop", file=control, flush=True)
        return recorder.communicate()[1]


@pytest.mark.parametrize("options", [[], ["-g"], ["-c", "700000"], ["-F", "99"], ["--wall"], ["-e", "task-clock"]])
def test_the_stored_time_is_the_programs_own(sonde, perf, work, options):
    own = int(sonde("record", *options, "--", work, "spin", 300).stdout)
    assert cpu_time(sonde)["kernel"] == pytest.approx(own, rel=0.05)
    assert real_gaps(sonde) == {}
    assert "before_exec" in perf("report", "--stdio", "-f").stdout


def test_children_count_once_whether_they_run_or_were_reaped(sonde, work):
    script = f"{work} spin 250 & sh -c '{work} spin 150; {work} spin 150'; wait; {work} spin 100"
    own = sum(map(int, sonde("record", "--", "sh", "-c", script).stdout.split()))
    assert cpu_time(sonde)["kernel"] == pytest.approx(own, rel=0.08)
    assert real_gaps(sonde) == {}


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_attaching_counts_from_then_on(sonde, run, work, option):
    process = started(run, work, "spin", 300, "ready", "wait", "late", "spin", 200, "ready", "wait")
    attach(sonde, process, option, process.pid)
    assert cpu_time(sonde)["kernel"] == pytest.approx(200e6, rel=0.1)
    assert real_gaps(sonde) == {}


def test_a_child_from_before_the_attach_is_no_gap(sonde, run, work):
    process = started(run, "sh", "-c", f"{work} spin 400 ready wait | grep --line-buffered ready; "
                                       f"{work} spin 100 ready wait")
    attach(sonde, process, "-p", process.pid)
    assert cpu_time(sonde)["kernel"] < 200e6
    assert real_gaps(sonde) == {}


@pytest.mark.parametrize("options", [["-D", "150"], ["-D", "20-60,200-300"], ["--no-inherit"]])
def test_what_was_not_asked_for_is_no_gap(sonde, work, options):
    sonde("record", *options, "--", "sh", "-c", f"{work} spin 200; exec {work} spin 300")
    assert real_gaps(sonde) == {}


def test_the_kernel_is_a_gap_only_if_it_was_denied(sonde, unprivileged, work):
    command = ["--", work, "calls", 300, "spin", 100]
    assert "not sampled" not in sonde("record", "-e", "cpu-clock:u", "-o", "asked.data", *command).stderr
    assert gaps(sonde, "-i", "asked.data") == {} and cpu_time(sonde, "-i", "asked.data")["excluded"] > 200e6
    if "in the kernel (record as root" not in unprivileged("record", *command).stderr:
        assert int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2
        return
    assert gaps(sonde)["[not sampled: in the kernel]"] == pytest.approx(75, abs=10)
    assert "in the kernel" not in unprivileged("record", "--all-user", *command).stderr
    assert "in the kernel" not in sonde("record", *command).stderr


@pytest.mark.needs("root")
@pytest.mark.parametrize("options", [["-g"], ["-c", "1000000"]])
def test_a_setuid_program_is_a_row_in_every_view(sonde, unprivileged, perf, work, setuid, options):
    row = "[not sampled: setuid program]"
    result = unprivileged("record", "-e", "cpu-clock", *options, "--", work, "spin", 150, "exec", setuid, "spin", 450)
    assert re.search(r"7\d\.\d% of the time was not sampled, in a setuid program \(record as root\)", result.stderr)
    assert shares(sonde)[row] == pytest.approx(75, abs=5)
    for view in (["report", "--stdio"], ["script"], ["diff", "perf.data", "perf.data"],
                 *(["export", "--format", name] for name in ("folded", "svg", "firefox"))):
        assert row in sonde(*view).stdout, view
    assert "before_exec" in perf("report", "--stdio", "-f").stdout
    assert "not sampled" not in sonde("report", "--symbols", "before_exec").stderr


@pytest.mark.needs("root")
def test_other_commands_say_that_they_lost_a_setuid_program(unprivileged, work, setuid):
    command = ["--", work, "exec", setuid, "spin", 300]
    assert "1 setuid program could not be followed" in unprivileged("record", "-e", "page-faults", *command).stderr
    assert "1 setuid program could not be followed" in unprivileged("script").stderr
    assert "1 setuid program could not be followed" in unprivileged("trace", "-e", "page-faults", *command).stderr
    assert "was not counted" in unprivileged("stat", *command).stderr
    assert "was not counted" not in unprivileged("stat", "--", work, "spin", 100, "short", 2000).stderr


@pytest.mark.needs("root")
@pytest.mark.parametrize("options", [["-g"], ["--wall"]])
def test_root_follows_a_setuid_program(sonde, work, setuid, options):
    script = f"{work} spin 100 exec {setuid} late spin 300; {setuid} exec {work} late spin 100"
    assert "setuid" not in sonde("record", *options, "--", "sh", "-c", script).stderr
    found = shares(sonde)
    assert found["after_exec"] / found["before_exec"] == pytest.approx(4, rel=0.2)
    assert sonde.json("report", "--health", "--json")["stacks"]["cut"] < 20


@pytest.mark.needs("root")
@pytest.mark.parametrize("options", [[], ["-g"], ["--wall"], ["-F", "997", "-D", "20"]])
def test_short_threads_have_their_share_and_bystanders_none(sonde, run, work, options):
    bystander = started(run, Path(shutil.copy(work, "bystander")).resolve(), "ready", "spin", 600000)
    sonde("record", *options, "--", work, "short", 8000)
    bystander.kill()
    found = shares(sonde)
    assert found["in_thread"] / (found["in_thread"] + found["in_main"]) == pytest.approx(0.5, abs=0.12)
    # Until sonde has seen threads come and go, they have only their own counters.
    assert found["[not sampled: short-lived threads]"] < 15
    assert set(sonde("script", "-F", "comm").stdout.split()) == {work.name}


def test_short_threads_are_a_row_where_whole_cpus_cannot_be_sampled(sonde, work):
    result = sonde("record", "-F", 500, "--", work, "short", 4000, env={"SONDE_SAMPLING": "threads"})
    assert "in threads too short for their own counters" in result.stderr
    assert gaps(sonde)["[not sampled: short-lived threads]"] > 20


@pytest.mark.unsanitized
def test_a_thread_that_was_missed_at_attach(sonde, run, build, work):
    process = started(run, work, "helper", 800, "ready", "join", "ready", "wait")
    [helper] = set(os.listdir(f"/proc/{process.pid}/task")) - {str(process.pid)}
    hiding = {"LD_PRELOAD": build("hidden_thread.c", "-shared", "-fPIC"), "HIDDEN_THREAD": helper}
    assert "in threads that were missed at attach" in attach(sonde, process, "-p", process.pid, env=hiding)
    assert gaps(sonde)["[not sampled: threads missed at attach]"] > 90


@pytest.mark.needs("tracefs")
def test_samples_that_the_copier_displaced(sonde, build):
    command = ["record", "-g", "-e", "cpu-clock", "-e", "kmem:mm_page_alloc", "--", build("touch_pages.c"), 60000]
    sonde(*command)
    health = sonde.json("report", "--health", "--json")
    clock = sonde.json("report", "--json", "-s", "comm")["events"][0]
    assert clock["weight"] > 0.85 * health["cpu_time"]["kernel"]
    assert "eBPF copied" not in sonde(*command, env={"SONDE_STACKS": "dump"}).stderr


def test_lost_samples_are_a_row_until_the_rings_are_larger(sonde, work):
    for size, loses in (("1", True), ("1M", False)):
        recorder = sonde.start("record", "-m", size, "--", work, *"ready wait spin 400 ready wait spin 20".split())
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGCONT)
        assert ("enlarge the rings with -m" in recorder.communicate("\n")[1]) == loses
        assert (gaps(sonde).get("[not sampled: lost]", 0) > 60) == loses


def test_a_pipe_and_each_file_of_a_series_have_their_own_time(sonde, work):
    Path("piped.data").write_bytes(sonde("record", "-o", "-", "--", work, "spin", 300, text=False).stdout)
    assert cpu_time(sonde, "-i", "piped.data")["kernel"] == pytest.approx(300e6, rel=0.1)
    assert "cut" not in sonde("report", "-i", "piped.data").stderr
    recorder = sonde.start("record", "--switch-output", "--", work, "spin", 300, "ready", "wait", "spin", 150)
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGUSR2)
    wait_for(lambda: list(Path().glob("perf.data.2*")))
    recorder.communicate("\n")
    times = [cpu_time(sonde, "-i", path)["kernel"] for path in sorted(Path().glob("perf.data.2*"))]
    assert times == pytest.approx([300e6, 150e6], rel=0.1)


@pytest.mark.parametrize("to_pipe", [False, True])
def test_a_killed_recorder_leaves_the_time_so_far(sonde, work, to_pipe):
    with open("piped.data", "wb") as pipe:
        path, options = ("piped.data", {"stdout": pipe}) if to_pipe else ("perf.data", {})
        recorder = sonde.start("record", "-o", "-" if to_pipe else path, "--", work, "spin", 300, "wait", **options)

    def stored():
        result = sonde("report", "--health", "-i", path, status=None)
        return re.search(r"CPU time +0\.(29|3)", result.stdout)

    wait_for(stored)
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.wait()
    assert stored()
    for command in ("report", "script"):
        assert re.search("cut|killed|finish", sonde(command, "-i", path).stderr)
