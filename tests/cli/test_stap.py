"""`sonde stap`: the language against SystemTap's own output, the command's options, and its errors."""
import json
import re
import shlex
from pathlib import Path

import pytest

from support import TOP

SCRIPTS = sorted((TOP / "tests/data/stap").glob("*.stp"))
FAILING = {"failure": "gave up", "runaway": "MAXACTION exceeded"}


def once(sonde, body, *options, before="", **settings):
    return sonde("stap", *options, "-e", f"{before} probe oneshot {{ {body} }}", **settings)


@pytest.mark.quick
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_script_prints_what_systemtap_prints(sonde, script):
    """scripts/stap-reference makes the expected files. What -p1 prints must behave the same."""
    Path("printed.stp").write_bytes(sonde("stap", "-p1", script, text=False).stdout)
    for path in (script, "printed.stp"):
        result = sonde("stap", "-W", path, "-E", "probe begin(1000) { exit() }", text=False,
                       status=int(script.stem in FAILING))
        assert result.stdout == script.with_suffix(".out").read_bytes()
        assert FAILING[script.stem] in result.stderr if script.stem in FAILING else not result.stderr


def example_arguments(example):
    """Those of the command that the example's description checks it with."""
    meta = example.with_suffix(".meta")
    text = meta.read_text(errors="replace") if meta.exists() else ""
    check = re.search(rf"^test_check:.*?{example.name}(.*)", text, re.M)
    return shlex.split(check[1]) if check else []


def test_systemtaps_examples_parse_unless_they_have_embedded_c(sonde, stap_examples):
    parsed = 0
    for example in sorted(stap_examples.rglob("*.stp")):
        if re.match(rb"#! ?/bin/(ba)?sh", example.read_bytes()) or example.stem.endswith("-template"):
            continue
        for arguments in ([], example_arguments(example), ["1", "2", "3"]):
            result = sonde("stap", "-p1", example, "--", *arguments, status=None)
            if result.returncode == 0 or "embedded C" in result.stderr:
                break
        else:
            pytest.fail(result.stderr)
        parsed += result.returncode == 0
    assert parsed >= 182


@pytest.mark.quick
def test_a_script_comes_from_a_file_or_the_input_with_arguments_and_any_line_ends(sonde, run):
    script = '#!/usr/bin/env stap\n// comment\nprobe oneshot {\n println($1 + 1, @2, $#, @#, "a\\\nb") # more\n}\n'
    Path("windows.stp").write_bytes(b"\xef\xbb\xbf" + script.replace("\n", "\r\n").encode())
    expected = '7 "two" 22ab\n'
    assert sonde("stap", "windows.stp", "2 * 3", ' "two" ').stdout == expected
    assert sonde("stap", "-", "--", "-2 + 8", ' "two" ', input=script).stdout == expected
    Path("stap").symlink_to(sonde.path)
    assert run("./stap", "windows.stp", "6", "-o", "printed", ' "two" ').stdout == ""
    assert Path("printed").read_text() == expected
    assert "needs argument 2, but was given 1" in sonde.fails("stap", "windows.stp", "1")
    assert "windows.stp" in sonde.fails("stap", "windows.stp", "1", "2", "-o", "windows.stp")
    assert sonde("stap", "-e", 'probe oneshot { println(%( $# > 0 %? $1 %: "none" %)) }').stdout == "none\n"


