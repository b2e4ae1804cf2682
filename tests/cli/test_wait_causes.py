"""`record --wall` with privilege: what each wait was on, and who ended it."""
import collections
import os
import random
import re
import statistics
from pathlib import Path

import pytest

from support import PROGRAMS, TOP, wait_for
from support.page import misfits
from support.waits import WAYS, check_causes, heaviest, line_of, made_up_recording, waits

pytestmark = pytest.mark.needs("root")
OLD = TOP / "tests/data/0.1.0/wall.data"


@pytest.fixture
def program(build):
    return build("wait_causes.c", "-O2", "-pthread")


def listed(summary):
    """The summary's waits, each on one line."""
    section = summary.split("Share  Wait\n")[1].split("\n\n")[0]
    return [" ".join(row.split()) for row in re.split(r"^ *[\d.]+%", section, flags=re.M)[1:]]


def asleep(process):
    return Path(f"/proc/{process.pid}/stat").read_text().split()[1:3] == ["(wait_causes)", "S"]


@pytest.mark.threads
@pytest.mark.parametrize("stacks", ["copied", "dump"])
def test_each_wait_has_its_object_and_its_waker(sonde, perf, program, stacks):
    check_causes(sonde, sonde("record", "--off-cpu", program, *WAYS, env={"SONDE_STACKS": stacks}).stdout)
    assert "of event 'wall-clock'" in perf("report", "--stdio", "-g", "none").stdout
    assert "await_cache" in perf("script").stdout


def test_a_waker_s_stack_is_copied_like_any_other(sonde, browser, program, tmp_path):
    sonde("profile", "--wall", program, "afar")
    assert "dump" not in sonde("report", "--health").stdout
    browser.open(tmp_path / "profile.html")
    browser.js("[...document.querySelectorAll('#wait-rows tr')].find(row => /eventfd/.test(row.textContent)).click()")
    callers = [row[0] for row in browser.cells("#waker .stack tr")][1:4]
    assert callers == ["end_descriptor", "end_from_afar", "start_thread"]


def test_the_summary_leads_with_the_lock_and_folds_idle_workers(sonde, program):
    rows = listed(sonde("profile", "--wall", program, "workers", "mutex").stdout)
    assert rows[0].startswith(f"await_cache (wait_causes.c:{line_of('the waiter')}) waits on cache.shards[2].guard, "
                              f"which end_update (wait_causes.c:{line_of('the holder')}) held")
    assert re.match(r"\d+ threads wait for work .* await_job", rows[-1])
    assert not [row for row in rows[:-1] if "has_jobs" in row]


def test_a_lone_worker_is_folded_and_its_client_is_not(sonde, program):
    *rows, idle = listed(sonde("profile", "--wall", program, "ask").stdout)
    assert "most of all in next_job" in idle and not [row for row in rows if row.startswith("next_job")]
    assert [row for row in rows if re.match(r"await_answer \S+ waits on answers\S*, woken by serve", row)]


def test_the_summary_owns_up_to_the_waits_that_it_leaves_out(sonde, program):
    summary = sonde("profile", "--wall", program, *WAYS).stdout
    assert [row for row in listed(summary) if re.fullmatch(r"\d+ more, which the page lists", row)]
    shares = re.findall(r"^ *([\d.]+)%", summary.split("Share  Wait\n")[1].split("\n\n")[0], re.M)
    running = 100 - sum(map(float, re.findall(r"([\d.]+)%  \[(?:blocked|runnable)", summary)))
    assert sum(map(float, shares)) + running == pytest.approx(100, abs=1.5)


def test_a_pipeline_s_writer_waits_for_room(sonde):
    rows = listed(sonde("profile", "--wall", "sh", "-c", "head -c 200000 /dev/zero | { sleep 0.3; wc; }").stdout)
    assert [row for row in rows if " waits for room in pipe:[" in row]


@pytest.mark.parametrize("linker, options", [("lld", []), ("bfd", ["-d"])])
def test_a_lock_is_named_however_its_file_is_mapped(sonde, build, linker, options):
    sonde("record", "--wall", *options, build("wait_causes.c", "-O2", "-pthread", f"-fuse-ld={linker}"), "mutex")
    assert "cache.shards[2].guard" in [wait.waited_on for wait in waits(sonde)]


def test_a_monitor_s_holder_is_handed_down_its_queue(sonde, run):
    run("javac", "-d", ".", PROGRAMS / "HeldMonitor.java")
    sonde("record", "--wall", "-F", 100, "java", "-Xint", "HeldMonitor")
    queued = [wait for wait in waits(sonde) if wait.waiter.startswith("HeldMonitor.query")]
    assert any("query" in wait.waker and "reload" in wait.holder for wait in queued)


