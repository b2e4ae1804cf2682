"""Probes are fired, and what they saw is compared with what the program passed."""
import re
import shutil

import pytest

from support import OUTER_ENVIRONMENT, PROGRAMS
from support.probes import check_values, counts, hits, line_of, variants

pytestmark = pytest.mark.needs("uprobes")

heavy = pytest.mark.unsanitized


@pytest.mark.parametrize("cc, flags", variants(
    "gcc -O2 -gdwarf-5", "clang -O0 -gdwarf-5", "gcc -O0 -gdwarf-5", "clang -O2 -gdwarf-5",
    "gcc -O2 -gdwarf-4", "clang -O0 -gdwarf-4", "gcc -O0 -gdwarf-4", "clang -O2 -gdwarf-4",
    "gcc -O2 -gsplit-dwarf", "gcc -O0 -gsplit-dwarf -gdwarf-4", "clang -O2 -gsplit-dwarf", "gcc -O2 -gz -no-pie",
    "gcc -O2 -static", "gcc -O2 -fuse-ld=gold", "gcc -O2 -fuse-ld=lld", "gcc -O2 -fuse-ld=mold",
    "gcc -O0 -fomit-frame-pointer -fstack-protector-all", "gcc -O2 -flto",
    "gcc -O2 -fcf-protection -fpatchable-function-entry=5"))
def test_values(sonde, build, cc, flags):
    check_values(sonde, build("probe_values.c", *flags, cc=cc))


@pytest.mark.parametrize("cc, flags", variants("gcc -O2", "clang -O2", "gcc -O3", "gcc -O0", "clang -O0", "gcc -Os",
                                               "gcc -O2 -flto", "gcc -O2 -gsplit-dwarf"))
def test_one_call_is_one_hit(sonde, build, cc, flags):
    program = build("probe_copies.c", *flags, cc=cc)
    found = counts(sonde, [program], "split", "cloned", "scalar", "inlined", "unrolled", "lines%return",
                   "cloned%return",
                   "recurse%return", f"body={line_of('probe_copies.c', 'inlined')}",
                   f"call={line_of('probe_copies.c', 'a call')}", "lazy=lines;*switch*")
    assert len(found) == 11 and set(found.values()) == {1000}, found


def test_the_copies_are_really_there(run, build):
    symbols = run("nm", build("probe_copies.c", "-O2", cc="gcc")).stdout
    for name in (r"split\.part", r"cloned\.constprop", r"scalar\.isra", r"cloned.*\.cold"):
        assert re.search(name, symbols)


def test_a_clone_has_its_constant_and_its_split_struct(sonde, build):
    found = hits(sonde, [build("probe_copies.c", "-O2", cc="gcc")], "cloned factor value")["cloned"]
    assert found == [{"factor": 3, "value": value} for value in range(1000)]


@pytest.mark.parametrize("cc, flags", variants("g++ -O2", "clang++ -O0", "g++ -O0", "clang++ -O2"))
def test_cxx(sonde, build, cc, flags):
    found = hits(sonde, [build("probe_names.cc", *flags, cc=cc)],
                 "one=shop::Cart::add(int) this->items this->serial count shop::opened",
                 "two=shop::Cart::add(char const*, int&) name:string count", "both=Cart::add", "free=add value",
                 "exact=shop::combine<int, long> first second", "generic=shop::combine", "shop::folded value",
                 "times=shop::Cart::operator* factor", "constant=shop::Cart::size() const", "hidden value")
    assert found == {
        "one": [{"items": 7, "serial": 41, "count": 3, "opened": 1999}], "two": [{"name": "apple", "count": 14}],
        "both": [{}, {}], "free": [{"value": 7}], "exact": [{"first": 8, "second": ord("x")}], "generic": [{}, {}],
        "shop_folded": [{"value": 7}, {"value": 8}], "times": [{"factor": 7}], "constant": [{}],
        "anonymous_namespace_hidden": [{"value": 7}]}


def test_a_return_probe_lets_exceptions_pass(sonde, build):
    program = build("probe_names.cc")
    result = sonde("record", "--probe", "passes_through%return $retval", "--probe", "ends_in_tail_call%return",
                   "--", program)
    assert result.stdout == "caught 10\n"
    assert re.findall(r"arg1=(\d+)", sonde("script").stdout) == ["100", "102", "104", "106", "108"]

    spec = "ends_in_tail_call%return $retval"
    assert re.search("tail call.*exception.*-f", sonde.fails("probe", "-x", program, "-D", spec), re.DOTALL)
    assert sonde("probe", "-f", "-x", program, "-D", spec).stdout.startswith("r:")


def test_a_tail_call_in_c_has_its_result(sonde, build):
    found = hits(sonde, [build("probe_tail.c")], "outer%return $retval")
    assert found == {"outer__return": [{"arg1": 43}]}


