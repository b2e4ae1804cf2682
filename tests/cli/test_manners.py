"""The pager, colour, progress and closed pipes, across the commands."""
import os
import re
import signal

import pytest

from support import wait_for

READERS = ["report --stdio", "annotate --stdio", "script", "diff"]


def command_line(words, recording):
    if words == "diff":
        return [words, recording, recording]
    return [*words.split(), *([] if words in ("list sw", "--help") else ["-i", recording])]


@pytest.mark.parametrize("words", [*READERS, "export --format folded", "buildid-list", "list sw", "--help"])
def test_long_text_goes_through_the_pager(sonde, terminal, views_recording, tmp_path, words):
    arguments = command_line(words, views_recording)
    terminal.start(sonde.path, *arguments, before="NO_COLOR=1 PAGER='cat >paged'", after="2>/dev/null")
    assert terminal.finish().split()[0] == "status=0."
    assert (tmp_path / "paged").read_text().split() == sonde(*arguments).stdout.split()


def test_less_is_the_default_and_may_be_left_early(sonde, terminal, views_recording):
    terminal.start(sonde.path, "script", "-i", views_recording)
    terminal.wait("cpu-clock", until=lambda screen: screen.splitlines()[-1].startswith(":"))
    terminal.press("q")
    assert "sonde:" not in terminal.wait("status=")


def test_the_pager_can_be_turned_off(sonde, terminal, tmp_path):
    terminal.resize(120, 80)
    terminal.start(sonde.path, "--no-pager", "--help", before="PAGER='cat >paged'")
    assert "annotate" in terminal.finish()
    assert not (tmp_path / "paged").exists()


@pytest.mark.parametrize("words", ["report --stdio", "annotate --stdio"])
@pytest.mark.parametrize("setting, coloured", [("", True), ("NO_COLOR=", True), ("NO_COLOR=1", False)])
def test_colour(sonde, terminal, views_recording, tmp_path, words, setting, coloured):
    arguments = command_line(words, views_recording)
    terminal.start(sonde.path, *arguments, before=f"{setting} PAGER='cat >paged'")
    terminal.finish()
    assert ("\x1b[31m" in (tmp_path / "paged").read_text()) == coloured
    assert "\x1b" not in sonde(*arguments).stdout


@pytest.mark.parametrize("words", [*READERS, "export --format html", "export --format folded", "list sw", "--help"])
@pytest.mark.parametrize("ignored", [False, True])
def test_a_closed_pipe_ends_us_quietly(sonde, views_recording, words, ignored):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        result = sonde(*command_line(words, views_recording), stdout=pipe, restore_signals=not ignored,
                       status=128 + signal.SIGPIPE if ignored else -signal.SIGPIPE)
    assert "pipe" not in result.stderr.lower()


@pytest.mark.unsanitized
@pytest.mark.parametrize("words", ["report --stdio", "export --format html", "script", "report --stats"])
def test_long_work_shows_progress_on_a_terminal_only(sonde, terminal, build, views_recording, tmp_path, words):
    hasty = build("hasty_clock.c", "-shared", "-fPIC")
    arguments = command_line(words, views_recording)
    terminal.tmux("pipe-pane", f"cat >{tmp_path}/written")
    terminal.start(sonde.path, *arguments, before=f"LD_PRELOAD={hasty}", after=">output")
    assert "reading" not in terminal.finish()
    wait_for(lambda: "status=" in (tmp_path / "written").read_text())
    assert re.search(r"sonde: reading: \d+%", (tmp_path / "written").read_text())
    assert "reading" not in sonde(*arguments, env={"LD_PRELOAD": hasty}).stderr
