"""`script report flamegraph` and perf's other ways to ask for an export."""
import json
import os
import re
import signal
from pathlib import Path

import pytest

from support import wait_for
from support.perfdata import Event, Recording
from support.report import folded_stacks


@pytest.fixture
def two_events():
    rec = Recording(Event(), Event("page-faults", config=2))
    rec.comm(100, "app")
    rec.sample(100, 0x1000, time=1)
    rec.sample(100, 0x2000, time=2, event=1)
    return rec


@pytest.mark.parametrize("line, output, export", [
    ("report flamegraph", "flamegraph.html", "--format html"),
    ("report flamegraph --allow-download -f html -o a.html -e page-faults", "a.html", "--format html -e page-faults"),
    ("report gecko", "gecko_profile.json", "--format firefox"),
    ("-i other.data report gecko --save-only=b.json", "b.json", "--format firefox -i other.data"),
])
def test_a_report_is_the_export(sonde, two_events, line, output, export):
    two_events.write("perf.data")
    two_events.sample(100, 0x3000, time=3)
    two_events.write("other.data")
    assert f"wrote {output}" in sonde("script", *line.split()).stderr
    assert Path(output).read_text() == sonde("export", *export.split()).stdout


def test_a_report_in_a_pipe(sonde, two_events):
    text = sonde("script", "report", "gecko", "-i", "-", "-o", "-", input=two_events.as_pipe(), text=False).stdout
    assert [thread["name"] for thread in json.loads(text)["threads"]] == ["app"]
    assert not Path("gecko_profile.json").exists()


@pytest.mark.parametrize("line, message", [
    ("report", "flamegraph or gecko"), ("report syscall-counts", "sonde trace --by"), ("sctop", "sonde trace --by"),
    ("report stackcollapse", "export --format folded"), ("-l", "flamegraph"),
    ("record sctop true", "sonde trace --by"), ("report flamegraph -f json", "export --format folded"),
    ("report gecko more", "unexpected argument 'more'"), ("flamegraph -o x true", "keeps no recording"),
    ("--ns flamegraph true", "after the script's name"), ("--ns record gecko true", "after the script's name"),
])
def test_what_is_refused(sonde, line, message):
    assert message in sonde.fails("script", *line.split())


@pytest.mark.needs("events")
def test_recording_for_a_script_has_stacks(sonde, build):
    sonde("script", "record", "flamegraph", "-e", "cpu-clock:u", build("layers.c"), 30)
    assert any("main" in stack and "hot_static" in stack for stack, _ in folded_stacks(sonde, "perf.data"))


@pytest.mark.needs("events")
def test_both_steps_leave_only_the_export_and_pass_the_status_on(sonde, build):
    before = set(os.listdir())
    sonde("script", "gecko", "-e", "cpu-clock:u", "--", "sh", "-c", f"{build('layers.c')} 30; exit 3", status=3)
    assert set(os.listdir()) - before == {"gecko_profile.json"}
    assert "hot_static" in Path("gecko_profile.json").read_text()


@pytest.mark.needs("events")
def test_both_steps_name_only_the_export_and_give_one_verdict(sonde):
    errors = sonde("script", "flamegraph", "-e", "page-faults:u", "-c", 1000000, "true").stderr
    assert re.findall(r"wrote (.*)", errors) == ["flamegraph.html"] and "/proc" not in errors
    assert errors.count("there are no samples") == 1 and "--health" not in errors


@pytest.mark.needs("events")
def test_an_interrupt_still_gives_the_flame_graph(sonde):
    running = sonde.start("script", "flamegraph", "-e", "page-faults:u", "-c", 1,
                          "sh", "-c", ": >ready; exec sleep 600")
    wait_for(Path("ready").exists)
    running.send_signal(signal.SIGINT)
    running.communicate()
    assert "</html>" in Path("flamegraph.html").read_text()
