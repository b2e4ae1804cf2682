"""`config`, the keys of .perfconfig, `kallsyms`, and the options before a command."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support import perfdata as pd
from support.report import KernelProfile

COMMENTED = """\
# mine
[colors]
\ttop = red,   default ; hot
[report]
\t# why
\tchildren = true  # usual
\tsort_order = "comm, dso"

; the graph
[call-graph]
\torder = callee
[report]
\tpercent-limit = 1
"""


@pytest.fixture
def config(home):
    return home / ".perfconfig"


@pytest.fixture
def stacks(tmp_path):
    profile = KernelProfile(["main", "middle", "leaf", "other"])
    profile.add("app", "main middle leaf", period=50)
    profile.add("app", "main leaf", period=2)
    profile.add("tool", "main other", period=7)
    profile.add("app", "main middle", period=41)
    return profile.write(tmp_path / "perf.data")


@pytest.mark.quick
def test_list_and_get(sonde, config):
    assert sonde("config").stdout == "" and not config.exists()
    config.write_text(COMMENTED + "[call-graph]\norder = caller\n")
    assert sonde("config").stdout == sonde("config", "--list", "--user").stdout == (
        "colors.top=red, default\nreport.children=true\nreport.sort_order=comm, dso\ncall-graph.order=caller\n"
        "report.percent-limit=1\n")
    assert sonde("config", "Report.Sort-Order", "not.set", "colors.top").stdout == (
        "report.sort_order=comm, dso\ncolors.top=red, default\n")


def test_perf_reads_the_same_values_before_and_after_a_change(sonde, perf_new, config):
    config.write_text(COMMENTED + '[a]\nb = x "y  ;" \\\n z\\\\ \\"\n')
    for changes in [], ["report.children=false", "new.key=a # \"b\" \\ c", "report.sort-order=sym", "colors.root=blue"]:
        sonde("config", *changes)
        assert sorted(sonde("config").stdout.splitlines()) == sorted(perf_new("config").stdout.splitlines())
    assert sonde("config", "new.key").stdout == 'new.key=a # "b" \\ c\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_setting_keeps_all_else(sonde, config, tmp_path, newline):
    real = tmp_path / "dotfiles"
    real.write_bytes(COMMENTED.replace("\n", newline).encode())
    real.chmod(0o640)
    config.symlink_to(real)
    assert not sonde("config", "REPORT.children = no", "call-graph.threshold=2", "diff.order=0").stderr
    wanted = COMMENTED.replace("= true ", "= no ").replace("callee\n", "callee\n\tthreshold = 2\n")
    assert real.read_bytes().decode() == (wanted + "[diff]\n\torder = 0\n").replace("\n", newline)
    assert config.is_symlink() and real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("text", ["[report]", "[report]\ngroup", "[report]\ngroup = 1\\\n", "# end"])
def test_a_key_can_follow_any_last_line(sonde, config, text):
    config.write_text(text)
    before = sonde("config").stdout
    sonde("config", "report.children=no")
    assert sonde("config").stdout == before + "report.children=no\n" and config.read_text().startswith(text)


def test_runs_side_by_side_lose_no_key(sonde, run, config):
    run("sh", "-c", 'for i in 1 2 3 4 5 6 7 8; do "$0" config pager.c$i=no & done; wait', sonde.path)
    assert sorted(sonde("config").stdout.split()) == [f"pager.c{i}=no" for i in range(1, 9)]


@pytest.mark.parametrize("change, problem", [
    ("nodot=1", "SECTION.NAME"), ("a b.c=1", "SECTION.NAME"), ("report.children=", "needs a value"),
    ("report.children=maybe", "true or false"), ("report.percent-limit=many", "percentage"),
    ("call-graph.order=up", "caller,callee"), ("record.call-graph=dwraf", "dwarf"), ("call-graph.dump-size=x", "'x'"),
    ("record.build-id=keep", "no-cache"), ("pager.report=less", "true or false")])
def test_a_bad_change_changes_nothing(sonde, config, change, problem):
    config.write_text(COMMENTED)
    assert problem in sonde.fails("config", "diff.order=0", change)
    assert config.read_text() == COMMENTED


@pytest.mark.parametrize("text, problem", [
    ("children = 1\n", ":1: expected a section"), ("\n[report\n", ":2: expected a section"),
    ("[a]\nb c\n", ":2: expected NAME = VALUE"), ('[a]\nb = \\\n"c\n', ":3: a quote"),
    ("[a]\nb = \\x", ":2: a backslash"), ("[a]\n\0", " is not a configuration"),
    ("#" * 300000, " is over the limit")], ids=range(7))
def test_a_damaged_file_is_named_and_left_alone(sonde, config, stacks, text, problem):
    config.write_text(text)
    for words in ["config"], ["config", "report.children=no"], ["report"]:
        assert f"{config}{problem}" in sonde.fails(*words)
    assert config.read_text() == text
    sonde("report", "--help")
    sonde("report", env={"PERF_CONFIG": "/dev/null"})


def test_the_variables_choose_the_files(sonde, config, tmp_path):
    config.write_text("[report]\nchildren = no\n")
    other = {"PERF_CONFIG": str(tmp_path / "other")}
    sonde("config", "top.children=no", env=other)
    assert sonde("config", env=other).stdout == "top.children=no\n"
    assert sonde("config", "--user", env=other).stdout == "report.children=no\n"
    assert sonde("config", env={"PERF_CONFIG_NOGLOBAL": "1"}).stdout == ""
    assert sonde("config", env={"PERF_CONFIG_NOGLOBAL": "0"}).stdout == "report.children=no\n"
    assert "regular" in sonde.fails("config", "top.children=no", env={"PERF_CONFIG": "/dev/null"})
    assert "zero byte" in sonde.fails("config", env={"PERF_CONFIG": "/dev/zero"})


@pytest.mark.needs("root")
@pytest.mark.unsanitized
def test_the_users_file_wins_over_the_systems(sonde, run, config, tmp_path):
    """The system's folder is replaced in a mount namespace of the test's own."""
    config.write_text("[report]\nchildren = no\n")
    (tmp_path / "etc").mkdir()
    script = """mount --bind etc /etc; "$0" config --system report.children=yes diff.order=0
        "$0" config; "$0" config --system; PERF_CONFIG_NOSYSTEM=1 "$0" config"""
    assert run("unshare", "--mount", "sh", "-ec", script, sonde.path).stdout.split() == [
        "report.children=no", "diff.order=0", "report.children=yes", "diff.order=0", "report.children=no"]
    assert (tmp_path / "etc/perfconfig").stat().st_mode & 0o004


@pytest.mark.needs("root")
def test_another_users_file_is_not_obeyed(sonde, config):
    config.write_text("[report]\nchildren = no\n")
    os.chown(config, 12345, 12345)
    result = sonde("config")
    assert result.stdout == "" and "another user" in result.stderr


@pytest.mark.parametrize("command, keys, options, opposite", [
    ("report", "report.children=off", "--no-children", "--children"),
    ("report", "report.sort_order=sym", "--sort sym", "--sort comm,dso,symbol"),
    ("report --sort +cpu", "report.sort_order=sym", "--sort sym,cpu", None),
    ("report", "report.percent-limit=10", "--percent-limit 10", "--percent-limit 0"),
    ("report", "call-graph.print-type=folded", "-g folded", "-g graph"),
    ("report -g flat", "call-graph.order=callee", "-g callee", "-g caller"),
    ("report", "call-graph.order=callee", "-g callee", "-G"),
    ("report", "call-graph.sort-key=address", "-g address", "-g function"),
    ("report", "call-graph.threshold=10", "-g 10", "-g 0.5"),
    ("report", "call-graph.print-limit=1 call-graph.threshold=3", "-g 3,1", "-g 0.5,0"),
    ("report --comms app", "hist.percentage=relative", "--percentage relative", "--percentage absolute"),
    ("diff perf.data perf.data", "diff.compute=ratio", "-c ratio", "-c delta-abs"),
])
def test_a_key_is_its_option_and_the_command_line_wins(sonde, stacks, command, keys, options, opposite):
    def output(more=""):
        return sonde(*command.split(), *stacks[2:], *more.split()).stdout
    plain, wanted = output(), output(options)
    sonde("config", *keys.split())
    assert output() == wanted != plain
    assert not opposite or output(opposite) == plain


def test_case_spaces_and_line_ends_do_not_matter(sonde, config, stacks):
    wanted = sonde("report", "--no-children", "--percent-limit", "10").stdout
    config.write_bytes(b"\xef\xbb\xbf  [ Report ] \r\n CHILDREN=False\r\nPercent_Limit  =\t10 \r\n")
    assert sonde("report").stdout == wanted


def test_a_group_is_shown_apart_as_perf_does(sonde, perf_new, config):
    rec = pd.Recording(pd.Event(), pd.Event("task-clock", config=1))
    rec.groups.append(("{anon_group}", 0, 2))
    for event in 0, 1:
        rec.sample(5, 1, time=1, event=event)
    path = rec.write("perf.data")
    config.write_text("[report]\ngroup = false\n")
    for options, count in ([], 2), (["--group"], 1):
        assert [tool("report", "--stdio", "-i", path, "-g", "none", *options).stdout.count("# Samples:")
                for tool in (sonde, perf_new)] == [count, count]


def test_the_mode_of_stacks_applies_only_with_g(sonde, config):
    def attr(*options):
        sonde("record", "-e", "cpu-clock:u", "--keep-stacks", *options, "true")
        return sonde("evlist", "-v").stdout
    config.write_text("[call-graph]\nrecord-mode = dwarf\ndump-size = 4096\n[record]\ncall-graph = fp\n")
    assert "CALLCHAIN" in attr("-g") and "STACK_USER" not in attr("-g")
    assert "sample_stack_user: 4096" in attr("--call-graph", "dwarf")
    assert "sample_stack_user: 512" in attr("-g", "--call-graph", "dwarf,512")
    sonde("record", "-e", "cpu-clock:u", "true")
    assert "CALLCHAIN" not in sonde("evlist", "-v").stdout


def test_every_key_fits_every_command(sonde, config):
    """The last option's bad value stops each run once the keys have been applied."""
    sonde("config", *"""annotate.demangle=no annotate.disassembler_style=intel annotate.hide_src_code=yes
        annotate.show_nr_samples=yes annotate.show_total_period=yes call-graph.print-type=flat call-graph.order=callee
        call-graph.sort-key=address call-graph.threshold=1 call-graph.print-limit=5 call-graph.record-mode=fp
        call-graph.dump-size=64 record.call-graph=fp top.call-graph=fp diff.compute=ratio diff.order=0
        hist.percentage=relative record.build-id=skip report.children=no report.group=no report.percent-limit=1
        report.sort_order=sym stat.big-num=no stat.no-csv-summary=yes top.children=no trace.no_inherit=yes
        tui.annotate=no tui.report=no tui.top=no""".split())
    for command in ["record -g", "sched record -g", "lock record -g", "mem record -g", "c2c record -g", "top -g",
                    "trace"]:
        assert "sonde: -F: " in sonde.fails(*command.split(), "-F", "0", "true")
    for command in ["stat", "stat record"]:
        assert sonde.fails(*command.split(), "-r", "x", "true").startswith("sonde: -r: ")
    for command in ["report", "mem report", "annotate", "diff", "stat report", "trace -i perf.data"]:
        assert "perf.data" in sonde.fails(*command.split())


