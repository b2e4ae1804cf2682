"""`diff` on two builds of a program that knows how many page faults each function takes."""
import fcntl
import os
import pty
import re
import struct
import termios

import pytest

from support import TOP
from support.perfdata import Event
from support.report import KernelProfile, rows, totals


@pytest.fixture(scope="module")
def builds(build, recording, perf):
    programs = (build("two_costs.c", name="old"),
                build("two_costs.c", "-DFIRST=3000", "-DSECOND=3000", "-O1", "-falign-functions=512", name="new"))
    return [recording("-e", "page-faults:u", "-c", "1", "--", program, tool=perf) for program in programs]


def by_symbol(text):
    return {row[-1].removeprefix("[.] "): row[:-1] for row in rows(text)}


@pytest.mark.quick
def test_delta_across_renamed_builds(sonde, builds):
    before, after = (totals(sonde, data, "sym") for data in builds)
    assert (before["[.] first"], after["[.] first"]) == (1000, 3000)
    text = sonde("diff", "-t", "\t", *builds).stdout
    assert "new is taken for another build of old" in text
    share = 100 * 1000 / before.total()
    assert by_symbol(text)["first"] == [f"{share:.2f}%", f"{100 * 3000 / after.total() - share:+.2f}%", "old"]


def test_callers_of_one_name_stay_in_their_programs(sonde, build, recording):
    small = build("two_costs.c", name="small")
    large = build("two_costs.c", "-DFIRST=9000", "-DSECOND=3000", name="large")
    data = recording("-g", "-e", "page-faults:u", "-c", "1", "--", "sh", "-c", f"{small}; {large}")
    found = sonde.json("diff", "--json", "--children", data, data)["events"][0]["rows"]
    shares = {row["dso"]: row["sides"][0]["percent"] for row in found if row["symbol"] == "main"}
    assert shares["large"] / shares["small"] == pytest.approx(3, rel=0.02)


def test_ratio_and_noise(sonde, builds):
    table = by_symbol(sonde("diff", "-c", "ratio", "-p", "-t", "\t", *builds).stdout)
    assert table["first"][1:4] == ["1000", "3.000000", "3000"]
    assert table["second"][2] == "~1.000000"
    assert by_symbol(sonde("diff", "-c", "wdiff:2,3", "-t", "\t", *builds).stdout)["first"][1] == "7000"


def test_fail_over(sonde, builds):
    assert "first grew by 49" in sonde("diff", "--fail-over", "10", *builds, status=2).stderr
    sonde("diff", "--fail-over", "55%", *builds)
    sonde("diff", "--fail-over", "0", builds[0], builds[0])
    sonde("diff", "--fail-over", "10", *reversed(builds))


@pytest.mark.needs("events")
@pytest.mark.parametrize("old, new, shown", [
    ("first.constprop.0", "first.isra.0", "first"),
    ("first.llvm.123", "first.llvm.98765", "first"),
    ("_ZN3app5first17h0123456789abcdefE", "_ZN3app5first17hfedcba9876543210E", "app::first"),
    ("_ZN3app5firstEi", "_ZN3app5firstEl", "app::first"),
])
def test_a_symbol_that_another_build_spells_otherwise(sonde, run, build, old, new, shown):
    program = build("two_costs.c", name="old")
    for name, symbol in (("a", old), ("b", new)):
        run("objcopy", "-g", "-R", ".note.gnu.build-id", "--redefine-sym", f"first={symbol}", program, name)
        sonde("record", "-e", "page-faults:u", "-c", 1, "-o", f"{name}.data", f"./{name}")
    table = by_symbol(sonde("diff", "--fail-over", 5, "-p", "-t", "\t", "a.data", "b.data").stdout)
    assert table[shown][1:4] == ["1000", "~+0.00%", "1000"]


def test_source_lines(sonde, builds):
    lines = totals(sonde, builds[0], "srcline", "-d", "old")
    source = (TOP / "tests/programs/two_costs.c").read_text().splitlines()
    for value, faults in ((1, 1000), (2, 3000)):
        assert lines[f"two_costs.c:{source.index(f'        memory[i * page] = {value};') + 1}"] == faults


def shares(path, counts, event=None):
    profile = KernelProfile(["a", "b"], event or Event(period=100))
    for name, count in zip("ab", counts):
        for _ in range(count):
            profile.add("app", name, 100)
    return profile.write(path)[2:]


def test_noise_depends_on_the_number_of_samples(sonde, tmp_path):
    for scale, status in ((1, 3), (100, 2)):
        shares(tmp_path / "perf.data.old", (5 * scale, 5 * scale))
        names = shares(tmp_path / "perf.data", (7 * scale, 3 * scale))
        text = sonde("diff", "--fail-over", "5", *names, status=status).stdout
        assert re.search(r"50.00% +(~?)\+20.00%", text)[1] == ("" if status == 2 else "~")


def test_recordings_need_an_event_in_common(sonde, tmp_path):
    shares(tmp_path / "a", (1, 1))
    shares(tmp_path / "b", (1, 1), Event("page-faults", config=2))
    assert "no event with samples in common" in sonde.fails("diff", "a", "b")


@pytest.mark.needs("events")
def test_wall_time_is_not_compared_with_cpu_time(sonde, puppet):
    sonde("record", "-o", "cpu.data", "-e", "cpu-clock", puppet, "spin", 20)
    sonde("record", "-o", "wall.data", "--wall", puppet, "spin", 20)
    assert "no event with samples in common" in sonde.fails("diff", "cpu.data", "wall.data")
    assert "wall-clock" in sonde("diff", "wall.data", "wall.data").stdout


def test_long_names_are_cut_to_the_terminal(sonde, tmp_path):
    profile = KernelProfile(["x" * 300], Event()).add("app", "x" * 300)
    names = profile.write(tmp_path / "a")[2:]
    assert "x" * 300 in sonde("diff", *names, "a", "a").stdout
    leader, follower = pty.openpty()
    fcntl.ioctl(follower, termios.TIOCSWINSZ, struct.pack("4H", 24, 70, 0, 0))
    sonde("diff", "-q", *names, "a", "a", stdout=follower, env={"SONDE_PAGER": "cat"})
    line = os.read(leader, 4096).decode().rstrip()
    assert len(line) == 70 and line.endswith("xx..")
    os.close(leader), os.close(follower)
