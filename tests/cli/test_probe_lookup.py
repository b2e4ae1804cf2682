"""A name leads to the variable in scope, and to any function that `report` can name."""
import shutil
import subprocess
from pathlib import Path

import pytest

from support import OUTER_ENVIRONMENT, PROGRAMS
from support.probes import check_values, hits, variants

pytestmark = pytest.mark.needs("uprobes")

heavy = pytest.mark.unsanitized

NAMESAKES = ["probe_namesakes_1.c", "probe_namesakes_2.c", "probe_namesakes.c"]


@pytest.mark.parametrize("cc, flags", variants(
    "gcc -O2 -flto", "clang -O2 -flto -fuse-ld=lld", "gcc -O2", "clang -O0", "gcc -O2 -flto -flto-partition=max",
    "gcc -O2 -flto -gdwarf-4", "clang -O2 -flto=thin -fuse-ld=lld", "gcc -O2 -gsplit-dwarf"))
def test_a_static_is_that_of_the_file_in_scope(sonde, build, cc, flags):
    program = build(NAMESAKES, *flags, cc=cc)
    assert hits(sonde, [program], "outer1 total calls", "outer2 total calls", "inner1 total", "inner2 total",
                "marker=%total") == {
        "outer1": [{"total": 111, "calls": 10}], "outer2": [{"total": 222, "calls": 20}], "inner1": [{"total": 111}],
        "inner2": [{"total": 222}], "marker": [{"arg1": 111}, {"arg1": 222}]}
    inlines_first = "-flto" in " ".join(flags)
    assert inlines_first or "neither is in scope" in sonde.fails("probe", "-x", program, "-D", "main total")


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_a_symbol_is_that_of_the_file_in_scope(sonde, build, debug):
    program = build(NAMESAKES, debug)
    assert hits(sonde, [program], "outer1 a=total b=@total", "outer2 a=total b=@total") == {
        "outer1": [{"a": 111, "b": 111}], "outer2": [{"a": 222, "b": 222}]}
    assert "2 variables named 'total'" in sonde.fails("probe", "-x", program, "-D", "main @total")


def test_renamed_statics_are_refused_without_debug_information(sonde, build):
    program = build(NAMESAKES, "-g0", "-flto")
    assert "2 variables named 'total'" in sonde.fails("probe", "-x", program, "-D", "outer1 total")


@pytest.mark.parametrize("cc, flags", variants("g++ -O2", "clang++ -O2", "g++ -O2 -flto"))
def test_the_innermost_namespace_comes_first(sonde, build, cc, flags):
    program = build("probe_scopes.cc", *flags, cc=cc)
    assert hits(sonde, [program], "a=left::run count shared", "b=right::run count shared other=left::count",
                "main count") == {
        "a": [{"count": 2, "shared": 20}], "b": [{"count": 3, "shared": 30, "other": 22}], "main": [{"count": 1}]}
    assert "neither is in scope" in sonde.fails("probe", "-x", program, "-D", "main shared")


@pytest.mark.parametrize("cc, flags", variants("gcc -O2 -gdwarf-4", "clang -O2 -gdwarf-5", "clang -O0 -gdwarf-4"))
def test_split_dwarf_in_a_package(sonde, run, tmp_path, cc, flags):
    for name, sources in ("values", ["probe_values.c"]), ("namesakes", NAMESAKES):
        run(cc, "-g", "-gsplit-dwarf", *flags, "-c", *(PROGRAMS / source for source in sources))
        run(cc, "-o", name, *(source[:-1] + "o" for source in sources))
        run("dwp" if cc == "gcc" else "llvm-dwp", "-e", name, "-o", f"{name}.dwp")
    for part in tmp_path.glob("*.dwo"):
        part.unlink()
    check_values(sonde, tmp_path / "values")
    assert hits(sonde, ["./namesakes"], "inner1 total", "inner2 total") == {
        "inner1": [{"total": 111}], "inner2": [{"total": 222}]}


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_a_library_without_section_headers(sonde, run, build, tmp_path, style):
    library = build("probe_library.c", "-DLIBRARY", "-shared", "-fPIC", f"-Wl,--hash-style={style}", name="libadd.so")
    shutil.copy(library, tmp_path)
    run("gcc", "-o", "app", PROGRAMS / "probe_library.c", "-L.", "-ladd", "-Wl,-rpath,$ORIGIN")
    run("llvm-objcopy", "--strip-sections", "libadd.so")
    assert hits(sonde, ["./app"], "library_add amount=$arg1 shared_total") == {
        "library_add": [{"amount": 9, "shared_total": 4321}]}
    assert sonde("script", "-i", "hits.data", "-F", "ip,sym").stdout.split()[1:] == ["library_add"]


@heavy
@pytest.mark.parametrize("flags", [["-ldflags=-s -w"], ["-ldflags=-w"], ["-ldflags=-s -w", "-buildmode=pie"]])
def test_stripped_go(sonde, run, flags):
    run("go", "build", *flags, "-o", "app", PROGRAMS / "probe_stack_growth.go", env=OUTER_ENVIRONMENT)
    function = "main.(*walker).descend"
    assert function in sonde("probe", "-x", "app", "-F").stdout.splitlines()
    found = hits(sonde, ["./app"], f"in={function} depth=$arg2", f"out={function}%return $retval")
    assert found["in"] == [{"depth": 999 - step} for step in range(1000)]
    assert found["out__return"] == [{"arg1": depth} for depth in range(1000)]
    assert "may be wrong" not in sonde("stat", "--probe", function, "./app").stderr
    assert "p99" in sonde("trace", "--latency", function, "./app").stdout


def test_a_process_whose_main_thread_has_exited(sonde, run, build):
    process = run.start(build("leader_leaves.c"), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    worker = next(task for task in Path(f"/proc/{process.pid}/task").iterdir() if task.name != str(process.pid))
    result = sonde("stat", "-x,", "--probe", "tick", "-p", process.pid, "--", "sh", "-c",
                   f"printf abc >{worker}/fd/0; head -c3 {worker}/fd/1")
    assert result.stdout == "abc" and result.stderr.startswith("3,,probe_leader_leaves:tick")


def test_a_function_in_python_is_said_to_have_no_code_to_probe(sonde):
    assert "function in Python" in sonde.fails("probe", "-x", "/usr/bin/python3", "-D", "handle_request")
    assert "Python" not in sonde.fails("probe", "-x", "/bin/sh", "-D", "handle_request")