def test_keys_that_would_change_a_result_are_not_ignored_silently(sonde, config, stacks):
    config.write_text("[report]\nchidren = no\nqueue-size = 5\nskip-empty = off\n[colors]\ntop = red\n[top]\nx = 1\n")
    assert [line.partition(".perfconfig:")[2] for line in sonde("report", "--stats").stderr.splitlines()] == [
        "4: report.skip-empty: sonde does not support this key; the nearest is: sonde evlist",
        "2: report.chidren: sonde has no use for this key", ""]
    assert ".perfconfig" not in sonde("report", "--stats", "-q").stderr + sonde("script").stderr
    assert "no use" in sonde("config", "kmem.default=slab").stderr
    config.write_text("[report]\npercent-limit = many\n")
    assert f"{config}:2: report.percent-limit: expected a percentage" in sonde("report", status=1).stderr
    sonde("report", "--percent-limit", "1")


@pytest.mark.parametrize("text, words, paged", [
    ("", "evlist", False), ("", "-p evlist", True), ("[pager]\nscript = no\n", "script", False),
    ("[pager]\nscript = no\n", "--paginate script", True), ("[tui]\nreport = off\n", "report", True)])
def test_the_pager(sonde, terminal, config, stacks, tmp_path, text, words, paged):
    config.write_text(text)
    terminal.start(sonde.path, *words.split(), before="PAGER='cat >paged'")
    shown = terminal.finish()
    assert (tmp_path / "paged").exists() == paged
    assert "cpu-clock" in ((tmp_path / "paged").read_text() if paged else shown)


