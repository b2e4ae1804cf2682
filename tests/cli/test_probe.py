"""`sonde probe` where no probe is added: --definition, --line, --vars and --funcs, and what failures say."""
import re
import shutil
from pathlib import Path

import pytest

from support import PROGRAMS
from support.probes import line_of

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"


@pytest.fixture
def values(build):
    return build("probe_values.c", "-no-pie")


@pytest.fixture
def define(sonde, values):
    return lambda spec, *more, program=values: sonde("probe", "-x", program, *more, "-D", spec).stdout.splitlines()


def places(lines):
    return [line.split()[1] for line in lines]


def instructions(run, program, function):
    text = run("objdump", "-d", "--no-show-raw-insn", f"--disassemble={function}", program).stdout
    return [int(address, 16) for address in re.findall(r"^ +(\w+):", text, re.MULTILINE)]


@pytest.mark.quick
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_definitions_are_perfs(sonde, perf, build, level):
    program = build("probe_values.c", level, "-gdwarf-4")
    for spec in ["handle order->id order->name:string number byte order->next",
                 "mine:own=many a n=ninth", "successor", "succ*", "handle@probe_values.c"]:
        assert sonde("probe", "-x", program, "-D", spec).stdout == perf("probe", "-x", program, "-D", spec).stdout


def test_ways_to_give_a_program(sonde, values, define, tmp_path):
    expected = define("handle number")
    assert sonde("probe", "-D", "handle number", values).stdout.splitlines() == expected
    assert sonde("probe", f"--exec={values}", "--definition", " handle \t number\r\n").stdout.splitlines() == expected
    assert "handle" in sonde("probe", "-F", values).stdout.split()
    assert "probe_probe_values:handle " in sonde("probe", "-n", values, "handle", "number").stderr


def test_each_probe_goes_in_the_program_before_it(sonde, build, values):
    other = build("probe_tail.c")
    lines = sonde("probe", "-x", values, "-D", "main", "-x", other, "-D", "main", "-D", "inner").stdout.splitlines()
    assert [place.split(":")[0] for place in places(lines)] == [str(values), str(other), str(other)]


def test_every_way_to_name_a_line(define):
    line = line_of("probe_values.c", "doubled")
    expected = places(define(line))
    assert len(expected) == 1
    for spec in ["handle:4", "handle@probe_values.c:4", "handle:4@probe_values.c", "handle;total += *",
                 "probe_values.c;total+=number*", f"programs/{line}", f"{PROGRAMS}/{line}"]:
        assert places(define(spec)) == expected, spec
    assert define("handle:4")[0].startswith("p:probe_probe_values/handle_L4 ")


def test_escapes(sonde, run, tmp_path):
    shutil.copy(PROGRAMS / "probe_tail.c", "a+b@c.c")
    run("gcc", "-g", "a+b@c.c", "-o", "odd")
    assert sonde("probe", "-x", "odd", "-D", r"a\+b\@c.c:6").stdout.startswith("p:probe_odd/inner ")
    assert sonde("probe", "-x", "odd", "-D", r"inner@a\+b\@c.c").stdout.startswith("p:probe_odd/inner ")


def test_offsets_must_start_an_instruction(sonde, run, values, define):
    starts = instructions(run, values, "handle")
    for offset in range(1, 14):
        if starts[0] + offset in starts:
            assert places(define(f"handle+{offset}")) == places(define(hex(starts[0] + offset)))
        else:
            assert "inside an instruction" in sonde.fails("probe", "-x", values, "-D", f"handle+{offset}")
    assert "beyond the end" in sonde.fails("probe", "-x", values, "-D", "handle+0x10000")


def test_raw_arguments(define):
    fields = define(r"handle %DI n=%si:s32 s=%di:string +8(%di):u \42 $comm $stack1 $arg2")[0].split()[2:]
    assert fields == ["%di", "n=%si:s32", "s=+0(%di):string", "+8(%di):u64", r"\42", "$comm", "$stack1", "%si"]


