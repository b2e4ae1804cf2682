"""sonde annotate."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support import TOP
from support.disassembly import BASE, functions, objdump, recording_of
from support.perfdata import HARDWARE, Event

SOURCE = TOP / "tests/programs/line_costs.c"
LINE = {word: number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
        for word in re.findall(r"/\* ([A-Z]+) \*/", text)}


def summary(text):
    """[(costs, place)] of the first sorted summary."""
    rows = re.findall(r"^((?: +[\d.]+)+) (\S+:\d+)$", text.partition("|")[0], re.M)
    return [([float(cost) for cost in costs.split()], place) for costs, place in rows]


def instructions(text):
    """{address: (costs, text)}"""
    return {int(address, 16): (costs.split(), rest) for costs, address, rest
            in re.findall(r"^(.*?) :   ([0-9a-f]+):   (.*)", text, re.M) if costs.strip()}


@pytest.fixture(scope="session")
def program(build):
    return build("line_costs.c")


@pytest.fixture(scope="session")
def grouped(recording, perf, program):
    return recording("-e", "{cpu-clock/period=250000/u,page-faults/period=10/u}", "--", program, tool=perf)


class Made:
    """A recording with known costs. cycles: 30 samples of 100 and 10 of 700 on the first two instructions of work(),
    and 10 of 1000 in main(), on CPU 1. instructions: 30 of 250 on the first, and 2 of 10 on the last of work()."""

    def __init__(self, sonde, program, group=True):
        self.sonde = sonde
        symbols = functions(program)
        self.first, self.second = [address for address in objdump(program) if address >= symbols["work"]][:2]
        self.last = max(objdump(program, "--disassemble=work"))
        recording = recording_of(program, Event("cycles", HARDWARE, 0), Event("instructions", HARDWARE, 1))
        recording.groups = [("{anon_group}", 0, 2)] * group
        for event, address, count, period in [(0, self.first, 30, 100), (0, self.second, 10, 700),
                                              (1, self.first, 30, 250),
                                              (0, symbols["main"], 10, 1000), (1, self.last, 2, 10)]:
            for _ in range(count):
                recording.sample(1, BASE + address, period=period, event=event, cpu=address == symbols["main"])
        recording.write("perf.data")

    def __call__(self, *options):
        return self.sonde("annotate", *options).stdout

    def costs(self, *options):
        rows = instructions(self("work", *options))
        return rows[self.first][0], rows[self.second][0]


@pytest.fixture
def made(sonde, program):
    return Made(sonde, program)


@pytest.mark.quick
def test_faults_and_time_each_have_their_column(sonde, grouped):
    text = sonde("annotate", "--group", "--stdio", "--print-line", "-i", grouped, "work").stdout
    rows = summary(text)
    assert text.startswith("\nSorted summary for file /")
    assert len({place for _, place in rows}) == len(rows)
    assert [costs for costs, _ in rows] == sorted((costs for costs, _ in rows), reverse=True)
    by_line = {int(place.removeprefix("line_costs.c:")): costs for costs, place in rows}
    assert by_line[LINE["TIME"]][0] > 40 and by_line[LINE["TIME"]][1] == 0
    assert by_line[LINE["FAULTS"]][0] < 25 and by_line[LINE["FAULTS"]][1] > 99
    line = LINE["FAULTS"]
    assert re.search(rf": {line} +pages\[i \* 4096\] = 0; /\* FAULTS \*/\n.* movb .*line_costs.c:{line}", text)


def test_members_of_a_group_that_only_its_leader_samples(sonde, recording, program):
    # Each CPU has its own counters, and what one counted after its last sample is never read.
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)), program)
    data = recording("-e", "{cpu-clock,page-faults}:Su", "--no-inherit", "-c", 100000, "--", *pinned)
    work, = sonde.json("annotate", "--json", "-i", data, "work")["symbols"]
    assert 2900 <= sum(row["costs"][1]["period"] for row in work["instructions"]) < 3200


def test_costs_agree_with_perf(sonde, perf, grouped):
    options = ("annotate", "--group", "--stdio", "-n", "-i", grouped, "work")
    theirs = re.findall(r"^ +(\d+) +(\d+) +: +([0-9a-f]+): ", perf(*options).stdout, re.M)
    ours = instructions(sonde(*options).stdout)
    assert {address: costs for address, (costs, _) in ours.items()} == {int(at, 16): [a, b] for a, b, at in theirs}


@pytest.mark.parametrize("options, first, second", [
    ((), "30.00 99.73 2.50", "70.00 0.00 0.00?"),
    (("--percent-type", "local-hits"), "75.00 93.75 2.50", "25.00 0.00 0.00?"),
    (("--percent-type", "Global-Period"), "15.00 99.73 2.50", "35.00 0.00 0.00?"),
    (("--percent-type", "global-hits"), "60.00 93.75 2.50", "20.00 0.00 0.00?"),
    (("-n",), "30 30 2.50", "10 0 0.00?"),
    (("--show-total-period",), "3000 7500 2.50", "7000 0 0.00?"),
    (("--ratio", "CYCLES / instructions"), "30.00 99.73 0.40 2.50", "70.00 0.00 - 0.00?"),
])
def test_columns(made, options, first, second):
    assert made.costs(*options) == (first.split(), second.split())


def test_ratio_of_the_function(made):
    assert "IPC of the function: 0.75 " in made("work")


def test_ungrouped_events_come_apart_unless_asked(sonde, program):
    made = Made(sonde, program, group=False)
    assert re.findall(r" for (.*) \(\d+ samples", made("work")) == ["cycles", "instructions"]
    assert made.costs("--group")[0] == ["30.00", "99.73", "2.50"]


def test_selection(made):
    def names(*options):
        return re.findall(r"<(\w+)>:", made(*options))

    assert sorted(names()) == ["main", "work"]
    assert names("-s", "main") == names("-C", "1") == ["main"]
    assert names("--percent-limit", "60") == ["work"]
    assert names("--no-group", "work") == ["work", "work"]
    assert sorted(names("-d", "line_costs")) == ["main", "work"]
    assert "no samples" in made.sonde.fails("annotate", "-d", "libc.so.6")
    assert "did you mean 'work'" in made.sonde.fails("annotate", "wrok")
    assert "cycles, instructions" in made.sonde.fails("annotate", "--ratio", "cycles/branches")
    assert "needs --prefix" in made.sonde.fails("annotate", "--prefix-strip", "1")
    assert "att or intel" in made.sonde.fails("annotate", "-M", "motorola")


def test_targets_have_names_and_the_plt_is_not_local(made):
    work, = made.sonde.json("annotate", "--json", "work")["symbols"]
    targets = {(row["kind"], row["target"]["name"], row["target"]["local"]) for row in work["instructions"]
               if "target" in row}
    assert targets == {("branch", "work", True), ("other", "total", False), ("jump", "strlen@plt", False)}
    text = made("--stdio2", "work")
    assert re.search(r"→ jmp +strlen@plt\n", text)
    for label in re.findall(r"[↑↓] j\w+ +(\w+)\n", text) or [None]:
        assert re.search(rf" {label}: ", text)


def test_call_through_the_got_has_a_name(sonde, build):
    assert re.search(r"jmp +\*0x\w+\(%rip\) +# \w+ <strlen>", Made(sonde, build("line_costs.c", "-fno-plt"))("work"))


def test_display_options(made):
    assert "FAULTS" in made("work") and "FAULTS" not in made("--no-source", "work")
    assert "BYTE PTR [r" in made("-M", "intel", "work")
    assert f" {SOURCE}:" in made("-l", "-P", "work") and f" {SOURCE}:" not in made("-l", "work")
    assert "\x1b[31m" in made("--stdio-color", "always", "work") and "\x1b" not in made("work")


def test_source_only_includes_inlined_code(sonde, grouped):
    text = sonde("annotate", "--source-only", "-i", grouped, "work").stdout
    own, inlined = ({int(line): float(time) for time, line in re.findall(r"^ +([\d.]+) +[\d.]+ : (\d+) ", part, re.M)}
                    for part in text.split("inlined mix in line_costs.c"))
    assert sum(own.values()) == pytest.approx(100, abs=0.1)
    assert own[LINE["CALLER"]] >= inlined[LINE["TIME"]] > 40
    assert "%r" not in text


def test_json_has_the_same_data(made):
    data = made.sonde.json("annotate", "--json", "work")
    assert data["ratios"] == ["IPC"] and data["events"][0] == {"name": "cycles", "samples": 50, "period": 20000}
    work, = data["symbols"]
    assert work["instructions"][0]["costs"][0] == {"samples": 30, "period": 3000, "percent": 30}
    assert work["instructions"][0]["ratios"] == [{"value": 2.5, "uncertain": False}]
    assert {int(row["address"], 16): row["text"] for row in work["instructions"]} == {
        address: text for address, (_, text) in instructions(made("work")).items()}
    assert work["files"] == [{"file": str(SOURCE), "state": "present"}]
    for lines in (work["summary"], [line for line in work["source"] if not line["inlined"]]):
        assert sum(line["costs"][0]["period"] for line in lines) == 10000


def test_source_that_moved_changed_or_is_odd(sonde, run, tmp_path):
    source = tmp_path / "old/src/costs.c"
    source.parent.mkdir(parents=True)
    odd = SOURCE.read_bytes().replace(b"        pages[", b"\t/* \xe6\x97\xa5\xff\x1b */\tpages[").replace(b"\n",
                                                                                                          b"\r\n")
    source.write_bytes(odd)
    run("gcc", "-O2", "-g", source, "-o", "costs")
    made = Made(sonde, tmp_path / "costs")
    text = made("work")
    assert f": {LINE['FAULTS']}            /* 日\\xff\\x1b */        pages[i * 4096] = 0; /* FAULTS */\n" in text
    assert "source file" not in text

    os.utime(source, (0, Path("costs").stat().st_mtime + 10))
    assert f"source file {source} is newer than the binary" in made("work")
    shutil.move("old", "new")
    assert f"source file {source} is missing" in made("work") and f"costs.c:{LINE['FAULTS']}" in made("work")
    assert "FAULTS" in made("--prefix", tmp_path / "new", "--prefix-strip", len(tmp_path.parts), "work")


def test_code_that_is_not_at_hand_is_said_to_be(sonde, program):
    Path("kallsyms").write_text("ffffffff81000000 T _text\nffffffff81000100 T schedule\nffffffff81000200 T _etext\n")
    recording = recording_of(program)
    recording.mmap(-1, 0xffffffff81000000, 0x1000, "[kernel.kallsyms]_text", 0xffffffff81000000)
    recording.sample(1, 0xffffffff81000110)
    recording.sample(1, BASE + functions(program)["work"])
    options = ("annotate", "--kallsyms", "kallsyms", "-i", recording.write("perf.data"))
    assert re.search("cannot annotate schedule: .* --vmlinux", sonde.fails(*options, "schedule"))
    every = sonde(*options)
    assert "<work>:" in every.stdout and "cannot annotate schedule" in every.stderr
    assert "cannot annotate" not in sonde(*options, "--skip-missing").stderr


def test_vdso(sonde, recording, build):
    data = recording("-e", "cpu-clock:u", "--", build("stack_shapes.c"), "vdso", 100)
    assert "rdtsc" in sonde("annotate", "-d", "[vdso]", "-i", data).stdout


def test_arm64_on_any_machine(sonde, run, tmp_path):
    run("aarch64-linux-gnu-gcc", "-O2", "-g", "-mbranch-protection=standard", SOURCE, "-o", "costs")
    recording = recording_of(tmp_path / "costs", arch="aarch64")
    recording.sample(1, BASE + functions("costs")["work"])
    text = sonde("annotate", "-i", recording.write("perf.data")).stdout
    assert re.search(r"100.00 : +\w+: +bti +c\n", text) and re.search(r"FAULTS \*/\n.* strb ", text)
    assert re.search(r"b +\w+ <strlen@plt>", text) and re.search(r"b.ne +\w+ <work\+0x\w+>", text)
