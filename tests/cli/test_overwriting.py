"""No command destroys a recording by writing something else in its place."""
from pathlib import Path

import pytest

from support.perfdata import Recording


@pytest.fixture
def original():
    recording = Recording()
    recording.comm(10, "first")
    recording.sample(10, 0x1000, time=1)
    recording.write("kept.old")
    Path("kept").write_text("another recording")
    Path("link").symlink_to("kept.old")
    return Path("kept.old").read_bytes()


@pytest.mark.parametrize("words", [
    "export --format folded -i kept.old -o kept.old",
    "export --format pprof -i kept.old -o link",
    "export --format svg -i - -o kept.old",
    "diff --svg kept.old kept.old kept.old",
    "repair -i kept.old -o kept.old",
    "repair -i kept.old -o kept",
    "inject -i link -o ./kept.old",
    "inject -o link",
    "profile -o kept.old -- true",
    "stat -o kept.old -- true",
])
def test_output_in_the_place_of_a_recording_is_refused(sonde, original, words):
    with open("kept.old") as standard_input:
        assert "would overwrite the recording" in sonde.fails(*words.split(), stdin=standard_input)
    assert Path("kept.old").read_bytes() == original
    assert Path("kept").read_text() == "another recording"


def test_other_files_are_replaced(sonde, original):
    sonde("export", "--format", "folded", "-i", "kept.old", "-o", "kept")
    assert Path("kept").read_text().startswith("first;")