def test_wildcards_inlines_and_the_limit(sonde, build, define):
    assert [line.split()[0].split("/")[1] for line in sorted(define("[cs]*[ns]s[uo]*"))] == ["consume", "successor"]
    copies = build("probe_copies.c")
    assert len(define("split", program=copies)) >= 4
    assert len(define("split", "--no-inlines", program=copies)) == 1
    assert "--max-probes" in sonde.fails("probe", "-x", copies, "--max-probes=3", "-D", "split")
    assert len(define("spli?", "--max-probes=3", program=copies)) == 1
    assert "only inlined" in sonde.fails("probe", "-x", copies, "-D", "inlined%return")


def test_names_are_legal_and_unique(sonde, build, define):
    program = build("probe_names.cc")
    events = [line.split()[0].split("/")[1] for line in define("a_function_whose*%return", program=program)]
    assert len(set(events)) == 2 and all(re.fullmatch(r"\w{1,55}__return", event) for event in events)
    assert "two probes are named" in sonde.fails("probe", "-x", program, "-D", "a=add", "-D", "a=main")


def test_versioned_symbols(sonde, run):
    table = run("nm", "-D", LIBC).stdout
    for version in ["@GLIBC_2.2.5", "@@GLIBC_2.3"]:
        address = int(re.search(rf"(\w+) . realpath{version}$", table, re.MULTILINE)[1], 16)
        for spelling in [version, version.replace("@", r"\@")]:
            line, = sonde("probe", "-x", LIBC, "-D", f"realpath{spelling}+0").stdout.splitlines()
            assert re.fullmatch(rf"p:probe_libc/realpath_GLIBC_[\d_]+ \S+:{address:#x}", line)
    assert sonde("probe", "-x", LIBC, "-D", "realpath+0").stdout.endswith(f":{address:#x}\n")
    assert sonde("probe", "-x", LIBC, "-F", "realpath").stdout == "realpath\nrealpath@GLIBC_2.2.5\n"


def test_functions(sonde, values):
    def functions(*args):
        return sonde("probe", "-x", values, *args).stdout.split()

    assert {"handle", "main"} <= set(functions("-F")) and not {"_start", "total"} & set(functions("-F"))
    assert functions("-F") == sorted(set(functions("-F")))
    assert functions("--funcs=_st*") == ["_start"]
    assert functions("-F", "--filter", "x", "--filter", "(con* | ma[!i]*) & !*ume") == ["constants", "many"]


@pytest.mark.parametrize("source, flags", [("probe_names.cc", ["-O0"]), ("probe_names.cc", ["-O2"]),
                                           ("probe_copies.c", [])])
def test_every_function_can_be_probed_as_printed(sonde, build, source, flags):
    program = build(source, *flags)
    for demangling in ["--demangle", "--no-demangle"]:
        names = sonde("probe", "-x", program, demangling, "-F").stdout.splitlines()
        specs = [word for index, name in enumerate(names) for word in ("-D", f"e{index}={name} %ax")]
        lines = sonde("probe", "-x", program, *specs).stdout.splitlines()
        assert len({line.split()[0] for line in lines}) == len(names) > 10
        assert any(name.startswith("_Z") for name in names) == (".cc" in source and "no" in demangling)


def test_overloads_are_told_apart(sonde, build, define):
    program = build("probe_names.cc")
    names = sonde("probe", "-x", program, "-F", "shop::Cart::*").stdout.splitlines()
    assert {"shop::Cart::add(int)", "shop::Cart::size() const", "shop::Cart::operator[]"} <= set(names)
    sites = [places(define(name, program=program)) for name in names]
    assert all(len(site) == 1 for site in sites) and len({site[0] for site in sites}) == len(names)


