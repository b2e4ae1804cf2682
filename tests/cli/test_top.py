"""`sonde top`, as text and in tmux."""
import re
import signal

import pytest

from support.recorder import EVERY_FAULT

pytestmark = pytest.mark.needs("events")
EVENT = ("-e", "cpu-clock:u")


@pytest.fixture
def target(build, run):
    process = run.start(build("phases.c"))
    assert process.stdout.readline() == "ready\n"
    return process


def tables(top):
    """Yields {function: samples} for each update of `top -n`."""
    table = None
    for line in top.stdout:
        if line.startswith("# Samples") and table:
            yield table
        if line.startswith("# Samples"):
            table = {}
        elif row := re.match(r" +[\d.]+% +(\d+) .*\[\.\] (\w+)", line):
            table[row[2]] = int(row[1])
    pytest.fail(f"top ended\n{top.stderr.read()}")


@pytest.mark.threads
def test_old_samples_lose_an_eighth_at_each_update(sonde, puppet):
    top = sonde.start("top", "--stdio", "-n", "-d", "100ms", *EVERY_FAULT, "--duration", 120, "--",
                      puppet, "first", 20000, "second", 1000, "nap", 120_000)
    updates = tables(top)
    counts = [next(table for table in updates if "second" in table)["first"]]
    while counts[-1] > 1000 and len(counts) < 30:
        counts.append(next(updates).get("first", 0))
    # An update that found no reader was dropped, so one table can be several updates after another.
    steps = [next((count for count in range(1, 100) if abs(later - earlier * (7 / 8) ** count) <= count), None)
             for earlier, later in zip(counts, counts[1:])]
    assert None not in steps and 1 in steps, counts


@pytest.mark.threads
def test_an_interrupt_ends_it_and_not_its_target(sonde, target):
    top = sonde.start("top", "--stdio", "-n", "-d", "50ms", *EVENT, "-p", target.pid, "--duration", 120)
    next(table for table in tables(top) if "before" in table)
    top.send_signal(signal.SIGINT)
    top.communicate()
    assert top.returncode == 0 and target.poll() is None


def test_zero_forgets_at_each_update(sonde, target):
    updates = tables(sonde.start("top", "-n", "-z", "-d", "50ms", "--duration", 120, *EVENT, "-p", target.pid))
    next(table for table in updates if "before" in table)
    target.send_signal(signal.SIGUSR1)
    next(table for table in updates if "after" in table)
    assert "before" not in next(updates)


def test_a_command_with_whole_stacks(sonde, views_program):
    text = sonde("top", "-g", "-d", 1000, *EVENT, "--comms", "views", "--sort", "sym", "-E", 7, views_program).stdout
    shares = {name: float(share) for share, name in re.findall(r"^ +([\d.]+)% +[\d.]+%  \[\.\] (\S+)", text, re.M)}
    assert len(shares) == 7 and shares["main"] > 95
    assert re.search(r"--late\n[ |]+recurse", text)


def test_ignored_callees(sonde, views_program):
    text = sonde("top", "-g", "-d", 1000, *EVENT, "--comms", "views", "--no-children", "--ignore-callees", "^main$",
                 views_program).stdout
    assert re.search(r"^ +[\d.]+% .*\[\.\] (\S+)", text, re.M)[1] == "main"


def test_a_closed_pipe_ends_it(sonde, target):
    top = sonde.start("top", "-d", "20ms", *EVENT, "-p", target.pid)
    top.stdout.readline()
    top.stdout.close()
    assert top.wait(120) in (-signal.SIGPIPE, 128 + signal.SIGPIPE)
    assert top.stderr.read() == ""


@pytest.mark.threads
def test_the_screen_follows_the_target(sonde, terminal, target):
    terminal.start(sonde.path, "top", "-g", "--no-children", "-d", "50ms", *EVENT, "-p", target.pid)
    terminal.wait(", live", "before")
    terminal.press("Enter")
    opened = terminal.wait("_start").splitlines()[0]
    terminal.wait("_start", until=lambda screen: screen.splitlines()[0] != opened)

    terminal.press("a")
    samples = re.search(r"\(\d+ samples\)", terminal.wait("before  /", "sink++"))[0]
    terminal.wait("before  /", without=[samples])
    terminal.press("q", "f")
    frozen = terminal.wait(", frozen", "h help")
    target.send_signal(signal.SIGUSR1)
    terminal.press("h")
    terminal.wait("Live: freeze")
    terminal.press("q")
    terminal.wait(frozen)
    terminal.press("f", "z")
    terminal.wait("after", without=["before"])
    terminal.press("q")
    assert "after" not in terminal.finish()
    assert target.poll() is None


@pytest.mark.parametrize("ending", ["interrupt", "exit"])
def test_the_last_table_stays(sonde, terminal, target, ending):
    terminal.start(sonde.path, "top", "-d", 1000, *EVENT, "-p", target.pid)
    terminal.wait(", live")
    terminal.press("h")
    terminal.wait("Live: freeze")
    if ending == "exit":
        target.kill()
        target.wait()
    else:
        terminal.press("C-c")
    assert re.search(r"^ +[\d.]+% .* before$", terminal.finish(), re.MULTILINE)


@pytest.mark.quick
def test_refusals(sonde, target):
    assert "expected seconds" in sonde.fails("top", "-d", "0", "-p", target.pid)
    assert "--count-filter" in sonde.fails("top", "--count-filter", "5", "-p", target.pid)
    assert "no-such-event" in sonde.fails("top", "--ratio", "no-such-event/cpu-clock", "-d", "20ms", *EVENT,
                                          "-p", target.pid)
