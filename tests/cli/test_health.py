"""The verdict: one line when something would mislead, and silence otherwise."""
import gzip
import re

import pytest

from support.perfdata import USER, Event, Recording
from support.report import KernelProfile

CUT_BY_DUMP = 0x50dec07000000001
BLOCKED = 0x50deba1700000000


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
    profile.recording.sideband(8, profile.recording.pack("iiQQQ", -1, -1, 5, 10**9, 4 * 10**8), 100)
    data = profile.write(tmp_path / "a.data")
    assert "cpu-clock had a counter only 40% of the time" in sonde("report", *data).stderr
    assert sonde.json("report", "--health", "--json", *data)["multiplexed"] == [{"event": "cpu-clock", "running": 0.4}]


def two_events(busy, rare):
    profile = KernelProfile(["main", "work", "fault"], Event(period=1000), Event("page-faults", config=2, period=50))
    for event, count, stack in ((0, busy, "main work"), (1, rare, "main fault")):
        for _ in range(count):
            profile.add("app", stack, event=event)
    return profile


def test_each_event_is_judged_by_itself(sonde, tmp_path):
    data = two_events(400, 9).write(tmp_path / "a.data")
    assert "page-faults: with only 9 samples" in sonde("report", *data).stderr
    health = sonde.json("report", "--health", "--json", *data)
    assert [event["enough_samples"] for event in health["events"]] == [True, False] and not health["enough_samples"]
    assert "only" not in sonde("export", "--format", "folded", "-e", "cpu-clock", *data).stderr
    assert "only 9 samples" in sonde("export", "--format", "folded", "-e", "page-faults", *data).stderr


def test_an_event_without_samples_is_not_replaced(sonde, tmp_path):
    data = two_events(0, 200).write(tmp_path / "a.data")
    assert "cpu-clock: there are no samples" in sonde("report", *data).stderr
    for name in ("folded", "svg", "firefox"):
        result = sonde("export", "--format", name, *data)
        assert "fault" not in result.stdout and "there are no samples of cpu-clock" in result.stderr


@pytest.mark.parametrize("option", ["--comms rare", "--symbols rare_work", "--time 400.5,", "--pid 101",
                                    "--filter pid==101"])
def test_a_selection_is_named_and_has_its_own_count(sonde, tmp_path, option):
    profile = KernelProfile(["main", "work", "rare_work"], Event(period=1000))
    for index in range(412):
        profile.add(*(("app", "main work") if index < 400 else ("rare", "main rare_work")))
    data = [*profile.write(tmp_path / "a.data"), *option.split()]
    named = re.compile(re.escape(option.split()[0]) + r" \S+ selects 12 of 412 samples")
    assert "only 12 samples selected" in sonde("report", *data).stderr
    for view in ("report", "report --json", "report --health", "export --format svg", "export --format firefox"):
        assert named.search(sonde(*view.split(), *data).stdout), view
    assert named.search(sonde("export", "--format", "folded", *data).stderr)
    pprof = gzip.decompress(sonde("export", "--format", "pprof", *data, text=False).stdout)
    assert named.search(pprof.decode(errors="replace"))
    assert named.search(sonde("diff", "a.data", "a.data", *data[2:]).stdout)


def test_a_caller_selects_what_it_called(sonde, tmp_path):
    data = sampled(400).write(tmp_path / "a.data")
    assert sonde("report", "--symbols", "main", *data).stderr == ""
    assert "no sample is selected" in sonde("report", "--symbols", "main", "--no-children", *data).stderr


def with_waits(path, sampled_ns, blocked_ns):
    recording = Recording(Event("wall-clock", period=250000))
    recording.mmap(-1, 0xffffffff81000000, 0x1000, "[kernel.kallsyms]_text", offset=0xffffffff81000000)
    for time in range(3):
        recording.sample(10, 0xffffffff81000010, time=1 + time, period=sampled_ns // 3)
    recording.sample(10, BLOCKED, time=9, period=blocked_ns, callchain=[USER, BLOCKED])
    recording.write(path)


def test_a_measured_wait_has_no_sampling_error(sonde, tmp_path):
    with_waits(tmp_path / "a.data", 750000, 10**9)
    with_waits(tmp_path / "b.data", 750000, 12 * 10**8)
    with_waits(tmp_path / "busy.data", 10**9, 10**8)
    health = sonde.json("report", "--health", "--json", "-i", "a.data")
    assert health["enough_samples"] and health["margin"] < 0.1
    assert "only 3 samples" in sonde("report", "-i", "busy.data").stderr
    assert "[blocked] grew" in sonde("diff", "-c", "ratio", "--fail-over", 10, "a.data", "b.data", status=2).stderr


def test_waits_alone_are_samples(unprivileged):
    told = unprivileged("record", "--wall", "--", "sleep", "0.3").stderr
    assert not re.search("no samples|only", told)
    assert ("without the stacks that blocked" in told) == ("without the stacks" in unprivileged("report").stderr)


@pytest.mark.parametrize("stacks", ["dwarf", "fp"])
def test_a_max_stack_that_was_asked_for_is_no_fault(sonde, build, stacks):
    program = build("stack_shapes.c", "-fno-omit-frame-pointer")
    event = f"cpu-clock/call-graph={stacks},max-stack=3/u"
    assert "root" not in sonde("record", "-e", event, "--", program, "deep", 100).stderr
    assert "root" not in sonde("report").stderr
    assert sonde.json("report", "--health", "--json")["stacks"]["limited"] > 100


def test_json_judges_the_stacks_that_no_row_needs(sonde, build):
    sonde("record", "-g", "--", build("cpu_work.c"), "spin", 100)
    stacks = sonde.json("report", "--health", "--json")["stacks"]
    assert sonde.json("report", "--json", "--no-children")["health"]["stacks"] == stacks and stacks["whole"] > 100


@pytest.mark.needs("kernel")
@pytest.mark.parametrize("command", [["-g", "calls", 200], ["--wall", "wait"]])
def test_a_stripped_program_is_unnamed_wherever_its_time_is(sonde, run, build, command):
    option, *steps = command
    for flags, warns in ((["-s"], True), ([], False)):
        script = f'sleep 0.3 | {build("cpu_work.c", *flags)} "$@"; true'
        sonde("record", option, "--", "sh", "-c", script, "sh", *steps)
        assert ("pass through unnamed code, mostly in cpu_work" in sonde("report", "-c", "cpu_work").stderr) == warns
