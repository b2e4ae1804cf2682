"""`report -p`, `-x`, `--ignore-callees` and `--branch-history`: against what the test works out, and against perf."""
import random
import re
from collections import Counter

import pytest

from support.perfdata import BRANCH_STACK, CALLCHAIN, KERNEL, USER, Event
from support.report import KernelProfile, body, random_profile, rows, totals, words

PREDICTED, MISPREDICTED, ABORTED = 2, 1, 8
CONDITIONAL, CALL, RETURN = 1, 4, 6


def chains(text):
    """{(the row's last word, frames): number} of `-g folded`."""
    found = Counter()
    for line in body(text).splitlines():
        if line.startswith(" "):
            row = line.split()[-1]
        elif line:
            weight, chain = line.split(None, 1)
            found[row, tuple(chain.split(";"))] += int(weight)
    return found


@pytest.mark.quick
@pytest.mark.threads
@pytest.mark.parametrize("order, count", [("callee", 20000), ("caller", 300)])
def test_the_parent_is_the_first_match_in_the_graphs_order(sonde, tmp_path, order, count):
    profile = random_profile(5, count)
    expected = Counter()
    for sample in profile.samples:
        matches = [name for name in sample.stack if name in ("f2", "f5")] or ["[other]"]
        expected[sample.stack[-1], matches[0 if order == "caller" else -1]] += sample.period
    [event] = sonde.json("report", "--json", "-s", "sym", "--no-children", "-p", "^f[25]$", "-g", order,
                         *profile.write(tmp_path / "a.data"), env={"SONDE_THREADS": 4})["events"]
    assert {(row["symbol"], row["parent"]): row["self"] for row in event["rows"]} == expected


@pytest.mark.threads
def test_ignored_callees_count_for_their_outermost_caller(sonde, tmp_path):
    profile = random_profile(6, 20000)
    expected = Counter()
    for sample in profile.samples:
        end = min([at for at, name in enumerate(sample.stack) if name in ("f1", "f4")] + [len(sample.stack) - 1])
        expected[sample.stack[end], sample.stack[:end + 1]] += sample.period
    arguments = [*profile.write(tmp_path / "a.data"), "--ignore-callees", "f1|f4", "--no-children", "-s", "sym"]
    text = sonde("report", *arguments, "-g", "folded,0,caller,period", env={"SONDE_THREADS": 4}).stdout
    assert chains(text) == expected
    flat = Counter()
    for (name, _), weight in expected.items():
        flat["[k] " + name] += weight
    assert totals(sonde, arguments[1], "sym", *arguments[2:6]) == flat


@pytest.mark.parametrize("options", [
    "-p f[35] -g none --no-children", "-p f[35] -g none -s sym", "-p f[35] -x -g none --no-children",
    "-p f[35] -x -g none --no-children --percentage relative", "-p f[35] -s parent --no-children",
    "-p f[35] -s parent,comm --hierarchy -g none --no-children", "-s parent -g none",
    "--ignore-callees f[35] --no-children",
    "--ignore-callees f[35] -g callee -s sym",
])
def test_patterns_give_perfs_text(sonde, perf, tmp_path, options):
    arguments = ["report", "--stdio", *random_profile(4, 200, recursion=False).write(tmp_path / "a.data"),
                 *options.split()]
    ours, theirs = (words(tool(*arguments).stdout) for tool in (sonde, perf))
    assert len(ours) > 0 and (sorted(ours) == sorted(theirs) if "-s sym" in options else ours == theirs)


def test_the_default_parent_and_what_x_says(sonde, tmp_path):
    profile = KernelProfile(["main", "sys_read", "copy", "my_sys_x"])
    profile.add("cc", "main sys_read copy", 30).add("cc", "main my_sys_x copy", 70)
    text = sonde("report", *profile.write(tmp_path / "a.data"), "-x", "-s", "sym", "--no-children", "-g", "none",
                 "-t", "\t").stdout
    assert rows(text) == [["30.00%", "[k] copy", "sys_read"]]
    assert "# -x selects 1 of 2 samples" in text


