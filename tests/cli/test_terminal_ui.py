"""The terminal UI of report and annotate, in tmux."""
import os
import random
import re
import select
import signal

import pytest

from support import wait_for
from support.views import line_number

HINTS = "h help"


@pytest.fixture
def report(terminal, sonde, views_recording):
    def report(*options, recording=views_recording, **shell):
        terminal.start(sonde.path, "report", "-q", "-i", recording, *options, **shell)
        terminal.wait(HINTS, "samples of")
        return terminal
    return report


@pytest.fixture
def annotate(terminal, sonde, views_recording):
    def annotate(*options):
        terminal.start(sonde.path, "annotate", "-i", views_recording, *options)
        terminal.wait("next hottest")
        return terminal
    return annotate


def find(terminal, name):
    terminal.press("/", name, "Enter")
    terminal.wait(f"matching '{name}'", HINTS)


def rows_of(text):
    return [line.lstrip("+- ").split() for line in text.splitlines() if re.match(r"[-+ ]+ \d+\.\d\d% .*\[.\]", line)]


def test_rows_are_those_of_the_text_report(report, sonde, views_recording):
    terminal = report("-n")
    text = sonde("report", "--stdio", "-n", "-g", "none", "-i", views_recording).stdout
    clock, faults = (rows_of(section) for section in text.split("# Samples:")[1:])
    terminal.wait("cpu-clock", "Children", until=lambda screen: rows_of(screen)[:8] == clock[:8])
    terminal.press("End")
    terminal.selected(clock[-1][-1])
    terminal.press("Tab")
    terminal.wait("page-faults", until=lambda screen: rows_of(screen)[:5] == faults[:5])
    terminal.press("BTab")
    terminal.wait("cpu-clock")
    terminal.press("q")
    terminal.finish()


def test_call_chains_open_and_close(report):
    terminal = report("--no-children", "--comms", "views", "--no-inline")
    terminal.selected("churn")
    terminal.press("Enter")
    screen = terminal.wait("% early", "% recurse", without=["late"])
    shares = [float(share) for share in re.findall(r"\+ ([\d.]+)% (?:early|recurse)", screen)]
    assert shares == pytest.approx([40, 40], abs=10)
    terminal.press("Down", "Down", "+", "Down")
    terminal.wait("main", "_start")
    terminal.press("c")
    terminal.wait(without=["% early"])
    terminal.press("e")
    terminal.wait("late", until=lambda screen: screen.count("recurse") >= 4)
    terminal.press("C")
    terminal.wait(without=["late"])
    terminal.press("E", "V")
    terminal.wait("late  views")


def test_zoom_search_and_limit(report):
    terminal = report()
    find(terminal, "ASIDE")
    terminal.wait("aside", without=["churn"])
    terminal.press("t")
    terminal.wait("thread worker")
    terminal.press("Escape")
    terminal.wait("churn", "start_thread", without=["matching", "early"])
    terminal.press("F")
    terminal.wait("relative", until=lambda screen: re.search(r" (9[5-9]|100)\.\d\d% .*% .* aside", screen))
    find(terminal, "churn")
    terminal.press("d", "Escape")
    terminal.wait(", in views", "aside", without=["libc.so"])
    terminal.press("Escape")
    terminal.wait("thread worker", "libc.so", without=[", in views"])
    find(terminal, "churn")
    terminal.press("m")
    terminal.wait("Annotate churn", "Zoom out of thread worker", "Zoom into dso views")
    terminal.press("Down", "Enter", "Escape")
    terminal.wait("early", without=["thread worker"])
    terminal.press("L", "60 %", "Enter")
    terminal.wait("main", without=["early"])
    terminal.press("L", "many", "Enter")
    terminal.wait("'many' is not a percentage")
    terminal.press("/", "幅xx", "BSpace", "BSpace", "Enter", "a", "t", "d", "Enter", "Escape", "e", "End")
    terminal.wait("matching '幅'", "Nothing to show")
    terminal.press("h")
    terminal.wait("Zoom to the thread")
    terminal.press("q", "i")
    terminal.wait("verdict", "whole")


def test_annotate_from_the_report_follows_calls(report):
    terminal = report()
    find(terminal, "late")
    terminal.press("a")
    terminal.wait("late  /", "Percent")
    terminal.press("/", "→ call", "Enter")
    terminal.selected("recurse")
    terminal.press("Enter")
    terminal.wait("recurse  /")
    terminal.press("/", "← ret", "Enter", "Enter")
    terminal.wait("late  /")
    terminal.selected("recurse")
    terminal.press("q")
    terminal.wait("matching 'late'")
    find(terminal, "scramble")
    terminal.press("a")
    terminal.wait("churn  /")


def costs_of(screen):
    return [float(cost) for cost in re.findall(r"^ +(\d+\.\d\d) │", screen, re.MULTILINE)]


