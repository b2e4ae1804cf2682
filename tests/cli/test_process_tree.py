"""Trees of processes: their arguments, the critical path, and --descendants."""
import heapq
import random
import re
import struct

import pytest

from support import wait_for
from support.page import misfits
from support.perfdata import Recording

MS = 1_000_000
ROOT = 100


def steps(text):
    """[(label, elapsed, CPU)] of the critical path."""
    rows = re.findall(r"^ +[\d.]+ s +([\d.]+) s +([\d.]+) s  (.*)$", text, re.M)
    return [(label, float(elapsed), float(cpu)) for elapsed, cpu, label in rows]


def labels(text):
    return [label for label, _, _ in steps(text)]


class Tree:
    """A recording of processes, with times in milliseconds."""

    def __init__(self):
        self.recording = Recording()
        self.recording.comm(ROOT, "make", time=MS, exec=True)

    def run(self, pid, name, start, end, parent=ROOT, busy=False):
        self.recording.fork(pid, parent, time=start * MS)
        self.recording.comm(pid, name, time=start * MS + 1, exec=True)
        if busy:
            self.compute(pid, start, end)
        self.recording.exit(pid, parent, time=end * MS)

    def compute(self, pid, start, end):
        for time in range(start + 10, end + 1, 10):
            self.recording.sample(pid, 0x1000, time=time * MS, period=10 * MS)

    def arguments(self, pid, exec_time, read_time, words, size=None):
        body = struct.pack("<ii8sQQII", pid, pid, b"SONDEarg", exec_time, read_time, size or len(words), 0)
        self.recording.sideband(12, body + words + bytes(-len(words) % 8), pid, time=read_time)

    def path(self, sonde, end):
        self.recording.sample(ROOT, 0x1000, time=2 * MS)
        self.recording.exit(ROOT, time=end * MS)
        self.recording.write("tree.data")
        return sonde("report", "-i", "tree.data", "--critical-path").stdout


@pytest.mark.parametrize("seed", range(8))
def test_the_path_is_the_chain_of_jobs_that_a_scheduler_waited_for(sonde, seed):
    rng, tree = random.Random(seed), Tree()
    needs = {job: set(rng.sample(range(job), min(job, rng.randrange(3)))) for job in range(40)}
    slots, now, last, running, done, started_by = rng.randrange(1, 6), 10, None, [], set(), {}
    while len(done) < len(needs):
        for job in needs:
            if len(running) < slots and job not in started_by and needs[job] <= done:
                end = now + 20 * rng.randrange(2, 30)
                while any(end == other for other, _ in running):
                    end += 20
                started_by[job] = last
                heapq.heappush(running, (end, job))
                tree.run(1000 + job, f"job{job}", now, end, busy=rng.random() < 0.5)
        now, last = heapq.heappop(running)
        done.add(last)
    chain = []
    while last is not None:
        chain.insert(0, f"job{last}")
        last = started_by[last]
    text = tree.path(sonde, now + 1)
    assert labels(text) == ["make", *chain]
    assert sum(elapsed for _, elapsed, _ in steps(text)) == pytest.approx(now / 1000, abs=0.011)


def test_a_child_in_the_background_of_a_busy_parent_is_not_on_the_path(sonde):
    tree = Tree()
    tree.run(101, "needed", 10, 300)
    tree.run(102, "background", 310, 800)
    tree.compute(ROOT, 310, 1000)
    assert steps(tree.path(sonde, 1001)) == [("make", 0.71, 0.69), ("needed", 0.29, 0)]


def test_the_busy_stage_of_a_pipeline_is_on_the_path(sonde):
    tree = Tree()
    tree.run(101, "sort", 10, 900, busy=True)
    tree.run(102, "cat", 11, 902)
    assert labels(tree.path(sonde, 903)) == ["make", "sort"]


def test_a_reused_pid_is_another_process(sonde):
    tree = Tree()
    tree.run(101, "first", 10, 300, busy=True)
    tree.run(101, "second", 310, 500)
    assert steps(tree.path(sonde, 501))[1:] == [("first", 0.29, 0.29), ("second", 0.19, 0)]


@pytest.mark.parametrize("read_ms, words, size, label", [
    (20, b"cc\0a b\0\x1b[2J\0", None, "cc 'a b' $'\\033[2J'"),
    (600, b"ld\0late\0", None, "cc"),
    (20, b"no end", None, "cc"),
    (20, b"cc\0x\0", 60000, "cc"),
])
def test_arguments_hold_only_for_the_program_that_they_were_read_from(sonde, read_ms, words, size, label):
    tree = Tree()
    tree.run(101, "cc", 10, 700)
    tree.recording.comm(101, "ld", time=500 * MS, exec=True)
    tree.arguments(101, 10 * MS + 1, read_ms * MS, words, size)
    assert labels(tree.path(sonde, 701)) == ["make", label]


