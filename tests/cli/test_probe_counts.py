"""One call is one hit, or the probe says why it may not be."""
import platform
import re
import shutil
import subprocess

import pytest

from support import OUTER_ENVIRONMENT, PROGRAMS, TOP
from support.call_counts import Lua, compare
from support.probes import hits, options

pytestmark = pytest.mark.needs("uprobes")

# The machine code cannot tell how often these were called.
RECURSIVE = {"countdown", "ping", "pong"}
TWINS = {"left_twin", "right_twin"}


def count_all(sonde, run, program, notice="may be wrong: "):
    """({function: (hits, calls)}, {function: the rest of that notice})"""
    calls = {name: int(count) for name, count in map(str.split, run(program).stdout.splitlines())}
    text = sonde("stat", "-x,", *options(calls), "--", program).stderr
    found = {name: int(count) for count, name in re.findall(r"^(\d+),,\w+:(\w+),", text, re.MULTILINE)}
    notices = dict(re.findall(rf"count of (\w+) {notice}(.*)", text))
    return {name: (found[name], calls[name]) for name in calls}, notices


@pytest.mark.parametrize("flags", ["-O0", "-O1", "-O2", "-Os", "-O3", "-O2 -flto", "-O2 -fno-pie -no-pie"])
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_calls_are_counted_or_doubted(sonde, run, build, cc, flags):
    linker = ["-fuse-ld=lld"] if cc == "clang" else []
    counted, notices = count_all(sonde, run, build("probe_hidden_calls.c", *flags.split(), *linker, cc=cc))
    assert {name: pair for name, pair in counted.items() if pair[0] != pair[1] and name not in notices} == {}
    excused = set() if flags == "-O0" else RECURSIVE | TWINS | {"scaled"}
    assert {name: notice for name, notice in notices.items() if name not in excused} == {}


@pytest.mark.parametrize("flags", ["-fbasic-block-sections=all",
                                   "-mllvm -hot-cold-split -mllvm -hotcoldsplit-threshold=0",
                                   "-mllvm -enable-partial-inlining -mllvm -skip-partial-inlining-cost-analysis",
                                   "-funique-internal-linkage-names", "-flto=thin"])
def test_a_function_in_pieces_has_one_entry(sonde, run, build, flags):
    program = build("probe_hidden_calls.c", "-O2", "-fuse-ld=lld", *flags.split(), cc="clang")
    counted, notices = count_all(sonde, run, program)
    assert {name: pair for name, pair in counted.items() if pair[0] != pair[1] and name not in notices} == {}
    assert notices.keys() <= RECURSIVE | TWINS | {"scaled"}


@pytest.mark.parametrize("flags", ["-O2", "-O3 -flto"])
@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_calls_that_may_leave_no_trace_draw_a_notice(sonde, run, build, cc, flags):
    program = build("probe_dropped_calls.c", *flags.split(), *(["-fuse-ld=lld"] if cc == "clang" else []), cc=cc)
    counted, notices = count_all(sonde, run, program, "")
    assert notices.keys() == {"square", "through_pure", "length", "guarded", "inlined", "merged", "overwritten"}
    assert {name for name, (hit, called) in counted.items() if hit != called} <= notices.keys()
    assert counted["square"][0] < counted["square"][1]
    assert notices["square"] == ("may differ from the source's, as a call may have no effect; "
                                 "an unoptimised build is exact")


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_an_unoptimised_build_is_exact(sonde, run, build, cc):
    counted, notices = count_all(sonde, run, build("probe_dropped_calls.c", "-O0", cc=cc), "")
    assert (notices, [name for name, (hit, called) in counted.items() if hit != called]) == ({}, [])


def test_the_general_notice_is_said_once(sonde, build):
    program = build("probe_dropped_calls.c", "-O2", cc="gcc")
    assert len(sonde("probe", "-x", program, "-D", "inlined").stderr.splitlines()) == 1
    assert sonde("probe", "-x", program, "-q", "-D", "inlined").stderr == ""
    (line,) = re.findall(".*may differ.*", sonde("probe", "-x", program, "-D", "*").stderr)
    assert "the counts of 6 functions may differ" in line
    assert sonde("probe", "-x", program, "-v", "-D", "*").stderr.count("may differ") == 6


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is for x86-64")
@pytest.mark.parametrize("callee, returns", [("abort@PLT", False), ("gives_up", False), ("puts@PLT", True)])
def test_a_call_that_never_returns_leads_nowhere(sonde, run, tmp_path, callee, returns):
    """If it does, it is not in the loop, whose ends can then be counted."""
    (tmp_path / "loop.s").write_text(f"""
        .type drain, @function
        drain: dec %edi; jns 1f; call {callee}
        1: jnz drain; ret
        .size drain, . - drain
        .type gives_up, @function
        gives_up: ud2
        .size gives_up, . - gives_up
        """)
    run("gcc", "-shared", "-Wl,-z,noexecstack", tmp_path / "loop.s", "-o", "loop.so")
    assert ("may be wrong" in sonde("probe", "-x", "./loop.so", "-D", "drain").stderr) == returns


def test_a_split_function_without_debug_information(sonde, run, build):
    run("strip", "-g", build("probe_copies.c", "-O2", cc="gcc"), "-o", "bare")
    assert "split off split.part.0 and inlined the head" in sonde("probe", "-x", "bare", "-D", "split").stderr


def test_a_threaded_entry_keeps_its_values(sonde, build):
    found = hits(sonde, [build("probe_hidden_calls.c", "-O2", cc="gcc")], "threaded lamp->colour")["threaded"]
    assert [hit["colour"] for hit in found] == [i % 3 for i in range(60)]