@pytest.mark.quick
def test_globals_and_limits_are_set_from_the_command_line(sonde):
    before = 'global n = 1, s = "x", a'
    body = "println(n, s); a[1] = a[1]"
    assert once(sonde, body, "-G", "n=-0x10", "-Gs=a=b c", before=before).stdout == "-16a=b c\n"
    for setting, complaint in {"n=x": "is not a number", "nn=1": "did you mean 'n'", "a=1": "only a scalar"}.items():
        assert complaint in once(sonde, body, "-G", setting, before=before, status=129).stderr
    assert once(sonde, 'println(strlen(sprintf("%5000d", 1)))', "-DMAXSTRINGLEN=4096").stdout == "4095\n"
    fill = "for (i = 0; i < 5000; i++) a[i] = a[i - 1] + 1; println(a[4999])"
    assert "declare the array larger" in once(sonde, fill, before="global a", status=1).stderr
    assert once(sonde, fill, "-D", "MAXMAPENTRIES=5000", before="global a").stdout == "5000\n"
    assert "MAXACTION exceeded" in once(sonde, "for (i = 0; i < 5000; i++) ;", "-DMAXACTION=10", status=1).stderr
    deep = "function f(n) { return n ? f(n - 1) + 1 : 0 }"
    assert "MAXNESTING exceeded" in once(sonde, "println(f(50000))", before=deep, status=1).stderr
    assert once(sonde, "println(f(50000))", "-DMAXNESTING=60000", before=deep).stdout == "50000\n"
    assert "did you mean 'MAXACTION'" in once(sonde, "", "-DMAXACTON=1", status=129).stderr


@pytest.mark.quick
def test_errors_of_handlers_end_the_run_unless_they_are_allowed(sonde):
    script = 'probe begin { error("one") } probe begin { error("two") } probe oneshot { } probe end { println("end") }'
    assert sonde("stap", "-e", script, "-DMAXERRORS=1", status=1).stdout == ""
    assert sonde("stap", "-e", script, "-DMAXERRORS=2").stdout == "end\n"
    result = sonde("stap", "-e", script, "--suppress-handler-errors")
    assert (result.stdout, result.stderr) == ("end\n", "sonde: warning: handlers failed 2 times\n")
    aborts = 'probe begin { try { abort() } catch { print("caught") } print("on") } probe end { print("end") }'
    assert sonde("stap", "-e", aborts).stdout == "end"
    assert once(sonde, "\n\tassert(1 > 2)", status=1).stderr == (
        "sonde: <input>:2:2: Assertion failed\n     assert(1 > 2) }\n     ^\n")


@pytest.mark.quick
def test_tapsets_of_a_directory_keep_their_private_names(sonde):
    Path("lib").mkdir()
    Path("lib/count.stp").write_text("private n probe begin { n = 10 } function count() { return @twice(n++) }\n"
                                     "private function secret() { } probe my.start = begin { word = \"hello\" }")
    Path("lib/unused.stp").write_text('probe begin { println("unused") } function other() { }')
    Path("lib/macros.stpm").write_text('%( 1 < 2 %? @define twice(x) %( (2 * (@x)) %) %: @define twice %( %) %)')
    script = "global n = 5 probe my.start { println(word, count(), count(), @twice(n)); exit() }"
    assert sonde("stap", "-I", "lib", "-e", script).stdout == "hello202210\n"
    assert "private to another file" in once(sonde, "secret()", "-Ilib", status=1).stderr
    assert sonde("stap", "-Ilib", "-l", "my.*").stdout == sonde("stap", "-Ilib", "-l", "my**").stdout == "my.start\n"
    assert sonde("stap", "-Ilib", "-L", "my.start").stdout == "my.start word:string\n"


@pytest.mark.quick
def test_a_scripts_names_do_not_reach_into_the_built_in_tapsets(sonde):
    before = 'global unit = 7 function htons(x) { return "mine" }'
    body = "println(bytes_to_string(2048), unit, htons(1), htonl(1 << 24))"
    assert once(sonde, body, before=before).stdout == "2.00K7mine1\n"


@pytest.mark.quick
def test_pass_two_prints_the_types(sonde):
    script = 'global a, b function f(x) { return x . "!" } probe begin { y = f("a"); a[1, y] = 2; b <<< 1; print(y) }'
    assert sonde("stap", "-p2", "-e", script).stdout.splitlines() == [
        "# globals", "a:long [long, string]", "b:stats", "# functions", "f:string (x:string)", "# probes",
        "begin /* <- begin */", "  # locals", "  y:string"]


