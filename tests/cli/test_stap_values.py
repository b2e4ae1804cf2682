"""A script gets the right value or a refusal, and none of its options or globals is silently overridden."""
import subprocess
from pathlib import Path

import pytest

from support import wait_for
from support.scripts import stap

root = pytest.mark.needs("root", "tracefs")
uprobes = pytest.mark.needs("root", "uprobes")


@pytest.fixture
def program(build):
    return build("script_values.c", "-O0", "-g")


@root
def test_a_probe_point_leaves_the_scripts_globals_alone(sonde, program):
    script = """global n, offset, fd = 7
                probe syscall.* { if (name == "lseek") { n[name]++; offset++ } }
                probe end { println(n["lseek"], " ", offset, " ", fd) }"""
    assert stap(sonde, script, program) == ["3 3 7"]
    shared = sonde("stap", "--target-only", "-c", program, "-e", "global offset probe syscall.lseek { print(offset) }")
    assert shared.stdout == "404040" and "<input>:1:8: a probe point sets 'offset'" in shared.stderr


@uprobes
@pytest.mark.parametrize("also", ["", "&& ubacktrace() != \"\""])
def test_probes_that_read_memory_outlast_the_targets_children(sonde, program, also):
    script = f'probe process.function("measure") {{ println($reading->label[0] == 97 {also}) }}'
    assert stap(sonde, script, program) == ["1"]


@root
def test_a_tracepoint_that_someone_else_uses_gives_each_hit_its_own_values(sonde, program):
    script = """probe kernel.trace("sched_process_fork") { println($child->pid == $child_pid) }
                probe syscall.lseek { println($arg2, " ", ubacktrace() != "") }"""
    assert stap(sonde, script, program) == ["1"] + ["40 1"] * 3
    other = sonde.start("stat", "-e", "sched:sched_process_fork,raw_syscalls:sys_enter", "--", "sh", "-c",
                        "touch counting; while [ ! -e done ]; do sleep 0.1; done")
    try:
        wait_for(Path("counting").exists)
        assert stap(sonde, script, program) == ["1"] + ["40 1"] * 3
    finally:
        Path("done").touch()
        other.wait()


def test_the_display_of_globals_keeps_control_characters_from_the_terminal(sonde):
    assert stap(sonde, r'global a probe oneshot { a["\033[1m"] = "\r" }') == [r'a["\x1b[1m"]="\x0d"']


@uprobes
def test_numbered_arguments_floats_and_shown_strings(sonde, program):
    script = """probe process.function("narrow"), process.function("narrow").return {
                    printdln(" ", int_arg(1), int_arg(2), int_arg(3), long_arg(4), uint_arg(5)) }
                probe process.function("measure") {
                    printdln(" ", fp_to_string($reading->single, 2), fp_to_string($reading->twice, 2),
                             $reading->label$) }"""
    assert stap(sonde, script, program) == ["-1 -2 -3 -4 250"] * 2 + [r'2.50 -0.75 "a\033[1m\"\n"']
    for value, reason in [("$reading->wide", "wider than a double"), ("long_arg(4)", "how 'pair' is passed")]:
        assert reason in sonde.fails("stap", "--target-only", "-c", program, "-e",
                                     f'probe process.function("measure") {{ println({value}) }}')


@root
def test_a_return_whose_entry_was_not_seen_has_no_entry_value(sonde):
    script = """global calls probe begin { log("ready") }
                probe timer.ms(20) { if (!told++) system("touch armed") } global told
                probe syscall.read.return { println(@entry(++calls)) }"""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as cat:
        wait_for(lambda: "pipe" in Path(f"/proc/{cat.pid}/wchan").read_text())
        running = sonde.start("stap", "--target-only", "-x", cat.pid, "-o", "printed", "-e", script)
        wait_for(Path("armed").exists)
        cat.stdin.write(b"x")
    running.wait()
    assert Path("printed").read_text().split() == ["ready", "1"]


@uprobes
def test_a_call_that_never_returned_keeps_its_entry_value_to_itself(sonde, program):
    script = 'global calls probe process.function("leap").return { println($depth, " ", @entry(++calls)) }'
    assert stap(sonde, script, program) == ["2 2", "3 1"]


@pytest.mark.parametrize("script, status", [
    ('probe begin { system("touch begun"); while (1); }', 1),
    ('global n probe timer.us(100) { if (n++ == 300) system("touch begun"); for (i = 0; i < 99000; i++); }', 0),
])
def test_a_signal_ends_handlers_that_are_never_done(sonde, script, status):
    running = sonde.start("stap", "--target-only", "--suppress-time-limits", "-e", script)
    try:
        wait_for(Path("begun").exists)
        running.terminate()
        assert running.wait(timeout=60) == status
    finally:
        running.kill()


def test_slow_timers_stop_at_the_time_that_was_given(sonde):
    script = "global n probe timer.ms(1) { n++; for (i = 0; i < 900000; i++); }"
    assert stap(sonde, script, options=("--target-only", "--suppress-time-limits", "-T", "20ms")) == ["n=20"]


def test_every_string_is_cut_but_a_printed_literal(sonde):
    long = "x" * 20
    script = f"""global given = "", initial = "{long}"
                 probe oneshot {{ s = "{long}"; printdln(" ", strlen(given), strlen(initial), strlen(s), "{long}") }}"""
    assert stap(sonde, script, options=("-D", "MAXSTRINGLEN=16", "-G", f"given={long}")) == [f"15 15 15 {long}"]


