"""The verdict: one line when something would mislead, and silence otherwise."""
import pytest

from support.perfdata import USER, Event, Recording
from support.report import KernelProfile

CUT_BY_DUMP = 0x50dec07000000001


def sampled(count):
    profile = KernelProfile(["main", "work"], Event(period=1000))
    for _ in range(count):
        profile.add("app", "main work")
    return profile


@pytest.mark.quick
def test_a_sound_profile_is_silent(sonde, tmp_path):
    data = sampled(400).write(tmp_path / "a.data")
    assert sonde("report", *data).stderr == ""
    assert "nothing here should mislead" in sonde("report", "--health", *data).stdout
    health = sonde.json("report", "--health", "--json", *data)
    assert (health["problems"], health["enough_samples"], health["margin"]) == ([], True, 4.9)


def test_flaws_share_one_line(sonde, tmp_path):
    profile = sampled(30)
    profile.recording.lost(10)
    profile.recording.throttle()
    data = profile.write(tmp_path / "a.data")
    result = sonde("report", *data)
    [line] = result.stderr.splitlines()
    assert "10 samples (25.0%) were lost" in line and "throttled" in line and "only 30 samples" in line
    assert "# Total Lost Samples: 10" in result.stdout
    assert sonde("report", "-q", *data).stderr == ""


def test_cut_stacks_and_unnamed_code(sonde, tmp_path):
    recording = Recording(Event(period=1000, stack_user=8192))
    recording.mmap(10, 0x1000, 0x1000, "/missing/libgone.so")
    for time in range(1, 201):
        recording.sample(10, 0x1010, time=time, callchain=[USER, 0x1010] + [CUT_BY_DUMP] * (time % 4 == 0))
    recording.write(tmp_path / "a.data")
    health = sonde.json("report", "--health", "--json", "-i", "a.data")
    assert (health["stacks"]["whole"], health["stacks"]["cut"]) == (150, 50)
    [module] = health["unnamed"]
    assert (module["module"], module["samples"]) == ("libgone.so", 200) and module["reason"] and module["remedy"]
    result = sonde("report", "-i", "a.data", "-s", "sym")
    assert "25.0% of the stacks do not reach their root" in result.stderr and "libgone.so" in result.stderr
    assert "25.00%     0.00%  [.] [cut:" in result.stdout


def test_multiplexing(sonde, tmp_path):
    profile = sampled(200)
    profile.recording.events[0].read_format = 3
    profile.recording.sideband(8, profile.recording.pack("iiQQQ", 100, 100, 5, 10**9, 4 * 10**8), 100)
    data = profile.write(tmp_path / "a.data")
    assert "cpu-clock had a counter only 40% of the time" in sonde("report", *data).stderr
    assert sonde.json("report", "--health", "--json", *data)["multiplexed"] == [{"event": "cpu-clock", "running": 0.4}]