def test_buildid_dir_moves_the_cache(sonde, build, config, home, tmp_path):
    program = str(build("layers.c"))
    sonde("--buildid-dir", "kept", "buildid-cache", "--add", program)
    assert program in sonde("--buildid-dir=kept", "buildid-cache", "--list").stdout
    assert list(tmp_path.glob("kept/sonde/v1/*/elf")) and not sonde("buildid-cache", "--list").stdout
    config.write_text(f"[buildid]\ndir = {tmp_path}/kept\n")
    assert program in sonde("buildid-cache", "--list").stdout
    assert not sonde("--buildid-dir", "other", "buildid-cache", "--list").stdout
    config.write_text("[buildid]\ndir = /dev/null\n")
    assert "cache" not in sonde("record", "-e", "cpu-clock:u", program, 5).stderr
    assert not (home / ".cache/sonde").exists()
    config.write_text("[buildid]\ndir = ~/.debug\n")
    sonde("buildid-cache", "--add", program)
    assert (home / ".cache/sonde").exists() and not (home / ".debug").exists()


def test_buildid_dir_finds_what_perf_put_there(sonde, perf, build, tmp_path):
    shutil.copy(build("layers.c"), "app")
    perf("--buildid-dir", tmp_path / "kept", "record", "-o", "perf.data", "-e", "cpu-clock:u", "./app", 10)
    os.remove("app")
    assert "hot_static" not in sonde("report").stdout
    assert "hot_static" in sonde("--buildid-dir", "kept", "report").stdout


