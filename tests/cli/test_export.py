"""Exports, read back by the real pprof, by the rules of the Firefox format and by an XML parser."""
import gzip
import json
import os
import re
import time
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import OUTER_ENVIRONMENT, perfdata as pd
from support.names import build_id, stacks
from support.report import KernelProfile, random_profile
from support.symbolize import functions

HOSTILE = '</script>&"\x1b'
SVG = "{http://www.w3.org/2000/svg}"
FIREFOX_TABLES = {
    "samples": {"stack", "time"},
    "stackTable": {"prefix", "frame", "category", "subcategory"},
    "frameTable": {"address", "inlineDepth", "category", "subcategory", "func", "nativeSymbol", "innerWindowID",
                   "implementation", "line", "column"},
    "funcTable": {"name", "isJS", "relevantForJS", "resource", "fileName", "lineNumber", "columnNumber"},
    "resourceTable": {"lib", "name", "host", "type"},
    "nativeSymbols": {"libIndex", "address", "name", "functionSize"},
    "markers": {"data", "name", "startTime", "endTime", "phase", "category"},
}


@pytest.fixture(scope="module")
def pprof(run):
    return lambda *args: run("go", "tool", "pprof", *args, env={"HOME": OUTER_ENVIRONMENT.get("HOME", "/tmp")}).stdout


@pytest.fixture
def real(build, recording):
    return recording("-e", "cpu-clock:u", "-g", "--", build("layers.c"), 40)


def known(host="host", name="perf.data", leaf_weight=5):
    profile = KernelProfile(["main", "middle", "leaf", "other"], pd.Event("faults", config=2))
    profile.recording.features[3] = profile.recording.string(host)
    profile.add("app", "main middle leaf", period=leaf_weight)
    profile.add(HOSTILE, "main other", period=7)
    profile.add("app", "main middle middle", period=8)
    return profile.write(Path(name))


def pprof_stacks(text):
    """From `pprof -traces`."""
    result = Counter()
    for trace in re.split(r"-+\+-+\n", text)[1:-1]:
        lines = [line for line in trace.splitlines() if not re.match(r" *\w+:  ", line)]
        weight, leaf = lines[0].split(None, 1)
        frames = [name.strip().removesuffix(" (inline)") for name in [leaf, *lines[1:]]]
        result[tuple(reversed(frames))] += int(weight.removesuffix("ns"))
    return result


def firefox_stacks(profile):
    """Checks the tables on the way."""
    result = Counter()
    assert len({thread["tid"] for thread in profile["threads"]}) == len(profile["threads"])
    for thread in profile["threads"]:
        for name, columns in FIREFOX_TABLES.items():
            assert {len(thread[name][column]) for column in columns} == {thread[name]["length"]}, name
        samples, table = thread["samples"], thread["stackTable"]
        assert samples["time"] == sorted(samples["time"]) and samples["time"][0] >= 0
        assert all(prefix is None or prefix < index for index, prefix in enumerate(table["prefix"]))
        assert max(table["category"]) < len(profile["meta"]["categories"])
        assert max(thread["funcTable"]["resource"]) < thread["resourceTable"]["length"]
        assert all(lib < len(profile["libs"]) for lib in thread["resourceTable"]["lib"])
        for stack, weight in zip(samples["stack"], samples["weight"] or [1] * samples["length"]):
            names = []
            while stack is not None:
                function = thread["frameTable"]["func"][table["frame"][stack]]
                names.append(thread["stringArray"][thread["funcTable"]["name"][function]])
                stack = table["prefix"][stack]
            result[tuple(reversed(names))] += weight
    return result


def boxes(text):
    """(title, x, y, width, fill) for each box."""
    return [(group[0].text, *(float(group[1].get(name)) for name in ("x", "y", "width")), group[1].get("fill"))
            for group in ElementTree.fromstring(text.encode()).iter(SVG + "g")]


def test_pprof_has_the_stacks_lines_and_build_ids(sonde, pprof, run, build, real):
    sonde("export", "--format", "pprof", "-i", real, "-o", "out.pb.gz")
    assert pprof_stacks(pprof("-traces", "-unit=ns", "out.pb.gz")) == stacks(sonde, data=real)
    top = pprof("-top", "-lines", "out.pb.gz")
    assert f"Build ID: {build_id(run, build('layers.c'))}\n" in top and "Type: cpu\n" in top
    assert re.search(r"inner_inline \S+/layers.c:15 \(inline\)", top)
    sonde("export", "--format", "pprof", "--no-inline", "-i", real, "-o", "out.pb.gz")
    assert pprof_stacks(pprof("-traces", "-unit=ns", "out.pb.gz")) == stacks(sonde, "--no-inline", data=real)


def test_pprof_merges_hosts_under_labels(sonde, pprof):
    options = known("north", "a.data")
    known("south", "b.data", leaf_weight=105)
    sonde("export", "--format", "pprof", *options, "-i", "b.data", "-o", "out.pb.gz")
    assert pprof_stacks(pprof("-traces", "out.pb.gz")) == {
        ("main", "middle", "leaf"): 110, ("main", "other"): 14, ("main", "middle", "middle"): 16}
    assert pprof_stacks(pprof("-traces", "-tagfocus=host=south", "-tagignore=pid=^101$", "out.pb.gz")) == {
        ("main", "middle", "leaf"): 105, ("main", "middle", "middle"): 8}
    assert '</script>&"\\x1b' in pprof("-tags", "out.pb.gz")


