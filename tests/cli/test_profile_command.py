"""`sonde profile`: from a program to its hot lines and a page, in one step."""
import os
import re
import signal

import pytest

from support import PROGRAMS, wait_for
from support.page import choose, lines
from support.recorder import folded
from support.views import HOSTILE_THREAD

pytestmark = pytest.mark.needs("events")


def start_rounds(run, program):
    process = run.start(program, env={"ROUNDS": 100000})
    wait_for(lambda: os.path.realpath(f"/proc/{process.pid}/exe") == str(program.resolve()))
    return process


def first_function(summary):
    return re.search(r"Function +Module\n +([\d.]+)% +[\d.]+%  (\S+)", summary).group(2, 1)


def test_one_screen_a_recording_and_a_page(sonde, views_program, browser):
    result = sonde("profile", "--", views_program, HOSTILE_THREAD)
    name, share = first_function(result.stdout)
    assert name == "churn" and float(share) > 40
    number, text = re.search(r"Line\n.*%  views\.c:(\d+) +(.{20})", result.stdout).groups()
    assert (PROGRAMS / "views.c").read_text().splitlines()[int(number) - 1].strip().startswith(text)
    screen = (result.stdout + result.stderr).splitlines()
    assert len(screen) <= 24 and max(map(len, result.stdout.splitlines())) < 100
    assert re.search(r"perf\.data, and profile\.html, which holds \d+ lines of your source", result.stderr)
    assert re.search(r"_start;.*;main;late(;recurse){4};churn", sonde("export", "--format", "folded").stdout)

    browser.open("profile.html")
    assert str(views_program) in browser.text("#title")
    assert "the hot line" in browser.text("#detail-body")
    assert float(browser.cells("#function-rows tr")[0][0].rstrip("%")) == pytest.approx(float(share), abs=0.06)


def test_other_names_and_no_source(sonde, views_program, browser, tmp_path):
    result = sonde("profile", "-o", "a.html", "--recording", "a.data", "--no-source", views_program)
    assert "wrote a.data and a.html" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.data", "a.html"]
    browser.open("a.html")
    assert browser.js("page.profile.lines") == {}


def test_a_running_process_for_a_duration(sonde, run, views_program):
    process = start_rounds(run, views_program)
    assert first_function(sonde("profile", "-p", process.pid, "--duration", "1").stdout)[0] == "churn"
    assert process.poll() is None


def test_an_interrupt_still_gives_the_result(sonde, run, views_program, tmp_path):
    profile = sonde.start("profile", "-p", start_rounds(run, views_program).pid)
    wait_for(lambda: (tmp_path / "perf.data").exists()
             and "churn" in sonde("export", "--format", "folded", status=None).stdout)
    profile.send_signal(signal.SIGINT)
    assert "churn" in profile.communicate()[0]
    assert (tmp_path / "profile.html").exists()


@pytest.mark.needs("kernel")
def test_wall_time(sonde, build, browser):
    summary = sonde("profile", "--wall", build("work_and_nap.c")).stdout
    seconds = float(re.search(r"samples of wall-clock: ([\d.]+) s", summary)[1])
    share = float(re.search(r"([\d.]+)%  nap \S+ (sleeps|is blocked in \w*nanosleep)", summary)[1])
    assert share / 100 * seconds > 0.58
    assert len(summary.splitlines()) <= 20

    browser.open("profile.html")
    assert "blocked" in browser.text("#legend")
    # The one thread fills every slice, and the last slices hold the second nap.
    filled, napping = browser.js("""(() => {
        const {slices, duration, names} = page.profile, nap = names.indexOf('nap');
        const parts = [...Array(16).keys()].map((part) =>
            new Costs(page.profile, {...page.scope, from: part * slices / 16, to: (part + 1) * slices / 16}));
        const at = (ns) => Math.floor(slices * (1 - ns / duration));
        const last = new Costs(page.profile, {...page.scope, from: at(290e6), to: slices});
        return [parts.map(({whole}) => 16 * whole / duration), last.total[nap] / last.whole];
    })()""")
    assert sorted(filled)[4] > 0.8 and sorted(filled)[-4] < 1.2 and napping > 0.1
    choose(browser, "nap")
    browser.click("#show-functions")
    assert "sleep" in max(lines(browser)[0].values(), key=lambda line: line[1])[2]


def test_the_status_is_the_commands(sonde, tmp_path):
    assert "samples of" in sonde("profile", "sh", "-c", "exit 7", status=7).stdout
    (tmp_path / "profile.html").write_text("kept")
    assert "no-such-program" in sonde.fails("profile", "no-such-program")
    assert (tmp_path / "profile.html").read_text() == "kept"