def test_annotate_keys(annotate, sonde, views_recording):
    terminal = annotate()
    terminal.resize(120, 100)
    text = sonde("annotate", "--stdio", "-i", views_recording, "churn").stdout.split("page-faults")[0]
    costs = [float(cost) for cost in re.findall(r"^ +([\d.]+) : +[0-9a-f]+:", text, re.MULTILINE) if float(cost)]
    terminal.wait("churn  /", "the hot line", "幅広", until=lambda screen: costs_of(screen) == costs)
    hottest, second = (f" {cost:.2f} " for cost in sorted(costs, reverse=True)[:2])
    terminal.selected(hottest)
    terminal.press("Tab")
    terminal.selected(second)
    terminal.press("BTab")
    terminal.selected(hottest)
    terminal.press("s")
    terminal.wait(without=["the hot line"])
    terminal.selected(hottest)

    terminal.press("/", "↑ j", "Enter")
    target = re.search(r"↑ j\w+ +(\w+)", terminal.selected("↑ j"))[1]
    terminal.wait("└──", until=lambda screen: re.search(f"┌─→ +{target}:", screen))
    terminal.press("j")
    terminal.wait(without=["┌─→"])
    terminal.press("Enter")
    terminal.selected(f" {target}:")
    terminal.press("t")
    terminal.wait("Period")
    terminal.press("t")
    terminal.wait("Samples")
    terminal.press("t", "p")
    terminal.wait("Percent", "global period")
    terminal.press("/", "no such text", "Enter")
    terminal.wait("was not found")
    terminal.press(">")
    terminal.wait(without=["churn  /"])
    terminal.press("<")
    terminal.wait("churn  /")
    terminal.press("q")
    terminal.finish()


def test_a_group_has_a_column_for_each_event(annotate, report):
    terminal = annotate("--group", "touch_pages")
    screen = terminal.wait("cpu-clock", "page-faults", f"views.c:{line_number('the faulting line')}",
                           "the faulting line")
    assert re.search(r"^ +\d+\.\d\d +100\.00 │ .* mov", screen, re.MULTILINE)
    terminal.press("q")
    terminal.finish()
    report("--group", "--no-children").selected("churn")
    terminal.press("1", "Home")
    terminal.selected("touch_pages")


def keeps_its_shape(screen):
    *rows, status = screen.splitlines()[2:]
    return HINTS in status and all(re.match(r"[-+] +\d", row) for row in rows if row)


def test_hostile_and_wide_names_at_any_size(report, hostile_recording):
    terminal = report(recording=hostile_recording)
    title = terminal.state("pane_title")
    terminal.wait("</script><img", r"\x1b]0;owned\x07\x1b[2J\xff", "%s%n")
    terminal.press("Tab")
    terminal.wait("幅広い名前e\u0301幅")
    for columns, rows in [(71, 12), (70, 12), (9, 4), (2, 2), (1, 1), (30, 3), (200, 60)]:
        terminal.resize(columns, rows)
        terminal.press("E", "End", "PPage", "Right", "Left", "h", "Down", "Enter", "m", "q", "C", "Home")
        if columns > 60:
            terminal.wait("幅広", without=["│"], until=keeps_its_shape)
    terminal.press("/", "幅", "Enter", "a")
    terminal.wait("next hottest")
    for size in [(3, 2), (40, 5), (90, 20)]:
        terminal.resize(*size)
        terminal.press("Tab", "End", "Right", "Left", "s", "s", "H")
    terminal.wait("the faulting line")
    assert terminal.state("pane_title") == title
    terminal.press("q", "q")
    terminal.finish()


@pytest.mark.parametrize("options", [
    "", "--no-children -g fractal,0,srcline", "--sort comm -g none --no-children", "--sort pid,srcline --group -n",
    "--fields sample,dso --ratio page-faults/cpu-clock", "--comms nobody"])
def test_random_keys_never_end_it(report, options):
    terminal = report(*options.split())
    keys = [*"+eEcCatdkmFHVi01sjJolpbn<>", "Enter", "Tab", "BTab", "NPage", "PPage", "End", "Home", "Left", "Right",
            *["Enter", "Down", "Down", "Up"] * 3]
    generator = random.Random(options)
    for _ in range(25):
        terminal.press(*generator.choices(keys, k=12), "Escape", "C-l")
    terminal.press(*["Escape", "C-l"] * 12, "L")
    terminal.wait("Hide what is under this")
    terminal.press("0", "Enter", "q")
    terminal.finish()


def read_pid(tmp_path):
    return int(wait_for(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))


SAVE_PID = """sh -c 'echo $$ >pid; exec "$@"' sh"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT])
def test_a_signal_restores_the_terminal(report, tmp_path, ending):
    terminal = report(before=f"ulimit -c 0; {SAVE_PID}")
    assert terminal.state("alternate_on") == "1"
    if ending == signal.SIGINT:
        terminal.press("C-c")
    else:
        os.kill(read_pid(tmp_path), ending)
    terminal.finish(128 + ending)


def test_it_ends_with_its_terminal(report, tmp_path):
    terminal = report(before=f"trap '' HUP; {SAVE_PID}")
    with open(os.pidfd_open(read_pid(tmp_path))) as process:
        terminal.tmux("new-window")
        terminal.tmux("kill-window", "-t", ":0")
        wait_for(lambda: select.select([process], [], [], 0)[0], "the end of sonde")


def test_the_recording_may_come_through_a_pipe(report, views_recording):
    terminal = report(recording="-", before=f"cat {views_recording} |")
    terminal.wait("churn")
    terminal.press("q")
    terminal.finish()


@pytest.mark.parametrize("setting, coloured", [("", True), ("NO_COLOR=1", False)])
def test_colour_honours_no_color(report, setting, coloured):
    screen = report(before=setting).wait("churn", styled=True)
    assert bool(re.search(r"\x1b\[(\d+;)*[34][0-7]m", screen)) == coloured


def test_text_when_there_can_be_no_screen(terminal, sonde, views_recording):
    terminal.start(sonde.path, "report", "-g", "none", "--percent-limit", 50, "-i", views_recording,
                   before="TERM=dumb")
    assert "# Children" in terminal.finish()
    assert "needs a terminal" in sonde.fails("report", "--tui", "-i", views_recording)
    assert "conflicts" in sonde.fails("annotate", "--tui", "--stdio", "-i", views_recording)