@pytest.mark.parametrize("flags", [["-Copt-level=0"], pytest.param(["-Csymbol-mangling-version=v0"], marks=heavy)])
def test_rust(sonde, run, tmp_path, flags):
    if not shutil.which("rustc"):
        pytest.skip("rustc is not installed")
    run("rustc", "-g", *(["-O"] * ("opt-level" not in flags[0])), *flags, PROGRAMS / "probe_rust.rs",
        env=OUTER_ENVIRONMENT)
    found = hits(sonde, ["./probe_rust"], "handle=probe_rust::shop::handle order->id order.weight extra",
                 "ship=ship self->id days", "result=shop::handle%return $retval",
                 "price=<probe_rust::shop::Order as probe_rust::shop::Priced>::price tax")
    assert found == {"handle": [{"id": -7, "weight": 500, "extra": 11}], "ship": [{"id": -7, "days": 3}],
                     "result__return": [{"arg1": 504}], "price": [{"tax": -5}]}


def test_libraries_and_libc(sonde, build):
    library = build("probe_library.c", "-DLIBRARY", "-shared", "-fPIC", name="libprobed.so")
    program = build("probe_library.c", library, f"-Wl,-rpath,{library.parent}")
    found = hits(sonde, [program], "library_add amount shared_total own_total", "realloc bytes",
                 "strlen text=$arg1:string")
    assert found["library_add"] == [{"amount": 9, "shared_total": 4321, "own_total": 5}]
    assert found["realloc"] == [{"bytes": 7016}] * 100
    assert found["strlen"].count({"text": "a needle of ours"}) == 100


@pytest.mark.parametrize("flags", [["-static"], ["-static-pie"]])
def test_an_ifunc_in_a_static_program(sonde, build, flags):
    library = build("probe_library.c", "-DLIBRARY", "-c", name="library.o")
    found = hits(sonde, [build("probe_library.c", library, *flags)], "strlen text=$arg1:string")
    assert found["strlen"].count({"text": "a needle of ours"}) == 100


@pytest.mark.parametrize("cc, flags", variants("gcc -O2", "gcc -O0", "clang -O2", "gcc -O2 -no-pie -fno-pie"))
def test_markers(sonde, build, cc, flags):
    found = hits(sonde, [build("probe_markers.c", *flags, cc=cc)], extra=["-e", "sdt_shop:sale,sdt_shop:kinds"])
    sales = [(i, -i) for i in range(7)] + [(100, 7), (-7, 300)]
    assert found == {"sale": [{"arg1": price, "arg2": count} for price, count in sales],
                     "kinds": [{"arg1": -5, "arg2": -77, "arg3": 210, "arg4": -7}]}


def test_stat_counts_a_marker_by_its_name(sonde, build):
    assert ",sdt_shop:sale," in (text := sonde("stat", "-x,", "-e", "sdt_shop:sale", build("probe_markers.c")).stderr)
    assert text.startswith("9,")
    program = build("probe_markers.c")
    assert counts(sonde, ["env", program], extra=["-e", f"sdt_shop:sale@{program}"]) == {"sale": 9}


def test_all_variables(sonde, build):
    found = hits(sonde, [build("probe_values.c", "-O0")], "many $params", f"{line_of('probe_values.c', 'late')} $vars")
    assert found == {"many": [dict(zip([*"abcdefgh", "ninth", "tenth"], [1, 2, 3, 4, 5, 6, 7, 8, 63, -7]))],
                     "constants": [{"input": 7, "answer": -42, "late": 21}]}


@heavy
def test_go_survives_and_counts_each_call_once(sonde, run):
    run("go", "build", "-o", "app", PROGRAMS / "probe_stack_growth.go", env=OUTER_ENVIRONMENT)
    function = "main.(*walker).descend"
    found = hits(sonde, ["./app"], f"in={function} depth w->steps", f"out={function}%return $retval")
    assert found["in"] == [{"depth": 999 - step, "steps": step} for step in range(1000)]
    assert found["out__return"] == [{"arg1": depth} for depth in range(1000)]


@pytest.mark.parametrize("cc", ["gcc", "clang", "clang-19"])
def test_a_result_that_the_compiler_dropped_is_not_passed_off(sonde, build, cc):
    if not shutil.which(cc):
        pytest.skip(f"{cc} is not installed")
    program = build("probe_results.c", cc=cc)
    for function, right in ("ignored", 1007), ("constant", 42), ("ignored_after_call", 1005):
        for cast in "", ":s64":
            result = sonde("trace", "--probe", f"{function}%return r=$retval{cast}", program, status=None)
            assert (f" r={right}\n" in result.stdout or "'$retval' is optimized out" in result.stderr
                    or re.search(r"\$retval of \S+ may be wrong", result.stderr)), (function, result)
    result = sonde("trace", "--probe", "exported%return r=$retval", program)
    assert " r=6\n" in result.stdout and "$retval" not in result.stderr


def test_a_result_of_go_has_its_type(sonde, run):
    run("go", "build", "-o", "app", PROGRAMS / "probe_results.go", env=OUTER_ENVIRONMENT)
    found = hits(sonde, ["./app"], "narrow=main.narrow%return r=$retval", "checked=main.checked%return r=$retval",
                 "made=main.made%return r=$retval->count")
    assert {name.split("_")[0]: hit["r"] for name, (hit,) in found.items()} == {"narrow": -2, "checked": -2, "made": 2}
    assert "register" in sonde.fails("probe", "-x", "app", "-D", "main.half%return $retval")