def test_the_other_options_before_a_command(sonde, stacks):
    assert set(sonde("--list-cmds").stdout.split()) == {"help", *sonde.json("manual", "--json")}
    assert "--buildid-dir" in sonde("--list-opts").stdout.split()
    pd.varied_recording().write("perf.data")
    assert sonde("--debug", "verbose", "report").stderr == sonde("report", "-v").stderr != sonde("report").stderr
    assert "nearest" in sonde.fails("--debug", "ordered-events=2", "report")
    assert "-v" in sonde.fails("--debug=verbose", "config")
    assert "needs a value" in sonde.fails("--buildid-dir")
    assert "--stdio-color" in sonde("complete", "--", "-p", "--buildid-dir", "x", "report", "--stdio-c").stdout
    assert "--paginate" in sonde.fails("-p", "stat", "true")
    assert "/nowhere/tracing" in sonde.fails("--debugfs-dir", "/nowhere", "stat", "-e", "sched:sched_switch", "true")


def test_kallsyms(sonde):
    Path("symbols").write_text(
        "ffffffff81000000 T _text\nffffffff81000000 T alias\nffffffff81000040 t twin\nffffffff81000100 t twin\n"
        "ffffffffc0001020 t last\t[mod]\nffffffffc0001000 T first\t[mod]\nffffffffc0009000 t far\t[other]\n")
    lines = sonde("kallsyms", "--kallsyms", "symbols", "_text, twin", "first,last", "no\x1b").stdout.splitlines()
    assert [re.sub(r" \(.*|0xffffffff", "", line) for line in lines] == [
        "_text: [kernel] [kernel.kallsyms] 81000000-81000040", "twin: [kernel] [kernel.kallsyms] 81000040-81000100",
        "twin: [kernel] [kernel.kallsyms] 81000100-81001000", "first: [mod] [mod] c0001000-c0001020",
        "last: [mod] [mod] c0001020-c0002000", r"no\x1b: not found"]
    Path("symbols").write_text("0000000000000000 T _text\n")
    assert "kptr_restrict" in sonde.fails("kallsyms", "--kallsyms", "symbols", "_text")
    assert "name" in sonde.fails("kallsyms")


@pytest.mark.needs("root")
def test_kallsyms_as_perf_prints_them(sonde, perf_new):
    names = ["schedule", "vfs_read", "no_such_symbol"]
    assert sonde("kallsyms", *names).stdout == perf_new("kallsyms", *names).stdout