@pytest.mark.quick
def test_commands_and_warnings(sonde):
    result = once(sonde, 'print("a"); system("echo b"); warn("careful\\n")')
    assert (result.stdout, result.stderr) == ("ab\n", "sonde: warning: careful\n")
    assert "did you mean 'total'" in once(sonde, "total = 1; println(total, totl + 1)").stderr
    assert once(sonde, "println(totl + 1); warn(\"x\")", "-w").stderr == ""
    assert "never assigned" in once(sonde, "println(totl + 1)", "-W", status=1).stderr
    local = once(sonde, 'println(tz_ctime(0), " ", tz_gmtoff())', env={"TZ": "XYZ-2"})
    assert local.stdout == "Thu Jan  1 02:00:00 1970 XYZ -7200\n"
    assert once(sonde, 'print(1 && log("a"), 0 && log("b"))').stdout == "a\n00"
    dice = "for (i = 0; i < 1000; i++) seen[randint(3)]++; foreach (n+ in seen) print(n)"
    assert once(sonde, dice, before="global seen").stdout == "012"


@pytest.mark.quick
def test_arguments_as_an_array_and_arrays_as_metrics(sonde):
    body = """for (i = 1; i <= argc; i++) a[argv[i], i] = -i
              @prometheus_dump_array2_map(a, "words", "word", "at", errno_str, strlen, sprint)
              @json_output_data_start @json_output_numeric_value("n", argc)
              foreach ([word, i] in a) @json_output_array_string_value("words", sprint(i), "word", word)
              @json_output_data_end"""
    *metrics, last = once(sonde, body, "one", 't"\two', before="global a").stdout.splitlines()
    assert metrics == ['words{word="3",at="1"} EPERM', 'words{word="5",at="2"} ENOENT']
    assert json.loads(last) == {"n": 2, "words": [{"__id": "1", "word": "one"}, {"__id": "2", "word": 't"\two'}]}


@pytest.mark.quick
def test_stopwatches_queues_and_indents_go_by_the_time_of_the_hit(sonde):
    script = """probe begin { start_stopwatch("w"); qsq_start("q"); qs_wait("q"); qs_run("q")
                              println(thread_indent(2), "|") }
                probe timer.ms(20) { stop_stopwatch("w"); qs_done("q"); println(thread_indent(1), "|"); exit() }
                probe end { printdln(" ", read_stopwatch_us("w"), qsq_service_time("q", 1), qsq_blocked("q", 100)) }"""
    outer, inner, last = sonde("stap", "--target-only", "-e", script).stdout.splitlines()
    assert re.fullmatch(r"     0 .*\): \|", outer) and inner.endswith("):  |")
    watched, served, blocked = map(int, last.split())
    assert abs(watched - served) <= 1 and served == int(inner.split()[0]) > 0 and blocked == 0


# The mark ⌖ stands before the place that the caret must show.
MISTAKES = [
    ("⌖prob begin { }", "did you mean 'probe'"),
    ("probe ⌖begn { }", "did you mean 'begin'"),
    ("probe ⌖syscall.raed { }", "did you mean 'syscall.read'"),
    ("probe a = b { } probe b = a { } probe ⌖a { }", "expands to itself"),
    ("probe begin ⌖{ if (1) {}", "this { has no }"),
    ('probe begin { print(⌖"abc) }', "no closing quote"),
    ("probe begin { x = 1 + ⌖}", "expected a value, but found '}'"),
    ("probe begin { x = ⌖09 }", "not a number"),
    ('probe begin { print("é", ⌖strln("a")) }', "did you mean 'strlen'"),
    ('probe begin { ⌖substr("a", 1) }', "takes 3 arguments, not 2"),
    ("probe begin { count = 1; println(⌖cuont) }", "did you mean 'count'"),
    ("global s probe begin { println(⌖@cuont(s)) }", "did you mean '@count'"),
    ('probe begin { x = "a"; println(⌖x + 1) }', "'x' is a string, but a long is needed"),
    ('function f(a) { print(a) } probe begin { f(1); f(⌖"a") }', "this is a string, but a long is needed"),
    ("function f() { print(1) } probe begin { print(⌖f()) }", "f() gives no value"),
    ('probe begin { printf(⌖"%d %d", 1) }', "takes 2 values, but is given 1"),
    ('probe begin { printf(⌖"%f", 1) }', "'%f' is not a directive"),
    ('probe begin { printf("%s", ⌖1) }', "a string is needed"),
    ("probe begin { ⌖a[1] = 2 }", "declare it with 'global a'"),
    ("global a probe begin { a[1] = 2; ⌖a[1, 2] = 3 }", "an array with 2 keys"),
    ("global s probe begin { s <<< 1; print(⌖s) }", "not a value"),
    ("global s probe begin { print(@hist_log(s)); print(⌖@hist_linear(s, 0, 9, 1)) }", "another kind of histogram"),
    ("global a, ⌖a probe begin { }", "declared twice"),
    ("probe begin { ⌖break }", "only for loops"),
    ("probe begin if (⌖x) { }", "may only read globals"),
    ('probe begin { print("a" =~ ⌖"(a") }', "bad regular expression"),
    ('probe begin { print("a" =~ ⌖"((a{99}){99}){99}") }', "bad regular expression"),
    ("@define a %( ⌖@a %) probe begin { @a }", "expands to itself"),
    ("⌖%{ #include <linux/kernel.h> %}", "embedded C is not supported"),
    ("function f() ⌖%{ %}", "embedded C is not supported"),
    ("probe begin { ⌖$x = 1 }", "needs guru mode"),
    ("probe begin { ⌖raise(9) }", "needs guru mode"),
]