def test_patterns_need_stacks_and_an_expression(sonde, tmp_path):
    arguments = KernelProfile(["main"], Event(sample_type=Event.sample_type & ~CALLCHAIN)).add("cc", "main").write(
        tmp_path / "a.data")
    for options in ("-p main", "-s parent", "-x", "--ignore-callees main"):
        assert "needs stacks" in sonde.fails("report", *arguments, *options.split())
    for option in ("-p", "--ignore-callees"):
        assert "'(' is not an extended regular expression" in sonde.fails("report", *arguments, option, "(")
    assert "no branch records" in sonde.fails("report", *arguments, "--branch-history")


@pytest.mark.needs("events")
def test_patterns_match_unwound_functions(sonde, build, recording):
    data = recording("-e", "cpu-clock:u", "-g", "--", build("layers.c"), 40)
    [whole] = sonde.json("report", "--json", "-i", data, "-s", "sym")["events"]
    under_main = next(row["children"] for row in whole["rows"] if row["symbol"] == "main")
    assert totals(sonde, data, "parent", "-p", "^main$")["main"] == under_main > 0
    assert totals(sonde, data, "sym", "--ignore-callees", "^main$")["[.] main"] == under_main


class Branchy(KernelProfile):
    def __init__(self, names):
        super().__init__(names.split(), Event(sample_type=Event.sample_type | BRANCH_STACK, branch_sample_type=8))
        self.recording.features[15] = bytes(8)

    def jump(self, source, target, cycles=0, flags=PREDICTED, kind=0):
        """From NAME+0x40 to NAME+0x20."""
        return self.address(source) + 0x30, self.address(target) + 0x10, flags | cycles << 4 | kind << 20

    def call(self, source, target):
        """From the instruction before the return address that stacks have, to NAME+0."""
        return self.address(source) - 5, self.address(target) - 0x10, PREDICTED

    def frames(self, tool, path, *options):
        text = tool("report", "--stdio", *self.write(path), "--branch-history", "--no-children", *options).stdout
        return [line.strip(" -") for line in body(text).splitlines() if line.strip(" |") and "[k]" not in line]


def test_a_history_has_perfs_figures_for_each_branch(sonde, perf_new, tmp_path):
    profile = Branchy("main a b c d")
    rng = random.Random(1)
    for _ in range(50):
        profile.add("cc", "b", branches=[
            profile.jump("d", "b", rng.randrange(99), rng.choice([PREDICTED, MISPREDICTED]), CALL),
            profile.jump("c", "d", 5, MISPREDICTED, CONDITIONAL),
            profile.jump("a", "c", rng.randrange(9), PREDICTED | rng.choice([0, ABORTED]), RETURN)])
    ours, theirs = (profile.frames(tool, tmp_path / "a.data") for tool in (sonde, perf_new))
    assert len(ours) == 6
    assert [re.sub(r"0x\w+", lambda offset: str(int(offset[0], 16)), line) for line in ours] == theirs


def test_a_rows_columns_sum_up_its_histories(sonde, tmp_path):
    profile = Branchy("main a b")
    profile.add("cc", "main a", branches=[profile.jump("b", "a", 10), profile.jump("a", "b", 20, MISPREDICTED)])
    profile.add("cc", "main a", branches=[profile.jump("b", "a", 30), profile.jump("a", "b", 40, PREDICTED | ABORTED)])
    profile.add("cc", "main b", branches=[profile.jump("a", "b", flags=0)])
    text = sonde("report", *profile.write(tmp_path / "a.data"), "--branch-history", "-s", "sym", "-g", "none",
                 "-t", "\t").stdout
    assert sorted(row[2:] for row in rows(text)) == [
        ["[k] a", "75.0%", "1", "25"], ["[k] b", "-", "0", "-"], ["[k] main", "-", "-", "-"]]


def test_the_terminal_shows_a_history(sonde, terminal, tmp_path):
    profile = Branchy("main a b")
    profile.add("cc", "main a", branches=[profile.jump("b", "a", 10, MISPREDICTED)])
    terminal.start(sonde.path, "report", "-q", *profile.write(tmp_path / "a.data"), "--branch-history", "--no-children")
    terminal.wait("Predicted", "[k] a")
    terminal.press("e")
    terminal.wait("a +0x20 (predicted:0.0%)", "b +0x40 (cycles:10)")