def test_lines(sonde, values):
    source = (PROGRAMS / "probe_values.c").read_text().splitlines()
    start = next(number for number, line in enumerate(source) if " handle(" in line)
    heading, *lines = sonde("probe", "-x", values, "-L", "handle").stdout.splitlines()
    assert heading == f"<handle@{PROGRAMS}/probe_values.c:0>"
    assert [line[9:] for line in lines] == source[start:start + len(lines)]
    for number, line in enumerate(lines):
        assert line[:7].strip() in ("", str(number))
        assert sonde("probe", "-x", values, "-D", f"handle:{number}", status=None).returncode == (not line[:7].strip())

    for text in ["handle:2+3", "handle:2-4", f"probe_values.c:{start + 3}+3",
                 f"probe_values.c:{start + 3}-{start + 5}"]:
        shown = sonde("probe", "-x", values, "-L", text).stdout.splitlines()[1:]
        assert [line[9:] for line in shown] == source[start + 2:start + 5]


def test_source_from_another_system_or_of_no_use(sonde, run, tmp_path):
    source, text = tmp_path / "app.c", b"int main(void)\n{\n    return 0;\n}"
    source.write_bytes(text)
    run("gcc", "-g", source, "-o", "app")
    expected = sonde("probe", "-x", "app", "-L", "main").stdout
    assert "return 0;" in expected
    source.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    assert sonde("probe", "-x", "app", "-L", "main").stdout == expected
    with source.open("wb") as file:
        file.truncate(300 << 20)
    assert "limit of 256 MB" in sonde.fails("probe", "-x", "app", "-L", "main")


def test_moved_source_and_debug_files(sonde, run, tmp_path):
    (tmp_path / "old/sub").mkdir(parents=True)
    shutil.copy(PROGRAMS / "probe_tail.c", "old/sub")
    run("gcc", "-g", "sub/probe_tail.c", "-o", "../app", cwd="old")
    (tmp_path / "old").rename("new")
    assert "-s" in sonde.fails("probe", "-x", "app", "-L", "inner")
    assert "value + one" in sonde("probe", "-x", "app", "-s", "new", "-L", "inner").stdout

    expected = sonde("probe", "-x", "app", "-D", "inner value").stdout
    (tmp_path / f"root{tmp_path}").mkdir(parents=True)
    shutil.copy("app", f"root{tmp_path}")
    run("strip", "--strip-debug", "app")
    assert re.search("no debug information.*/usr/lib/debug.*-g", sonde.fails("probe", "-x", "app", "-D", "inner value"),
                     re.DOTALL)
    assert sonde("probe", "-x", "app", "--symfs", "root", "-D", "inner value").stdout == expected
    assert sonde("probe", "-x", "app", f"--symfs=root{tmp_path},flat", "-D", "inner value").stdout == expected


def test_a_missing_dwo_file_is_named(sonde, run, tmp_path):
    run("gcc", "-g", "-gsplit-dwarf", PROGRAMS / "probe_tail.c", "-o", "app")
    dwo, = tmp_path.glob("*.dwo")
    dwo.unlink()
    assert f"cannot find {dwo.name}" in sonde.fails("probe", "-x", "app", "-D", "inner value")
    assert f"cannot find {dwo.name}" in sonde("stap", "-L", 'process("./app").function("inner")').stderr


def test_variables(sonde, values):
    def variables(*args):
        return sonde("probe", "-x", values, "-V", *args).stdout

    assert variables("handle") == ("Available variables at handle\n\t@<handle+0>\n\t\tenum colour\tcolour\n"
                                   "\t\tlong int\tnumber\n\t\tstruct order*\torder\n\t\tunsigned char\tbyte\n")
    assert "\t\tint\tdoubled\n" in variables("handle:4")
    assert variables("handle", "--externs", "--filter",
                     "t*").endswith("long int\ttotal\n\t\tshort unsigned int[]\ttable\n")
    assert re.search(r"\[INV\]\tint\tdoubled\t@<handle\+\[\d+-\d+.*\[VAL\]\tlong int\tnumber\t@<handle\+\[0-",
                     variables("handle", "--range"), re.DOTALL)
    assert "(No matched variables)" in variables("handle", "--filter", "none")


