"""`report` against totals that the test works out itself, and against perf's text."""
import re
from collections import Counter

import pytest

from support.perfdata import (BRANCH_STACK, CALLCHAIN, FORMAT_GROUP, FORMAT_ID, HARDWARE, IDENTIFIER, IP, PERIOD, RAW,
                              READ, TID, TIME, TRACEPOINT, Event)
from support.report import KernelProfile, body, random_profile, rows, totals

PLAIN = IP | TID | TIME | PERIOD | IDENTIFIER


def summed(samples, key):
    result = Counter()
    for sample in samples:
        for value in key(sample):
            result[value] += sample.period
    return result


@pytest.mark.quick
@pytest.mark.threads
@pytest.mark.parametrize("count, threads", [(300, 1), (40000, 4)])
def test_self_and_children_count_recursion_once(sonde, tmp_path, count, threads):
    profile = random_profile(count, count)
    [event] = sonde.json("report", "--json", "-s", "comm,sym", *profile.write(tmp_path / "a.data"),
                         env={"SONDE_THREADS": threads})["events"]
    assert event["weight"] == sum(sample.period for sample in profile.samples)
    assert +Counter({(row["comm"], row["symbol"]): row["self"] for row in event["rows"]}) == summed(
        profile.samples, lambda sample: [(sample.comm, sample.stack[-1])])
    assert {(row["comm"], row["symbol"]): row["children"] for row in event["rows"]} == summed(
        profile.samples, lambda sample: {(sample.comm, name) for name in sample.stack})
    order = [row["children"] for row in event["rows"]]
    assert order == sorted(order, reverse=True)


@pytest.mark.threads
@pytest.mark.parametrize("order", ["caller", "callee"])
@pytest.mark.parametrize("children", ["--children", "--no-children"])
def test_chains_under_each_row(sonde, tmp_path, order, children):
    profile = random_profile(3, 500)
    expected = Counter()
    for sample in profile.samples:
        chain = sample.stack if order == "caller" else sample.stack[::-1]
        expected[sample.stack[-1], chain] += sample.period
        for name in set(sample.stack) - {sample.stack[-1]} if children == "--children" else ():
            expected[name, chain[chain.index(name):]] += sample.period
    found = Counter()
    for line in body(sonde("report", "-s", "sym", children, "-g", f"folded,0,{order},period",
                           *profile.write(tmp_path / "a.data")).stdout).splitlines():
        if line.startswith(" "):
            row = line.split()[-1]
        else:
            weight, chain = line.split()
            found[row, tuple(chain.split(";"))] += int(weight)
    assert found == expected


@pytest.mark.parametrize("options", [
    "", "--no-children", "--no-children -G", "-g graph,5,callee", "-n --show-total-period -g graph,2,count",
    "--no-children -g fractal,0", "-s sym -g graph,period", "--hierarchy -n -g none",
    "--no-children -g none -s cpu,pid", "--no-children -g none -F sample,comm,overhead -s comm",
    "--no-children -g none -c one", "--no-children -g none -c two,three --percentage relative",
    "--no-children -g none --time 20,90", "--no-children -g none --time 10%/2,10%/5 -C 1-2",
])
def test_text_is_perfs(sonde, perf, tmp_path, options):
    arguments = ["report", "--stdio", *random_profile(4, 200, recursion=False).write(tmp_path / "a.data"),
                 *options.split()]
    ours, theirs = (body(tool(*arguments).stdout) for tool in (sonde, perf))
    theirs = theirs.replace("[...] (inlined)", "[...]")  # perf adds this at random
    # Only the widths of the name columns may differ.
    assert re.sub(r"(?<=[\w%\]]) +", " ", ours) == re.sub(r"(?<=[\w%\]]) +", " ", theirs)


def small(tmp_path):
    profile = KernelProfile(["main", "parse", "emit"])
    profile.add("cc", "main parse", 60).add("cc", "main emit", 30).add("a,b", "main", 10)
    return profile.write(tmp_path / "a.data")


def test_flat_chains(sonde, tmp_path):
    assert body(sonde("report", *small(tmp_path), "-g", "flat,caller", "-s", "comm", "-c", "cc").stdout).split() == [
        "90.00%", "90.00%", "cc", "60.00%", "main", "parse", "30.00%", "main", "emit"]