def test_a_loop_at_the_entry(sonde, run, build):
    program = build("probe_hidden_calls.c", "-O2", cc="gcc")
    run("strip", "-g", program, "-o", "bare")
    done = sonde("stat", "-x,", "--probe", "drain", "--", "./bare")
    assert done.stderr.startswith("60,")
    assert "a probe without values is exact" in sonde("probe", "-x", program, "-D", "drain level").stderr


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_recursion_that_became_a_loop_is_named(sonde, run, cc):
    shutil.copy(PROGRAMS / "probe_hidden_calls.c", "moved.c")
    run(cc, "-O2", "-g", "moved.c", "-o", "moved")
    assert "turned its recursion into a loop" in sonde("probe", "-x", "moved", "-D", "countdown").stderr
    assert "turned its recursion into a loop" in sonde("probe", "-x", "moved", "-D", "countdown%return").stderr
    assert "recursion through pong" in sonde("probe", "-x", "moved", "-D", "ping").stderr
    run("rm", "moved.c")
    assert "may be recursion" in sonde("probe", "-x", "moved", "-D", "countdown").stderr
    if cc == "gcc":
        assert "wrong" not in sonde("probe", "-x", "moved", "-D", "drain", "-D", "skip_blanks", "-D", "tree").stderr


@pytest.mark.parametrize("cc, flags", [("gcc", ""), ("gcc", "-flto"), ("clang", "-fuse-ld=lld -Wl,--icf=all"),
                                       ("clang", "-fuse-ld=lld -Wl,--icf=all -g0"),
                                       ("gcc", "-fno-ipa-icf -fuse-ld=gold -Wl,--icf=all"),
                                       ("gcc", "-fno-ipa-icf -fuse-ld=mold -Wl,--icf=all")])
def test_a_folded_function_names_the_other(sonde, build, cc, flags):
    program = build("probe_hidden_calls.c", "-O2", "-ffunction-sections", *flags.split(), cc=cc)
    assert "shares its code with right_twin" in sonde("probe", "-x", program, "-D", "left_twin").stderr
    assert "shares its code with left_twin" in sonde("probe", "-x", program, "-D", "right_twin").stderr
    assert sonde("probe", "-x", program, "-q", "-D", "left_twin").stderr == ""
    if "-g0" not in flags and "-flto" not in flags:
        assert sonde("probe", "-x", program, "-D", "tree", "-D", "forest").stderr == ""


def test_a_name_that_only_old_programs_can_call_is_no_other_function(sonde, run, tmp_path):
    (tmp_path / "old.c").write_text('volatile int n; void release(void) { n++; } __asm__(".symver release,drop@OLD");')
    (tmp_path / "versions").write_text("OLD { global: release; drop; local: *; };")
    run("gcc", "-O2", "-s", "-shared", "-fPIC", "-Wl,--version-script=versions", "old.c", "-o", "libold.so")
    assert "drop@OLD" in run("readelf", "--dyn-syms", "-W", "libold.so").stdout
    assert sonde("probe", "-x", "./libold.so", "-D", "release").stderr == ""
    assert "shares its code with release" in sonde("probe", "-x", "./libold.so", "-D", "drop@OLD").stderr


def test_unrolled_and_threaded_copies_in_a_module(sonde, run):
    """Each of the four rounds has a site, and the threaded jump has none of its own."""
    run("gcc", "-O2", "-g", "-c", PROGRAMS / "probe_hidden_calls.c", "-o", "shapes.ko")
    for function, sites in [("unrolled", 4), ("threaded", 2)]:
        done = sonde("probe", "-m", "./shapes.ko", "-D", function)
        assert len(done.stdout.splitlines()) == sites
        assert done.stderr == (f"sonde: the count of {function} may differ from the source's, as it is inlined; "
                               "a noinline function with effects is exact\n")


@pytest.mark.unsanitized
def test_every_function_of_lua(sonde, tmp_path):
    """A slice of scripts/check-counts."""
    if subprocess.run([TOP / "scripts/fetch-lua"], env=OUTER_ENVIRONMENT, capture_output=True).returncode:
        pytest.skip("cannot fetch the source of Lua")
    lua = Lua(tmp_path)
    calls = lua.calls("gcc")
    for cc in ["gcc", "clang"]:
        found = compare(sonde.path, lua, calls, lua.build(cc, "-O2"))
        assert len(found.hits) > 800
        assert found.silently_wrong == {}
        # Notices must not stand in for finding the entries, nor be given to all.
        assert len(found.wrong) < len(found.hits) * 0.05
        assert len(found.doubts) < found.functions * (0.04 if cc == "gcc" else 0.08)
        assert len(found.notices) < found.functions * (0.55 if cc == "gcc" else 0.7)


def test_noipa_keeps_every_call_and_draws_no_notice(sonde, run, tmp_path):
    (tmp_path / "kept.c").write_text("#define OPAQUE __attribute__((noipa))\n"
                                     "__attribute__((noipa)) int square(int n) { return n * n; }\n"
                                     "OPAQUE int cube(int n) { return n * n * n; }\n"
                                     "int main(void) { for (int i = 0; i < 7; i++) square(1), cube(1); }\n")
    run("gcc", "-O2", "-g", "kept.c", "-o", "kept")
    for name in "square", "cube":
        assert sonde("probe", "-x", "./kept", "-D", name).stderr == ""
        assert re.search(rf"call.*<{name}>", run("objdump", "-d", "kept").stdout)