@pytest.mark.quick
@pytest.mark.parametrize("script, complaint", MISTAKES)
def test_a_mistake_is_shown_with_its_line_and_a_caret(sonde, script, complaint):
    message = sonde("stap", "-p2", "-e", "# first\n" + script.replace("⌖", ""), status=1).stderr
    first, line, caret = message.splitlines()[:3]
    assert first.startswith("sonde: <input>:2:") and complaint in message
    assert (line, caret) == ("    " + script.replace("⌖", ""), " " * (4 + script.index("⌖")) + "^")


@pytest.mark.quick
def test_guru_mode_is_refused_by_name(sonde):
    assert "guru mode is not supported" in sonde.fails("stap", "-g", "-e", "probe begin { }")


@pytest.mark.parametrize("script, complaint", [
    ("probe begin { x = " + "(" * 100000, "nests more than"),
    ("probe begin { print(1" + "+1" * 100000 + ") }", "nests more than"),
    ("@define m0 %( 1 %)" + "".join(f"@define m{n + 1} %( @m{n} @m{n} %)" for n in range(40)) + "@m40",
     "macros expand"),
    ("probe " + ".".join(["{a,b}"] * 30) + " { }", "more than 1000 points"),
    ("probe a0 = begin { }" + "".join(f"probe a{n + 1} = a{n}, a{n} {{ }}" for n in range(40)) + "probe a40 { }",
     "aliases nest"),
    ("function f0() { print(pid()) }" + "".join(f"function f{n + 1}() {{ f{n}(); f{n}() }}" for n in range(40))
     + "probe begin { f40() }", "too large"),
    ("".join(f"function f{n}() {{ f{n + 1}() }}" for n in range(3000))
     + "function f3000() { exit() } probe begin { f0() }", "too deeply"),
    (" " * (5 << 20), "larger than a script can be"),
    ("probe begin { }".encode("utf-16").decode("latin-1"), "zero byte"),
], ids=lambda value: value[:20].encode("ascii", "ignore").decode().replace("\0", ""))
def test_input_past_a_limit_is_refused(sonde, script, complaint):
    assert complaint in sonde("stap", "-p2", "-", input=script, status=1).stderr


def test_input_comes_by_the_byte_and_by_the_line(sonde):
    script = """probe input.char { printf("[%s]", char) }
                probe input.line { print(line); if (line == "c\\n") exit() }"""
    assert sonde("stap", "--target-only", "-e", script, input="ab\nc\nunread").stdout == "[a][b][\n]ab\n[c][\n]c\n"
    assert "as input arrives" in sonde.fails("stap", "--target-only", "-e",
                                             "probe input.char { println(task_current()) }")
