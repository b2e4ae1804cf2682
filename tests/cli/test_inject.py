"""`inject`, and the command lines of tools that drive `perf script`."""
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from support.names import build_id, forget, place, stacks, symbols

pytestmark = pytest.mark.needs("events")


def test_jit_names_outlive_the_jitdump(sonde, perf, build, home):
    dump = perf("record", "-k", "mono", "-o", "perf.data", "--", build("tiny_jit.c"), "dump").stdout.strip()
    before = symbols(sonde)
    assert before["[.] first"] and before["[.] second"]
    sonde("inject", "--jit", "-i", "perf.data", "-o", "jit.data")
    os.unlink(dump)
    forget(home)
    assert symbols(sonde, data="jit.data") == before != symbols(sonde)
    assert sum(symbols(perf, data="jit.data").values()) == sum(before.values())


def test_build_ids_are_added_in_a_pipe(sonde, perf, run, build):
    program = build("layers.c")
    piped = perf("record", "-o", "-", "--", program, 30, text=False).stdout
    Path("perf.data").write_bytes(sonde("inject", "-b", input=piped, text=False).stdout)
    assert f"{build_id(run, program)} {program}\n" in sonde("buildid-list", "-i", "perf.data").stdout
    assert symbols(perf).most_common(1)[0][0] == "[.] hot_static"


@pytest.mark.parametrize("rebuilt", [False, True])
def test_another_build_never_lends_its_id(sonde, perf, run, build, rebuilt):
    program = place(build("layers.c"))
    perf("record", "--no-buildid", "-o", "perf.data", "--", program, 30)
    if rebuilt:
        program.write_bytes(build("layers.c", "-DHOT=renamed").read_bytes())
        os.utime(program, (0, os.stat("perf.data").st_mtime + 5))
    sonde("inject", "-b", "-i", "perf.data", "-o", "new.data")
    assert (build_id(run, program) in perf("buildid-list", "-i", "new.data").stdout) != rebuilt


@pytest.mark.parametrize("line", [
    "script", "script --force", "script --no-inline", "script --header -F +pid", "script -F +pid,+srcline --ns",
    "script -F comm,pid,tid,cpu,time,period,event,ip,sym,dso,trace", "script --demangle --max-stack 1024",
])
def test_a_collapser_makes_our_own_stacks_of_the_text(sonde, build, recording, line):
    data = recording("-e", "cpu-clock:u", "--sample-cpu", "-g", "--", build("layers.c"), 40)
    os.symlink(sonde.path, "perf")
    text = sonde.other("./perf")(*line.split(), "-i", data).stdout
    collapsed = Counter()
    for sample in re.sub("(?m)^#.*\n", "", text).strip().split("\n\n"):
        head, *frames = sample.splitlines()
        period = re.fullmatch(r"\S.+? +\d+(?:/\d+)? +\[\d+\] +[\d.]+: +(\d+) +\S+: *", head)[1]
        names = [re.match(r"\t *\w+ (.+?)(\+0x\w+)?( \(.*\))?$", frame)[1] for frame in frames if frame[0] == "\t"]
        collapsed[tuple(reversed(names))] += int(period)

    def hot(counted):
        return {stack: weight for stack, weight in counted.items() if "clock" not in stack and "hot_static" in stack}
    assert hot(collapsed) and hot(collapsed) == hot(stacks(sonde, *re.findall("--no-inline", line), data=data))
