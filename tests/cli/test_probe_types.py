"""Strings with a length, structs, enums and addresses, as `trace`, `script` and `report` show them."""
import random
import re

import pytest

from support import OUTER_ENVIRONMENT, PROGRAMS
from support.probes import check_strings, hits, options, traced, variants

pytestmark = pytest.mark.needs("uprobes")

heavy = pytest.mark.unsanitized

SHAPE = '{corner={x=3, y=-4}, colour=GREEN, scale=1.5, depth=-3, tag="abcd", sides={5, 6}}'


@pytest.mark.parametrize("cc, flags", variants(
    "g++ -O2", "clang++ -O0 -stdlib=libc++", "g++ -O0 -gdwarf-4", "clang++ -O2", "clang++ -O2 -stdlib=libc++",
    "g++ -O2 -D_GLIBCXX_USE_CXX11_ABI=0", "clang++ -O1 -fstandalone-debug -gdwarf-4"))
def test_cxx_strings(sonde, build, cc, flags):
    program = build("probe_strings.cc", "-std=c++17", *flags, cc=cc)
    check_strings(sonde, program)
    assert hits(sonde, [program], "made=make%return text=$retval:string") == {"made__return": [{"text": "m" * 30}]}


def test_a_string_is_the_same_in_every_command(sonde, build):
    program = build("probe_strings.cc", "-std=c++17")
    assert traced(sonde, [program], "take owned view")[0] == 'owned="short" view="xxx"'
    assert traced(sonde, ["--filter", 'view == "xxx"', "--", program], "take view:string") == ['view="xxx"']
    assert traced(sonde, [program], "take view:string1000 v=view:string8")[2] == f'view="{"x" * 1000}" v="{"x" * 8}..."'
    many = " ".join(f"v{index}=view:string" for index in range(12))
    assert traced(sonde, [program], f"take {many}")[0].count('="xxx"') == 12
    assert "bytes, and not every kernel" in sonde.fails("probe", "-x", program, "-D",
                                                        "take view:string1792 owned:string999")
    assert "from 1 to 1792" in sonde.fails("probe", "-x", program, "-D", "take view:string0")

    sonde("record", "--probe", "take owned:string view:string", program)
    assert re.search(r"33\.33% +short +xxx *\n", sonde("report", "--stdio", "-s", "owned,view").stdout)
    assert 'owned="short" view="xxx"\n' in sonde("trace", "-i", "perf.data").stdout
    assert "trace_fields: __probe_ip,owned,view\n" in sonde("evlist", "--trace-fields").stdout


@heavy
@pytest.mark.parametrize("level", ["0", "3"])
def test_rust_strings(sonde, run, level):
    run("rustc", "-g", f"-Copt-level={level}", "-o", "app", PROGRAMS / "probe_strings.rs", env=OUTER_ENVIRONMENT)
    assert traced(sonde, ["./app"], "probe_strings::take view owned:string path:string level view.data_ptr:string",
                  "probe_strings::head%return $retval:string", "probe_strings::consume owned boxed:string") == [
        'view="xxx" owned="owned" path="/etc/hosts" level=High data_ptr="xxx"', 'arg1="xx"',
        'owned="owned" boxed="boxed"']


@heavy
@pytest.mark.parametrize("flags", [[], ["-gcflags=-N -l"]])
def test_go_strings(sonde, run, flags):
    run("go", "build", *flags, "-o", "app", PROGRAMS / "probe_strings.go", env=OUTER_ENVIRONMENT)
    assert traced(sonde, ["./app"], "main.route path:string path.str:string body:string r->method r[0]",
                  "main.route%return $retval:string", "main.pair both[1]:string all=both",
                  "main.stacked path main.greeting") == [
        'path="/users" str="/users" body="body" method="GET" r={method="GET", size=7}', 'arg1="/u"',
        'both="use" all={"/", "use"}',
        'path="/us" main_greeting="hello"']


@pytest.mark.parametrize("cc, flags", variants("gcc -O2", "clang -O0 -gdwarf-4", "clang -O2", "gcc -O0 -no-pie"))
def test_structs_enums_and_symbols(sonde, build, cc, flags):
    program = build("probe_shapes.c", *flags, cc=cc)
    assert traced(sonde, [program], "show point shape[0] colour access call:symbol number:symbol shape->depth:u",
                  "cut slice:string large") == [
        f"point={{x=1, y=-2}} shape={SHAPE} colour=BLUE access=READ|APPEND call=callback number=numbers+0x8 depth=13",
        'slice="abc" large=0x7']


def test_names_are_kept_in_a_recording(sonde, perf, build):
    program = build("probe_shapes.c")
    sonde("trace", "record", "--probe", "show shape[0] colour call:symbol", program)
    assert f"shape={SHAPE} colour=BLUE call=callback\n" in sonde("trace", "-i", "perf.data").stdout
    assert f"shape={SHAPE} colour=-2 call=callback+0x0\n" in sonde("script").stdout
    assert " colour=-2 " in perf("script").stdout


def test_arrays_and_what_follows_them(sonde, build):
    program = build("probe_shapes.c")
    spec = "show numbers:s32[4] names:string[2] shape->depth pointed:string"
    assert traced(sonde, [program], spec) == ['numbers={11,22,-33,44} names={one,two} depth=-3 pointed="SELECT 1"']
    sonde("record", *options([spec]), program)
    assert sonde("script").stdout.endswith(
        ') numbers={11,22,-33,44} names={"one","two"} depth=-3 pointed="SELECT 1"\n')


def test_without_debug_information_a_symbol_gives_only_its_size(sonde, build):
    program = build("probe_shapes.c", "-g0", "-rdynamic", "-s")
    spec = "show pointed:string in_place:string longer:string small:s"
    expected = {"pointed": "SELECT 1", "in_place": "inside", "longer": "in a longer array", "small": -5}
    assert hits(sonde, [program], spec) == {"show": [expected]}
    assert "an array or a pointer" in sonde.fails("probe", "-x", program, "-D", "show pointed:u8[2]")


def test_a_return_lists_what_it_can_read(sonde, build):
    listing = sonde("probe", "-x", build("probe_shapes.c"), "-V", "show%return").stdout
    assert re.findall(r"\t\t(.*)", listing) == ["int\t$retval"]


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-pie"]])
def test_a_markers_floats_and_elements(sonde, build, flags):
    program = build("probe_operands.c", *flags)
    assert traced(sonde, [program], "%element", "%of_table", "%real") == [
        "arg1=2 arg2=-30 arg3=2.5", "arg1=100 arg2=7 arg3=-0.25", "arg1=1999 arg2=? arg3=?", "arg1=-33",
        "arg1=1.5 arg2=0.1"]


def test_damaged_companions_and_notes_do_no_harm(sonde, build, tmp_path):
    sonde("trace", "record", "--probe", "show shape[0] colour call:symbol names:string[2]", "--probe",
          "cut slice:string", build("probe_shapes.c"))
    whole = (tmp_path / "perf.data").read_bytes()
    places = [found.start() for found in re.finditer(rb"__m\d|__len|__max|__sym|__real|sonde: |size:|\$_", whole)]
    words = [b"__m1 ", b"__item", b"__index", b"__sso", b"__own", b"__more1", b"$", b"size:9", b'"', b"struct "]
    chance = random.Random(14)
    for _ in range(30):
        damaged = bytearray(whole)
        for place in chance.sample(places, 4):
            word = chance.choice(words)
            damaged[place:place + len(word)] = word
        (tmp_path / "damaged.data").write_bytes(damaged)
        assert "probe_shapes" in sonde("script", "-i", "damaged.data").stdout