def test_the_suggested_lines_work(sonde, values, define):
    message = sonde.fails("probe", "-x", values, "-D", "constants late")
    assert "optimized out" in message
    lines = re.findall(r"(constants:\d+) \((probe_values.c:\d+)\)", message)
    assert line_of("probe_values.c", "late") in dict(lines).values()
    assert all(define(f"{spelling} late") for line in lines for spelling in line)


@pytest.mark.parametrize("spec, expected", [
    ("hnadle", "cannot find function 'hnadle' in .*did you mean handle"),
    ("total", "it is a variable"),
    ("__libc_start_main", "comes from a library"),
    ("handle@other.c", "defined in .*probe_values.c"),
    ("probe_value.c:3", "no source file .*did you mean 'probe_values.c'"),
    ("probe_values.c:1", r"nearest lines .* probe_values.c:\d+"),
    ("handle:500", "nearest lines .* handle:7"),
    ("handle;nothing*", "no line of handle"),
    ("handle numbr", "did you mean 'number'.*in scope are order, number, byte, colour"),
    ("handle order->idd", "struct order has no member 'idd'.*did you mean 'id'.*its members are id, name"),
    ("by_value pair->first", "write pair.first"),
    ("handle number->x", "long int, which has no members"),
    ("handle number:string", "pointer to char"),
    ("handle order->tag[8]", "outside .* 8 elements"),
    ("floating ratio", "vector register, which the kernel cannot fetch"),
    ("floating%return $retval", "vector register"),
    ("consume%return $retval", "returns nothing"),
    ("handle%return order", "gone when the function returns"),
    ("handle per_thread", "thread-local"),
    ("handle %rax", "short names"),
    ("handle %xmm0", "cannot fetch a register named %xmm0"),
    ("handle @missing", "no symbol 'missing'"),
    ("handle $retval", "needs a return probe"),
    ("handle number:u7", "unknown type 'u7'"),
    ("handle a=number a=byte", "'a' cannot name a field"),
    ("handle number#x", "tracefs cannot take"),
    ("handle+4%return", "only one of"),
    ("handle:x", "not a line number"),
    ("1st=handle", "cannot name an event"),
    ("a/b:c=handle", "cannot name a group"),
    ("%no:marker", "no marker"),
    ("", "function or a file is missing"),
    ("handle" + " byte" * 129, "at most 128 arguments"),
    ("x" * 65537, "at most 65536 characters"),
], ids=lambda value: value[:30])
def test_a_failure_says_what_to_try(sonde, values, spec, expected):
    assert re.search(expected, sonde.fails("probe", "-x", values, "-D", spec), re.DOTALL)


@pytest.mark.parametrize("args, expected", [
    ([], "nothing to do"), (["-F", "-L", "a"], "too many actions"), (["-q", "-v", "-F"], "-v and -q"),
    (["-F", "a &"], "pattern is missing"), (["-F", "(" * 65 + "a" + ")" * 65], "too deeply"),
    (["-L", "handle:5-3"], "ends before"), (["-V", "handle order"], "without arguments"),
    (["--bootconfig", "-D", "handle"], "for kernel probes"), (["--max-probes=0", "handle"], "at least 1")])
def test_bad_options(sonde, values, args, expected):
    assert expected in sonde.fails("probe", "-x", values, *args)