def test_firefox_has_every_sample(sonde, real):
    sonde("export", "--format", "firefox", "-i", real, "-o", "out.json.gz")
    profile = json.loads(gzip.decompress(Path("out.json.gz").read_bytes()))
    period = round(profile["meta"]["interval"] * 1e6)
    assert {stack: count * period for stack, count in firefox_stacks(profile).items()} == stacks(sonde, data=real)
    thread = profile["threads"][-1]
    frames = thread["frameTable"]
    depths = {thread["stringArray"][thread["funcTable"]["name"][function]]: depth
              for function, depth in zip(frames["func"], frames["inlineDepth"])}
    assert [depths[name] for name in ("hot_static", "outer_inline", "inner_inline")] == [0, 1, 2]


@pytest.mark.quick
def test_firefox_weights_and_several_hosts(sonde):
    options = known("north", "a.data")
    known("south", "b.data")
    profile = sonde.json("export", "--format", "firefox", *options, "-i", "b.data")
    assert firefox_stacks(profile) == {
        ("main", "middle", "leaf"): 10, ("main", "other"): 14, ("main", "middle", "middle"): 16}
    assert len({thread["pid"] for thread in profile["threads"]}) == 4
    assert profile["threads"][0]["samples"]["time"] == [0, 2000]


def test_svg_boxes_have_their_shares_and_sit_on_their_callers(sonde):
    drawn = boxes(sonde("export", "--format", "svg", *known()).stdout)
    assert sorted((title.split(" (")[0], round(width / 1180 * 20)) for title, _, _, width, _ in drawn) == sorted([
        ("all", 20), ("app", 13), ("main", 13), ("middle", 13), ("leaf", 5), ("middle", 8),
        ('</script>&"\\x1b', 7), ("main", 7), ("other", 7)])
    for _, x, y, width, _ in drawn[1:]:
        assert any(below[2] == y + 17 and below[1] <= x and x + width <= below[1] + below[3] + 0.2 for below in drawn)


def test_differential_flame_graph(sonde):
    options = known(name="a.data")
    known(name="b.data", leaf_weight=45)
    sonde("diff", *options[2:], "--svg", "out.svg", "a.data", "b.data")
    drawn = {title.split()[0]: (title, fill) for title, *_, fill in boxes(Path("out.svg").read_text())}
    assert drawn["leaf"] == ("leaf (1 samples, 75.00%; +50.00 points)", "rgb(250,90,90)")
    assert drawn["other"][1].endswith(",250)") and drawn["main"][1] == "rgb(240,240,240)"


def test_a_recording_without_samples_gives_an_empty_profile_and_a_notice(sonde, pprof):
    pd.Recording().write("perf.data", pipe=True)
    for form in "folded", "pprof", "firefox", "svg":
        assert "there are no samples" in sonde("export", "--format", form, "-o", f"out.{form}").stderr
    assert Path("out.folded").read_text() == ""
    raw = pprof("-raw", "out.pprof")
    assert re.search(r"^Samples:\n.*cpu/nanoseconds.*\nLocations\n", raw, re.M), raw
    firefox = json.loads(Path("out.firefox").read_text())
    assert firefox["threads"] == [] and firefox["meta"]["product"] == "cpu-clock on host"
    assert [(title, width) for title, _, _, width, _ in boxes(Path("out.svg").read_text())] == [
        ("all (0 samples, 0.00%)", 0)]


@pytest.mark.parametrize("name, kind", [("a.SVG", "svg"), ("a.folded", "folded"), ("a.pb.gz", "pprof")])
def test_the_outputs_name_tells_the_format(sonde, real, name, kind):
    sonde("export", "-i", real, "-o", name)
    assert Path(name).read_bytes() == sonde("export", "-i", real, "--format", kind, text=False).stdout
    assert "--format folded, pprof" in sonde.fails("export", "-i", real, "-o", "a.txt")


@pytest.mark.needs("events")
@pytest.mark.parametrize("flags", [["-no-pie"], ["-fuse-ld=lld"], ["-fuse-ld=lld", "-no-pie"]])
def test_firefox_addresses_count_from_the_first_segment(sonde, run, build, flags):
    program = build("layers.c", *flags)
    sonde("record", "-N", "-e", "cpu-clock:u", "--", program, 10)
    thread, = json.loads(sonde("export", "--format", "firefox", "--no-inline").stdout)["threads"]
    base = int(re.search(r"LOAD +\w+ (\w+)", run("readelf", "-lW", program).stdout)[1], 16)
    start, size = functions(run, program)["hot_static"]
    addresses = [address for address, function in zip(thread["frameTable"]["address"], thread["frameTable"]["func"])
                 if thread["stringArray"][thread["funcTable"]["name"][function]] == "hot_static"]
    assert addresses and all(start <= base + address < start + size for address in addresses)


@pytest.mark.needs("events")
def test_date_is_the_recordings_own(sonde, build, pprof):
    before = time.time()
    sonde("record", "-N", "-e", "cpu-clock:u", "--", build("layers.c"), 5)
    after = time.time()
    os.utime("perf.data", (1e9, 1e9))
    assert before < json.loads(sonde("export", "--format", "firefox").stdout)["meta"]["startTime"] / 1000 < after
    sonde("export", "-o", "profile.pb.gz")
    assert int(re.search(r"Time: (\d+)", pprof("-raw", "profile.pb.gz"))[1]) >= time.gmtime(before).tm_year


@pytest.mark.threads
def test_output_does_not_depend_on_the_workers(sonde):
    profile = random_profile(3, 30000)
    options = profile.write(Path("perf.data"))
    for command in [["export", "--format", name] for name in ("pprof", "firefox", "html")] + [["report", "-s", "pid"]]:
        outputs = {sonde(*command, *options, text=False, env={"SONDE_THREADS": count}).stdout for count in "1377"}
        assert len(outputs) == 1, command