@pytest.mark.parametrize("tasks, command", [
    ("asyncio's tasks", ["/usr/bin/python3", "-c", "import asyncio; asyncio.run(asyncio.sleep(0.1))"]),
    ("Erlang's processes", ["erl", "-noshell", "-eval", "timer:sleep(100), halt()."]),
])
def test_the_verdict_knows_other_runtimes_that_park_tasks(sonde, tasks, command):
    sonde("record", "--wall", "-F", 100, *command)
    assert f"the waits of {tasks} are not seen" in sonde("report", "--stdio").stderr


def test_a_program_that_only_sleeps_is_not_idle(sonde, program):
    assert re.match(r"await_timer \S+ sleeps$", listed(sonde("profile", "--wall", program, "timer").stdout)[0])


def test_the_pieces_of_a_long_wait_all_get_its_waker(sonde, program):
    sonde("record", "--wall", program, "long", "select")
    wait, = [wait for wait in waits(sonde) if wait.waiter.startswith("await_select")]
    assert (wait.waited_on, wait.waker.split()[0]) == ("eventfd", "end_descriptor") and wait.weight > 1e9


def test_a_long_hold_is_not_put_down_to_the_next_holder(sonde, program):
    sonde("record", "--wall", program, "relay")
    queued = [wait for wait in waits(sonde) if wait.waited_on == "cache.shards[2].guard"]
    first = sum(wait.weight for wait in queued if wait.holder.startswith("end_update"))
    assert first > 0.6 * sum(wait.weight for wait in queued), queued


def test_a_waker_outside_the_target_has_only_its_name(sonde, run, program):
    recorder = sonde.start("record", "--wall", program, "stdin")
    assert recorder.stdout.readline() == "reading\n"
    child = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()[0]
    wait_for(lambda: Path(f"/proc/{child}/stat").read_text().split()[2] == "S")
    run("sh", "-c", f"exec head -c8 /dev/zero >/proc/{child}/fd/0")
    assert recorder.wait() == 0
    wait = heaviest(waits(sonde), "await_read")
    assert wait.waited_on.startswith("pipe:[") and wait[3:5] == ("[process head]", "head")
    assert b"/head" not in Path("perf.data").read_bytes()


def test_a_deadlock_that_began_earlier_is_named(sonde, run, program):
    stuck = run.start(program, "deadlock")
    wait_for(lambda: asleep(stuck))
    first = listed(sonde("profile", "--wall", "-p", stuck.pid, "--duration", 0.1).stdout)[0]
    assert re.match(r"await_for_ever \S+ waits on cache.shards\[1\].guard, to the end", first)


def test_a_write_to_a_disk_is_ended_by_it(sonde, run, program):
    if run("stat", "-fc", "%T", ".").stdout.strip() not in ("ext2/ext3", "xfs"):
        pytest.skip("the folder is on no disk")
    sonde("record", "--wall", program, "disk")
    assert (os.path.abspath("journal"), "[a disk]") in [wait[2:4] for wait in waits(sonde)]


def test_a_waker_keeps_its_name_without_its_file(sonde, run, program, home):
    run("cp", program, "app")
    pipe = sonde("record", "--wall", "-o", "-", "./app", "select", text=False).stdout
    sonde("record", "--wall", "./app", "select")
    run("rm", "-r", "app", home)
    Path("pipe.data").write_bytes(pipe)
    for name in ("perf.data", "pipe.data"):
        assert "end_descriptor" in [wait.waker for wait in waits(sonde, "-i", name)]


def test_brief_threads_are_runnable_for_as_long_as_the_kernel_says(sonde, build):
    output = sonde("record", "--wall", build("brief_threads.c", "-pthread")).stdout
    runnable = collections.Counter()
    lines = sonde("script", "-G", "-F", "tid,period,ip,sym").stdout.splitlines()
    for tid, period, _, name, *_ in map(str.split, lines):
        runnable[tid] += int(period) * (name == "[runnable]")
    # A thread can be preempted between reading its figure and its end.
    ratios = [runnable[tid] / int(queued) for tid, _, queued, _ in map(str.split, output.splitlines())]
    assert len(ratios) == 20 and min(ratios) > 0.95 and statistics.median(ratios) < 1.05