def test_bad_files(sonde, values, tmp_path):
    assert "No such file" in sonde.fails("probe", "-x", "absent", "-F")
    whole = values.read_bytes()
    for size in range(0, len(whole), len(whole) // 7):
        (tmp_path / "cut").write_bytes(whole[:size])
        sonde("probe", "-x", "cut", "-D", "handle order->id", status=None)


def test_reading_needs_no_privilege(unprivileged, values, sonde):
    for action in (["-F"], ["-V", "handle"], ["-D", "handle order->id"]):
        assert unprivileged("probe", "-x", values, *action).stdout == sonde("probe", "-x", values, *action).stdout
    assert "root" in unprivileged.fails("probe", "-x", values, "handle")


SEARCHES = {"probe_copies.c": ["split value", "inlined value", "unrolled", "lines", "*lined", "s?lit", "[a-m]*",
                               "probe_copies.c:50"],
            "probe_names.cc": ["shop::folded value", "add", "size", "operator*", "combine", "shop::Cart::*", "~Cart"]}


@pytest.mark.parametrize("source", SEARCHES)
@pytest.mark.parametrize("variant", ["gcc", "gcc -gdwarf-4", "gcc -flto", "gcc -gdwarf64",
                                     "gcc -fno-merge-debug-strings",
                                     "clang", "clang -gdwarf-4", "clang -flto -fuse-ld=lld", "gcc dwz"])
@pytest.mark.unsanitized
def test_the_scan_agrees_with_the_plain_walk(sonde, run, build, source, variant):
    cc, *flags = variant.removesuffix(" dwz").split()
    cc = {"gcc": "g++", "clang": "clang++"}[cc] if source.endswith(".cc") else cc
    other = build("probe_library.c", "-DLIBRARY", "-c", *flags, cc=variant.split()[0], name="library.o")
    shutil.copy(build(source, other, *flags, cc=cc), "app")
    if variant.endswith("dwz"):
        shutil.copy("app", "twin")
        run("dwz", "-m", "shared.debug", "app", "twin")
    specs = [word for spec in SEARCHES[source] + ["library_a*"] * ("-flto" not in flags) for word in ("-D", spec)]
    assert (sonde("probe", "-x", "app", *specs).stdout
            == sonde("probe", "-x", "app", *specs, env={"SONDE_PLAIN_WALK": 1}).stdout)


def test_a_relative_path_stands_for_exec(sonde, build):
    shutil.copy(build("priced_items.c"), "items")
    assert sonde("probe", "./items", "-D", "sell").stdout == sonde("probe", "-x", "items", "-D", "sell").stdout


@pytest.mark.parametrize("variant", ["gcc", "gcc -gdwarf-4", "gcc -flto", "gcc -gsplit-dwarf", "clang"])
@pytest.mark.unsanitized
def test_a_wildcard_in_one_file_reads_few_units_and_misses_nothing(sonde, run, variant):
    Path("shared.h").write_text("extern volatile int sink;\nstatic inline void bump(int by) { sink += by; }\n")
    for number in range(6):
        include, call = ('#include "shared.h"', "bump(by)") if number < 2 else ("extern int sink;", "sink = by")
        Path(f"part{number}_io.c").write_text(
            f"{include}\n__attribute__((noinline)) void work{number}(int by) {{ {call}; sink += {number}; }}\n")
    Path("main.c").write_text("volatile int sink;\nvoid " + ", ".join(f"work{n}(int)" for n in range(6)) +
                              ";\nint main(int c, char **v) { " + "".join(f"work{n}(c); " for n in range(6)) + "}\n")
    run(*variant.split(), "-O1", "-g", "-o", "app", *sorted(Path().glob("*.c")))
    for spec, count in (("*@part3_io.c", 1), ("*@shared.h", 2), ("*@*t[23]_io.c", 2), ("*@*4_io.c", 1)):
        found = sonde("probe", "-x", "app", "-D", spec).stdout
        assert found == sonde("probe", "-x", "app", "-D", spec, env={"SONDE_PLAIN_WALK": "1"}).stdout
        assert len(found.splitlines()) == count, spec
    if variant == "gcc":
        assert "reading 1 of 7" in sonde("probe", "-v", "-x", "app", "-D", "*@*4_io.c").stderr