@pytest.mark.parametrize("options, reason", [
    (("-e", "probe oneshot {}"), "only once"),
    (("-c", "true", "-c", "false"), "only once"),
    (("-x", "0"), "id of a process"),
    (("-c", "no-such-program"), "did not find a command"),
    (("-c", "true | true", "-E", 'probe process.function("main") {}'), "not a plain command"),
])
def test_a_command_line_that_cannot_be_followed_fails(sonde, options, reason):
    assert reason in sonde.fails("stap", "--target-only", "-e", "probe timer.s(9) {}", *options)


@uprobes
def test_a_recording_answers_only_for_what_it_holds(sonde, program, recording):
    data = recording("-e", "syscalls:sys_enter_lseek", "--probe", "narrow c", "--", program)
    count = "global n probe syscall.* { n++ }"
    assert stap(sonde, count, options=("-i", data, "-x", 1)) == ["n=3"]
    assert stap(sonde, count, options=("-i", data, "-x", 0x7fffffff, "--target-only")) == ["n=0"]
    assert stap(sonde, f'probe process("{program}").function("narrow") {{ println($c) }}',
                options=("-i", data)) == ["-3"]
    for script, reason in [("probe syscall.read {}", "has no such event"),
                           ('probe process("/bin/ls").function("narrow") {}', "has no such event"),
                           ("probe syscall.lseek { print_ubacktrace() }", "without stacks")]:
        assert reason in sonde.fails("stap", "-i", data, "-e", script)


def test_the_cpu_of_a_sample_that_has_none_is_refused(sonde, perf, recording):
    data = recording("-e", "cpu-clock", "--", "true", tool=perf)
    assert "--sample-cpu" in sonde.fails("stap", "-i", data, "-e", "probe timer.profile { println(cpu()) }")


@uprobes
def test_a_return_has_parameters_and_statics_but_no_locals(sonde, program):
    point = 'process.function("tally").return'
    script = f'probe {point} {{ printdln(" ", $amount, @entry($calls), $calls, $return, @defined($twice)) }}'
    assert stap(sonde, script, program) == ["4 10 11 19 0"]
    for read in ("$twice", "@entry($twice)", '@var("twice")', "$twice$"):
        assert "$twice is a local of tally, which is gone" in sonde.fails(
            "stap", "--target-only", "-c", program, "-e", f"probe {point} {{ println({read}) }}")
    assert "$twice" not in sonde("stap", "--target-only", "-c", program, "-L", point).stdout


@uprobes
def test_wide_strings(sonde, program):
    script = """probe process.function("greet") {
        println(user_string_utf16($sixteen), " ", user_string_utf32($thirty_two))
        println(user_string_utf16($unpaired, "invalid"), " ", user_string_utf16($endless, "unreadable"))
        println(kernel_or_user_string_quoted_utf32(&$thirty_two[1]), " ", user_string_quoted_utf16(8)) }"""
    assert stap(sonde, script, program) == ['a\u00e9\u20ac\U0001f600 \U0001f600"\u00e9', "invalid unreadable",
                                            r'"\"\303\251" 0x8']


@uprobes
def test_the_environment_is_searched_as_far_as_it_is_read(sonde, program):
    script = f"""probe process("{program}").function("tally").label("c*") {{
        try {{ printdln("|", pnlabel(), env_var("LAST"), env_var("LAS"), env_var("FIRST")) }}
        catch (why) {{ println(why) }} }}"""

    def found(padding):
        return stap(sonde, script, "env", "-i", "FIRST=a=b", "PAD=" + "x" * padding, "LAST=z", program)
    assert found(0) == found(9000) == ["counted|z||a=b"]
    assert found(17000) == ["LAST is not in the first 16384 bytes of the environment, and no more are read"]


@uprobes
def test_registers_and_the_ids_of_a_user_namespace(sonde, program):
    script = f"""probe process("{program}").function("tally") {{
        printf("%d %d %d %016x\\n", uid(), ns_uid(), ns_egid(), addr()); print_regs() }}"""
    ids, first, *rest = stap(sonde, script, "unshare", "--map-user=77", "--map-group=88", program)
    assert ids.split() == ["0", "77", "88", first.split()[1]] and len(rest) >= 16


@uprobes
def test_a_variable_that_cannot_be_read_may_be_skipped(sonde, program):
    script = """probe process.function("greet") {
        println($endless[2], " ", $endless[3])
        try { println(user_int_error(8)) } catch { println("kept") } }"""
    assert "read fault" in sonde.fails("stap", "--target-only", "-c", program, "-e", script)
    assert stap(sonde, script, program, options=("--target-only", "--skip-badvars")) == [f"{0x7878} 0", "kept"]


def test_a_wildcard_matches_the_parts_of_primitive_points(sonde, program):
    assert sonde("stap", "-l", "timer.*").stdout == "timer.profile\n"
    assert sonde("stap", "-l", "timer.*s(5)").stdout.split() == [
        f"timer.{unit}(5)" for unit in ("jiffies", "ms", "ns", "s", "us")]
    listed = sonde("stap", "-l", f'process("{program}").function("tally").*').stdout.split()
    assert [line.rsplit(".", 1)[1] for line in listed] == ["call", "return"]


@pytest.mark.parametrize("function", ["ipmib_get_proto", "tcpmib_filter_key", "nfsderror", "module_size",
                                      "target_set_report"])
def test_a_documented_function_that_cannot_be_served_says_why(sonde, function):
    assert f"{function}() is not supported: " in sonde.fails("stap", "-e", f"probe begin {{ {function}() }}")