def lives_accounted_for(sonde):
    """Each new thread's times as a share of its life."""
    text = sonde("script", "-G", "--ns", "-F", "tid,time,period", "--show-task-events").stdout
    born, ended = ({tid: float(time) for time, tid in re.findall(rf"([\d.]+): +PERF_RECORD_{kind}\(\d+:(\d+)\)", text)}
                   for kind in ("FORK", "EXIT"))
    total = collections.Counter()
    for tid, period in re.findall(r"^ *(\d+) +[\d.]+: +(\d+) *$", text, re.M):
        total[tid] += int(period) / 1e9
    return [total[tid] / (ended[tid] - born[tid]) for tid in born]


def test_a_thread_s_times_add_up_to_its_life(sonde, program):
    sonde("record", "--wall", program, "workers", "mutex", "select", "epoll")
    assert lives_accounted_for(sonde) == pytest.approx([1] * 14, rel=0.01)


@pytest.mark.parametrize("user", ["sonde", "unprivileged"])
def test_so_do_those_of_a_thread_that_computes_for_a_few_samples(request, program, user):
    sonde = request.getfixturevalue(user)
    sonde("record", "--wall", "-F", 1000, program, "sprints")
    assert lives_accounted_for(sonde) == pytest.approx([1] * 20, rel=0.01)
    assert "sprint" in sonde("report", "--stdio").stdout


def test_the_keys_say_what_a_recording_lacks(sonde):
    assert "record with --wall, as root" in sonde.fails("report", "--stdio", "--sort", "waker", "-i",
                                                        OLD)
    assert "nap" in sonde("report", "--stdio", "--sort", "waiter", "-i", OLD).stdout
    sonde("record", "true")
    assert "needs waits" in sonde.fails("report", "--stdio", "--sort", "waiter")


def test_the_page_leads_from_a_wait_to_its_line_and_its_waker(sonde, browser, program, tmp_path):
    sonde("profile", "--wall", program, "workers", "mutex", "select")
    browser.open(tmp_path / "profile.html")
    assert "waits on cache.shards[2].guard" in browser.text("#wait-rows .current")
    assert "the waiter's line" in browser.text("#waiter .code .current")
    assert "the holder's line" in browser.text("#waker .code .current")
    rows = [row[-1] for row in browser.cells("#wait-rows tr")]
    assert "wait for work" in rows[-1] and not [row for row in rows if "has_jobs" in row]

    position = next(index for index, row in enumerate(rows, 1) if "waits on eventfd" in row)
    browser.js(f"document.querySelector('#wait-rows tr:nth-child({position})').scrollIntoView()")
    browser.js(f"document.querySelector('#wait-rows tr:nth-child({position})').click()")
    assert "select(reader + 1" in browser.text("#waiter .code .current")
    assert [row[0] for row in browser.cells("#waker .stack tr")][1:3] == ["end_descriptor", "start_thread"]
    browser.reload()
    assert "select(reader + 1" in browser.text("#waiter .code .current")
    browser.resize(390, 800)
    assert misfits(browser) == []

    browser.js("page.scope.from = page.profile.slices - 2; page.rescope()")
    assert not [row for row in browser.cells("#wait-rows tr") if "cache.shards" in row[-1]]
    browser.press("w")
    assert browser.js("[byId('waits').hidden, byId('functions').hidden]") == [True, False]

    sonde("export", "--format", "html", "-o", "shared.html")
    browser.open(tmp_path / "shared.html")
    assert browser.cells("#wait-detail .code tr") == []


def test_the_page_shortens_the_names_of_waits(sonde, run, browser, program, tmp_path):
    name = "await_cache<" + "Thing," * 30 + "int>"
    run("objcopy", "-g", "-R", ".note.gnu.build-id", "--redefine-sym", f"await_cache={name}", program, "renamed")
    sonde("profile", "--wall", "./renamed", "mutex")
    browser.open(tmp_path / "profile.html")
    browser.js("[...document.querySelectorAll('#wait-rows td')].find(td => /^await_cache<.*waits on/.test(td.title))"
               ".click()")
    assert "await_cache" in [row[0] for row in browser.cells("#waiter .stack tr")]
    assert "Thing" not in browser.text("#wait-rows .current")


@pytest.mark.parametrize("seed", range(4))
def test_damaged_causes_cost_no_time_and_do_no_harm(sonde, seed):
    Path("perf.data").write_bytes(made_up_recording(random.Random(seed)).as_file())
    assert sum(wait.weight for wait in waits(sonde)) == 100 * 1000
    assert "\x1b" not in sonde("report", "--stdio", "--sort", "waited_on,waker").stdout
    sonde("export", "--format", "html", "-o", "page.html")