def test_a_history_folds_loops_and_goes_on_with_the_older_callers(sonde, tmp_path):
    profile = Branchy("start main a b c")
    turn = [profile.jump("c", "b", 3), profile.jump("b", "c", 7)]
    profile.add("cc", "start main a b",
                branches=[*turn * 4, profile.call("a", "b"), profile.call("main", "a"), (0, 0, 0)])
    expected = ["b +0x20", "c +0x40 (cycles:3 iter:4 avg_cycles:10)", "c +0x20", "b +0x40 (cycles:7)",
                "b +0x0", "a +0xb", "a +0x0", "main +0xb", "start +0xf (calltrace)"]
    assert profile.frames(sonde, tmp_path / "a.data") == expected
    assert profile.frames(sonde, tmp_path / "a.data", "-g", "caller") == expected[::-1]
    assert profile.frames(sonde, tmp_path / "a.data", "--max-stack", 3) == expected[:3]
    assert profile.frames(sonde, tmp_path / "a.data", "--ignore-callees", "^a$") == expected[-3:]


def test_kernel_frames_are_newer_than_user_branches(sonde, tmp_path):
    profile = Branchy("entry copy")
    kernel = [profile.address("copy"), profile.address("entry")]
    profile.recording.sample(1, kernel[0], callchain=[KERNEL, *kernel, USER, 0x1010, 0x2005, 0x3005],
                             branches=[(0x2000, 0x1000, PREDICTED)])
    text = sonde("report", *profile.write(tmp_path / "a.data"), "--no-children", "-g", "folded,period,branch").stdout
    [(_, chain)] = chains(text)
    assert [re.sub("^0x0+", "", name) for name in chain] == ["copy", "entry", "1000", "2000", "3005"]


@pytest.mark.parametrize("name", ["perf_data_converter/perf.data.callgraph_and_branch-3.8", "autofdo/test.lbr"])
def test_real_histories_begin_as_perfs_do(sonde, perf, corpus, name):
    """perf's `script` lists the branches of each sample, and the newest is never folded away."""
    arguments = ["-f", "-i", corpus / name]
    listed = [line.split() for line in perf("script", *arguments, "-G", "-F", "ip,brstack").stdout.splitlines()]
    branches = [(int(ip, 16), *(int(part, 16) for part in rest[0].split("/")[:2])) for ip, *rest in listed if rest]
    # The few samples in the kernel whose branches are not begin with the kernel's frames.
    newest = Counter((target & 0xfff, source & 0xfff) for ip, source, target in branches if ip >> 63 <= target >> 63)
    text = sonde("report", *arguments, "--branch-history", "--no-children", "-s", "comm", "--max-stack", 2,
                 "--kallsyms", "/dev/null", "-g", "folded,0,count").stdout
    found = Counter()
    for (_, chain), count in chains(text).items():
        found[tuple(int(frame.split()[-1], 16) & 0xfff for frame in chain)] += count
    assert sum((found & newest).values()) == sum(newest.values()) > 1000


def test_histories_without_stacks_have_rows_only_where_samples_were_taken(sonde, perf_new, tmp_path):
    profile = Branchy("a b c")
    profile.recording.events[0].sample_type &= ~CALLCHAIN
    for leaf in "aab":
        profile.add("cc", leaf, branches=[profile.jump("c", leaf)])
    arguments = ["report", "--stdio", *profile.write(tmp_path / "a.data"), "--branch-history", "-s", "sym"]
    ours, theirs = (re.findall(r"(?m)^ +(.*%) +\[k] (\w+)", tool(*arguments).stdout) for tool in (sonde, perf_new))
    assert ours == theirs == [("66.67%", "a"), ("33.33%", "b")]


def test_no_call_graph_leaves_the_rows(sonde, perf_new, tmp_path):
    profile = KernelProfile(["main", "leaf"])
    profile.add("cc", "main leaf")
    profile.add("cc", "main")
    arguments = ["report", "--stdio", "-q", *profile.write(tmp_path / "a.data"), "--no-call-graph"]
    # perf marks a kernel's callers as user code.
    ours, theirs = (tool(*arguments).stdout.replace("[.]", "[k]").split() for tool in (sonde, perf_new))
    assert ours == theirs and ours.count("leaf") == 1