def test_a_recording_that_ends_before_its_root_has_no_path(sonde):
    tree = Tree()
    tree.run(101, "cc", 10, 700, busy=True)
    tree.recording.write("tree.data")
    assert "to its end" in sonde.fails("report", "-i", "tree.data", "--critical-path")


@pytest.mark.needs("events")
@pytest.mark.parametrize("options", [[], ["--wall"]])
def test_a_build_is_labelled_and_exports_are_not(sonde, build, browser, perf, tmp_path, options):
    work = build("cpu_work.c")
    (tmp_path / "Makefile").write_text(
        f"all: slow quick\n\t{work} spin 217\n"
        f"slow: first\n\tsleep 0.9\nfirst:\n\t{work} spin 213\nquick:\n\tsleep 0.05\n")
    summary = sonde("profile", *options, "make", "-s", "-j2").stdout
    long_steps = [step for step in steps(summary) if step[1] > 0.2 and "make" not in step[0]]
    assert [label.replace(work.name, "work") for label, _, _ in long_steps] == [
        "work spin 213", "sleep 0.9", "work spin 217"]
    assert long_steps[0][2] == pytest.approx(0.213, rel=0.3) and long_steps[1][2] < 0.05
    assert "sleep 0.9" in labels(sonde("report", "--critical-path").stdout)
    perf("report", "--stdio", "-f", "-g", "none")

    browser.open("profile.html")
    assert "spin 213" in browser.text("#tracks") and "spin 217" in browser.text("#tracks")
    browser.resize(390, 800)
    assert misfits(browser) == []
    sonde("export", "--format", "html", "-o", "shared.html")
    browser.open("shared.html")
    assert "spin 21" not in browser.js("JSON.stringify(page.profile.processes) + document.body.innerText")


@pytest.mark.needs("events")
@pytest.mark.parametrize("command, stored", [
    (["profile"], True), (["profile", "--no-arguments"], False), (["record"], False),
    (["record", "--arguments"], True)])
def test_arguments_are_stored_only_where_the_manual_says(sonde, tmp_path, command, stored):
    sonde(*command, "sh", "-c", "sleep 0.3$((1234 * 2)); true")
    assert (b"0.32468" in (tmp_path / "perf.data").read_bytes()) == stored


@pytest.fixture
def family(run, build):
    """A shell whose grandchild is busy."""
    shell = run.start("sh", "-c", f"({build('cpu_work.c')} ready spin 600000; true) & wait")
    shell.stdout.readline()
    return shell.pid


@pytest.mark.needs("events")
def test_profile_takes_the_children_that_already_run(sonde, family, browser):
    result = sonde("profile", "-p", family, "--duration", "0.5")
    assert "before_exec" in result.stdout and "leaves out" not in result.stderr
    assert "not sampled: threads" not in result.stdout
    browser.open("profile.html")
    assert "ready spin 600000" in browser.text("#tracks")
    result = sonde("profile", "-p", family, "--no-descendants", "--duration", "0.1")
    assert "before_exec" not in result.stdout and "give --descendants" in result.stderr


@pytest.mark.needs("events")
def test_other_commands_take_them_on_request(sonde, family):
    def counted(*options):
        line = sonde("stat", "-x,", "-e", "task-clock", "-p", family, *options, "sleep", "0.3").stderr.splitlines()[-1]
        return line[0].isdigit() and float(line.partition(",")[0]) > 1

    assert counted("--descendants") and not counted()
    assert "give --descendants" in sonde("stat", "-e", "task-clock", "-p", family, "true").stderr
    assert "descendants" not in sonde("stat", "-x,", "-e", "task-clock", "-p", family, "true").stderr
    sonde("record", "-p", family, "--descendants", "--duration", "0.3")
    assert "before_exec" in sonde("report", "--stdio").stdout


@pytest.mark.needs("events")
def test_sonde_is_no_descendant_of_the_shell_that_started_it(sonde, run):
    run("sh", "-c", f"{sonde.path} record --descendants -p $$ -- sleep 0.2; true")
    tasks = sonde("script", "--show-task-events").stdout
    assert re.search(r"COMM.*\bsh:", tasks) and not re.search(r"COMM.*\b(sonde|sleep):", tasks)


@pytest.mark.needs("root")
def test_a_descendant_of_another_user_is_left_out_with_a_notice(unprivileged, run, tmp_path):
    script = f"import os, time\nif os.fork(): os.setresgid(*[{unprivileged.uid}] * 3); " \
             f"os.setresuid(*[{unprivileged.uid}] * 3); os.execv('/bin/sleep', ['sleep', '600'])\ntime.sleep(600)"
    parent = run.start("/usr/bin/python3", "-c", script)
    wait_for(lambda: open(f"/proc/{parent.pid}/comm").read() == "sleep\n")
    result = unprivileged("profile", "-p", parent.pid, "--duration", "0.1")
    assert "some descendants may not be observed" in result.stderr