def test_a_filter_keeps_a_functions_children(sonde, tmp_path):
    assert rows(sonde("report", *small(tmp_path), "-g", "none", "-s", "sym", "-S", "main", "-t", "\t").stdout) == [
        ["100.00%", "10.00%", "[k] main"]]


def test_separator_appears_only_between_columns(sonde, tmp_path):
    text = sonde("report", *small(tmp_path), "-g", "none", "--no-children", "-n", "-s", "comm", "-t,").stdout
    assert "# Overhead,Samples,Command\n90.00%,2,cc\n10.00%,1,a.b\n" in text


def test_options_as_people_type_them(sonde, tmp_path):
    data = small(tmp_path)
    (tmp_path / "names").write_bytes(b"\xef\xbb\xbfparse \r\n\r\n emit\r\n")
    assert sonde("report", *data, "--sort= Comm, SYM,", "-S", "file://names", "-g", "Graph, 0.5, Callee",
                 "--time", "1, 2", "--percent-limit=1%").stdout == sonde(
        "report", *data, "-s", "comm,sym", "-S", "parse,emit", "-g", "callee", "--time", "1,2",
        "--percent-l", "1").stdout


def test_max_stack_keeps_the_innermost_frames(sonde, tmp_path):
    assert sonde("export", "--format", "folded", "--max-stack", "1", *small(tmp_path)).stdout == (
        "cc;parse 60\ncc;emit 30\na,b;main 10\n")


@pytest.mark.parametrize("options, message", [
    ("-s symbl", "did you mean 'symbol'"), ("-s mispredict", "needs branch records"), ("-b", "no branch records"),
    ("-g sideways", "'sideways' is not supported"), ("--time soon", "START,END"), ("--stitch-lbr", "--stitch-lbr"),
    ("--percent-limit x", "expected a percentage"), ("--ratio a/b", "cpu-clock"), ("--pid 1-99999999", "up to"),
])
def test_bad_options_are_named(sonde, tmp_path, options, message):
    assert message in sonde.fails("report", *small(tmp_path), *options.split())


def test_hostile_names_stay_text(sonde, tmp_path):
    profile = KernelProfile(["main"])
    profile.add(b"a;\x1b[2J\xff\n\"", "main")
    data = profile.write(tmp_path / "a.data")
    assert r'a;\x1b[2J\xff\x0a"' in sonde("report", *data).stdout
    assert sonde("export", "--format", "folded", *data).stdout == 'a:\\x1b[2J\\xff\\x0a";main 1\n'
    assert sonde.json("report", "--json", *data)["events"][0]["rows"][0]["comm"] == 'a;\x1b[2J\\xff\n"'


def test_groups_stand_side_by_side(sonde, tmp_path):
    profile = random_profile(5, 400, Event("cycles", HARDWARE, 0), Event("instructions", HARDWARE, 1))
    data = profile.write(tmp_path / "a.data")
    assert sonde("report", *data).stdout.count("# Samples") == 2
    weights = [summed([s for s in profile.samples if s.event == event], lambda s: [s.comm]) for event in (0, 1)]
    table = rows(sonde("report", *data, "--group", "-gnone", "--no-children", "-F", "period,comm", "-t\t").stdout)
    assert len(table) == 3
    for cycles, instructions, ipc, comm in table:
        assert (int(cycles), int(instructions)) == (weights[0][comm], weights[1][comm])
        assert float(ipc) == pytest.approx(int(instructions) / int(cycles), abs=0.006)


def test_leader_samples_credit_each_member(sonde, tmp_path):
    events = [Event(name, config=config, sample_type=PLAIN | READ, read_format=FORMAT_GROUP | FORMAT_ID)
              for name, config in (("cpu-clock", 0), ("faults", 2))]
    profile = KernelProfile(["work", "touch"], *events)
    profile.recording.groups = [("{anon_group}", 0, 2)]
    profile.add("app", "work", counts=[100, 0]).add("app", "touch", counts=[150, 9])
    profile.add("app", "work", counts=[400, 10])
    report = sonde.json("report", "--json", "--ratio", "faults/cpu-clock", *profile.write(tmp_path / "a.data"))
    assert [{row["symbol"]: row["self"] for row in event["rows"]} for event in report["events"]] == [
        {"work": 350, "touch": 50}, {"work": 1, "touch": 9}]
    assert report["events"][0]["rows"][1]["ratios"]["faults/cpu-clock"] == {"value": 0.18, "uncertain": True}