def test_without_privilege(unprivileged, views_program):
    assert first_function(unprivileged("profile", views_program).stdout)[0] == "churn"


@pytest.mark.quick
@pytest.mark.parametrize("options, message", [
    (["-o", "missing/page.html"], "cannot create missing/page.html"),
    (["-o", "."], "cannot create"),
    (["-o", "perf.data"], "not the recording"),
    (["-o", "-"], "standard output"),
    (["--duration", "soon"], "expected seconds"),
])
def test_refusals_come_before_the_run(sonde, tmp_path, options, message):
    assert message in sonde.fails("profile", *options, "touch", "ran")
    assert list(tmp_path.iterdir()) == []


def test_a_missing_server_of_debug_files_is_told_once_and_before_the_run(sonde, tmp_path):
    message = sonde.fails("profile", "--debuginfod", "touch", "ran", env={"DEBUGINFOD_URLS": ""})
    assert message.count("no server") == 1 and not (tmp_path / "ran").exists()
    sonde("record", "true")
    assert sonde.fails("report", "--debuginfod", env={"DEBUGINFOD_URLS": ""}).count("no server") == 1


def test_a_program_of_this_folder_is_pointed_to(sonde, tmp_path):
    assert "./" not in sonde.fails("profile", "own-app")
    (tmp_path / "own-app").symlink_to("/bin/true")
    assert "write ./own-app" in sonde.fails("profile", "own-app")
    sonde("profile", "./own-app")


def test_no_line_of_the_summary_ends_in_a_space(sonde):
    lines = sonde("profile", "--wall", "sleep", "0.1").stdout.splitlines()
    assert any("[blocked" in line for line in lines) and not [line for line in lines if line.endswith(" ")]


def test_it_needs_a_target(sonde):
    assert "give a command" in sonde.fails("profile")


def test_children_that_already_run_are_said_to_be_left_out(sonde, run):
    parent = run.start("sh", "-c", "sleep 600 & echo $!; wait")
    child = parent.stdout.readline().strip()
    assert "give --descendants" in sonde("record", "-p", parent.pid, "sleep", "0.05").stderr
    assert "children" not in sonde("record", "-p", f"{parent.pid},{child}", "sleep", "0.05").stderr


def test_a_filter_that_leaves_nothing_says_so(sonde, views_recording):
    assert "no row passes" in sonde("report", "-i", views_recording, "--symbols", "no_such_name").stderr
    assert "no row passes" not in sonde("report", "-i", views_recording).stderr


def periods(sonde):
    """Of the samples in order, without those that stand for time that was not sampled."""
    lines = sonde("script", "-F", "period,ip,sym", "-G").stdout.splitlines()
    return [int(line.split()[0]) for line in lines if "[not sampled" not in line]


@pytest.mark.threads
def test_the_rate_falls_once_there_are_enough_samples_and_the_shares_stay_right(sonde, build):
    """Both children inherit their counters, one before the change and one after."""
    work = build("cpu_work.c")
    script = f"cp {work} early; cp {work} late; ./early spin 900; ./late spin 600; true"
    result = sonde("profile", "--", "sh", "-c", script)
    totals = {}
    for stack, weight in folded(sonde).items():
        totals[stack[0]] = totals.get(stack[0], 0) + weight
    assert totals["late"] / (totals["early"] + totals["late"]) == pytest.approx(0.4, abs=0.06)
    health = sonde.json("report", "--health", "--json")
    assert health["cpu_time"]["sampled"] == pytest.approx(health["cpu_time"]["kernel"], rel=0.1)
    assert 1000 < len(periods(sonde)) < 2400 and "warning" not in result.stderr
    assert len(sonde("evlist").stdout.splitlines()) == 1


def test_a_given_rate_is_kept(sonde, build):
    sonde("profile", "-F", 4000, "--", build("cpu_work.c"), "spin", 600)
    assert len(periods(sonde)) > 2000


def test_the_rate_stays_up_for_threads_that_would_end_between_slow_samples(sonde, build):
    work = build("cpu_work.c")
    script = f"{work} spin 700; for i in $(seq 150); do {work} spin 1; done; cp {work} last; ./last spin 400"
    sonde("profile", "--", "sh", "-c", script, env={"SONDE_SAMPLING": "threads"})
    assert sonde("script", "-F", "comm", "-G").stdout.split().count("last") > 500