def test_branches(sonde, tmp_path):
    profile = KernelProfile(["a", "b"], Event(sample_type=PLAIN | BRANCH_STACK, branch_sample_type=8))
    a, b = profile.address("a"), profile.address("b")
    profile.add("app", "a", 1000, branches=[(a, b, 1), (a, b, 2), (a, b, 2), (b, a, 2)])
    _, data, *names = profile.write(tmp_path / "a.data")
    assert totals(sonde, data, "symbol_from,symbol_to,mispredict", *names) == {
        ("[k] a", "[k] b", "N"): 2, ("[k] a", "[k] b", "Y"): 1, ("[k] b", "[k] a", "N"): 1}
    assert totals(sonde, data, "sym", "--no-branch-stack", *names) == {"[k] a": 1000}


def test_tracepoint_fields_are_keys(sonde, tmp_path):
    event = Event("app:request", TRACEPOINT, 7, PLAIN | RAW | CALLCHAIN, print_format='"size=%d", REC->size',
                  fields=[("int size", 8, 4, 1), ("char path[4]", 12, 4, 0)])
    profile = KernelProfile(["a"], event)
    for size, path in ((-1, b"x"), (16, b"x"), (16, b"yy")):
        profile.add("app", "a", raw=profile.recording.pack("H6xi4s", 7, size, path))
    data = profile.write(tmp_path / "a.data")[1]
    assert totals(sonde, data, "size") == {"-1": 1, "16": 2}
    assert totals(sonde, data, "request.path") == {"x": 2, "yy": 1}
    assert totals(sonde, data, "trace_fields") == {("-1", "x"): 1, ("16", "x"): 1, ("16", "yy"): 1}
    assert "66.67%  size=16" in sonde("report", "-i", data).stdout
    assert "did you mean 'size'" in sonde.fails("report", "-i", data, "-s", "sise")


def test_recordings_merge(sonde, tmp_path):
    first, second = random_profile(6, 50), random_profile(7, 70)
    second.recording.features[3] = second.recording.string("other")
    _, data, *names = first.write(tmp_path / "a.data")
    more = second.write(tmp_path / "b.data")[:2]
    assert totals(sonde, data, "sym", *more, *names) == summed(
        first.samples + second.samples, lambda sample: ["[k] " + sample.stack[-1]])
    assert totals(sonde, data, "host", *more, field="sample") == {"host": 50, "other": 70}


def test_folded_export(sonde, tmp_path):
    profile = random_profile(8, 2000)
    sonde("export", "--format", "folded", "-o", "stacks", *profile.write(tmp_path / "a.data"))
    lines = [line.split() for line in (tmp_path / "stacks").read_text().splitlines()]
    expected = summed(profile.samples, lambda sample: [";".join((sample.comm, *sample.stack))])
    assert len(lines) == len(expected)
    assert {stack: int(weight) for stack, weight in lines} == expected


@pytest.mark.parametrize("command", ["report", "script", "inject -b"])
def test_perfs_choice_of_helpers_changes_nothing(sonde, tmp_path, command):
    arguments = [*command.split(), *small(tmp_path)]
    helpers = ["--objdump", "/no/such", "--addr2line=/no/such", "--addr2line-style", "llvm", "--unwind-style=libdw"]
    assert sonde(*arguments, *helpers, text=False).stdout == sonde(*arguments, text=False).stdout != b""


def test_the_old_spelling_of_show_cpu_utilization(sonde, tmp_path):
    assert rows(sonde("report", *small(tmp_path), "--showcpuutilization", "--no-children", "-g", "none", "-s", "comm",
                      "-t", "\t").stdout)[0] == ["90.00%", "90.00%", "0.00%", "cc"]
